"""What decides where a run's effects land, as digests that a later drive is compared with."""

from realm_compiler.plan import Plan, digest_of
from realm_compiler.review.reach import commands, step_variables
from realm_grammar.values import Json, compact
from realm_runtime.projects.project import Project
from realm_runtime.projects.references import references
from realm_runtime.redaction.parts import without_passwords
from realm_runtime.redaction.settings import is_token, suggests_a_credential


def pins_of(plan: Plan, project: Project, *, with_fallbacks: bool) -> dict[str, str]:
    """Keys and tokens are left out, so that rotating one stops nothing.

    Whoever only starts a run may lack the variables of those who drive it. So that a variable is
    unset, and its fallback stands in, is pinned only `with_fallbacks`.
    """
    found: dict[str, Json] = {}
    used = _entries_used(plan)
    for entry in (entry for entry in project.entries if entry.path in used):
        config = _without_keys(entry.config)
        found[f"{entry.section}.{entry.name} in realm.yaml"] = [entry.use, config]
        for each in references(config):
            value = project.value_of(each._replace(fallback=None))
            if value is None and each.fallback is not None and with_fallbacks:
                value = ""
            if value is not None and not (each.is_secret and is_token(value)):
                found |= _variable(each.name, value)
    if names := {name for step in plan.step_list for name in step_variables(plan, step)}:
        servers = [server for part in plan.parts.values() for server in part.mcp_servers]
        written = compact(
            [_without_keys(it.to_json()) for it in (*servers, *commands(plan).values())]
        )
        for name in (name for name in sorted(names) if f"${{{name}" in written):
            unset = "" if with_fallbacks and f"${{{name}:-" in written else None
            if (value := project.variables.values.get(name, unset)) is not None:
                found |= _variable(name, value)
    return {name: digest_of([name, value]) for name, value in found.items()}


def _variable(name: str, value: str) -> dict[str, str]:
    printable = value.encode(errors="backslashreplace").decode()
    return {} if suggests_a_credential(name) else {name: without_passwords(printable)}


def _entries_used(plan: Plan) -> set[tuple[str, str | None]]:
    used: set[tuple[str, str | None]] = set()
    for part in plan.parts.values():
        used.update(("adapters", service.adapter) for service in part.services.values())
        used.update(("handlers", step.handler) for step in part.step_list)
    return used


def _without_keys(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {key: _without_keys(it) for key, it in value.items() if not suggests_a_credential(key)}
