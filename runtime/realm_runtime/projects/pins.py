"""What decides where a run's effects land, as digests that a later drive is compared with."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from realm_compiler.program.plan import Plan, digest_of
from realm_compiler.review.reach import commands, step_variables
from realm_grammar.values import Json, compact
from realm_runtime.programs.arguments import INHERITED
from realm_runtime.projects.project import Project
from realm_runtime.projects.references import references
from realm_runtime.redaction.parts import without_passwords
from realm_runtime.redaction.settings import is_token, suggests_a_credential

_FOR_CODE = " from --env-file"
_SERVER = re.compile(r"[a-z][a-z0-9+]*://[^/?#]*")


class _Use(NamedTuple):
    name: str
    has_fallback: bool
    is_key: bool
    """It stands only in headers or settings that are named like a credential."""


class _Needs(NamedTuple):
    variables: list[_Use]
    entries: set[tuple[str, str]]
    has_code: bool


_needs = WeakKeyDictionary[object, _Needs]()


def pins_of(
    plan: Plan, project: Project, pinned: Iterable[str] = (), *, with_fallbacks: bool
) -> dict[str, str]:
    """Keys and tokens are left out, so that rotating one stops nothing.

    Whoever only starts a run may lack the variables of those who drive it. So that a variable is
    unset, and its fallback stands in, is pinned only `with_fallbacks`.
    """
    needs, found = _needs_of(plan), dict[str, Json]()
    values = [(use, project.variables.values.get(use.name)) for use in needs.variables]
    values += _referred_to(project, project.manifest.get("name", str))
    for entry in (entry for entry in project.entries if entry.path in needs.entries):
        found[f"{entry.section}.{entry.name} in realm.yaml"] = (
            entry.use,
            _without_keys(entry.config),
        )
        values += _referred_to(project, entry.config)
    for use, value in values:
        if value is None and use.has_fallback and with_fallbacks:
            value = ""
        if value is not None and (lasting := _lasting(use.name, value, use.is_key)) is not None:
            found[use.name] = lasting
    if needs.has_code:
        found |= _for_code(project, pinned)
    return {name: digest_of([name, value]) for name, value in found.items()}


def _lasting(name: str, value: str, is_key: bool = False) -> str | None:
    """What a rotation leaves as it is. Of a key, that is at most the server that it names."""
    value = without_passwords(value.encode(errors="backslashreplace").decode())
    if is_key or suggests_a_credential(name):
        return server[0] if (server := _SERVER.match(value)) else None
    return value


def _referred_to(project: Project, written: Json) -> Iterator[tuple[_Use, str | None]]:
    outside_keys = {each.name for each in references(_without_keys(written))}
    for each in references(written):
        value = project.value_of(each._replace(fallback=None))
        is_key = each.name not in outside_keys or (each.is_secret and is_token(value or ""))
        yield _Use(each.name, each.fallback is not None, is_key), value


def _for_code(project: Project, pinned: Iterable[str]) -> Iterator[tuple[str, Json]]:
    """Code may read any variable of an --env-file, but only from the process's own environment."""
    environ, asked = project.variables.environ, project.variables.asked
    earlier = (key.removesuffix(_FOR_CODE) for key in pinned if key.endswith(_FOR_CODE))
    for name in dict.fromkeys([*asked, *earlier]):
        if not (name.startswith("REALM_") or INHERITED.fullmatch(name)):
            value = environ.get(name)
            is_meant = value is not None and value == project.variables.trusted[name]
            yield name + _FOR_CODE, [is_meant, value and _lasting(name, value)]


def _needs_of(plan: Plan) -> _Needs:
    """Found once for each plan, for which its graph stands as a key."""
    if (needs := _needs.get(plan.dag)) is None:
        parts, steps = plan.parts.values(), plan.step_list
        servers = (server for part in parts for server in part.mcp_servers)
        programs = [each.to_json() for each in (*servers, *commands(plan).values())]
        programs += (step.request for step in steps if step.request)
        whole, outside_keys = compact(programs), compact(list(map(_without_keys, programs)))
        names = sorted({name for step in steps for name in step_variables(plan, step)})
        uses = [_Use(n, f"${{{n}:-" in whole, f"${{{n}" not in outside_keys) for n in names]
        entries = {("handlers", name) for name in plan.handlers.values()}
        entries.update(("adapters", it.adapter) for part in parts for it in part.service_list)
        has_code = any(part.extensions for part in parts) or bool(plan.handlers)
        needs = _needs[plan.dag] = _Needs(uses, entries, has_code)
    return needs


def _without_keys(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {key: _without_keys(it) for key, it in value.items() if not suggests_a_credential(key)}
