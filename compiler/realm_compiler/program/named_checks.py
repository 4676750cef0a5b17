"""The checks that an operator offers to the plans of assistants, or requires of them."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from realm_compiler.program.plan import Plan, Step
from realm_compiler.schemas.shapes import canonical_data
from realm_grammar.documents.base import Count, DocumentModel
from realm_grammar.documents.sandbox import Sandboxed
from realm_grammar.documents.steps import Argv, CheckDocument, ProgramDocument
from realm_grammar.values import Json, JsonObject


class NamedCheck(DocumentModel):
    command: Argv | CheckDocument = Field(description="It lists the program and its arguments.")
    description: str = Field(default="", max_length=500)
    required: bool = False
    timeout_seconds: Count | None = None
    sandbox: Sandboxed | None = None

    @property
    def as_map(self) -> CheckDocument:
        written = self.command
        return CheckDocument(argv=written) if isinstance(written, list) else written

    def step_keys(self) -> JsonObject:
        """What it is on a step of a file."""
        more: JsonObject = {"timeout_seconds": self.timeout_seconds} if self.timeout_seconds else {}
        if self.sandbox:
            more["sandbox"] = lowered_sandbox(self.sandbox.model_dump(exclude_none=True))
        return {"check": self.as_map.model_dump(exclude_defaults=True), **more}


def lowered_command(written: list[str] | ProgramDocument) -> Json:
    if isinstance(written, list):
        return {"argv": written}
    settings = canonical_data(written.model_dump(exclude_none=True), sort=True)
    return settings | {"ok_exit_codes": sorted(set(written.ok_exit_codes))}


def lowered_sandbox(settings: JsonObject) -> JsonObject:
    """The order of folders stays, as a model's shell starts in the first."""
    hosts = settings["network"]
    network = hosts if isinstance(hosts, bool) else sorted(set(hosts)) or False
    return {"read": [] if settings["write"] else ["."], **settings, "network": network}


def with_check_names(plan: Plan, sent: Sequence[JsonObject]) -> Plan:
    """With the name by which each of the steps that were `sent` asked for its check."""
    names = {each["id"]: each.get("check") for each in sent}
    steps = tuple(
        step.model_copy(update={"check_name": names.get(step.name)}) if step.check else step
        for step in plan.step_list
    )
    is_changed = any(step.check for step in steps)
    return Plan.from_json(plan.to_json() | {"step_list": steps}) if is_changed else plan


def with_required(plan: Plan, checks: Mapping[str, NamedCheck], earlier: Plan) -> Plan:
    """With a last step for each check that is required now, or that was of the `earlier` plan."""
    required = {step.required_check: step for step in earlier.step_list if step.required_check}
    required |= {name: _last_step(name, check) for name, check in checks.items() if check.required}
    steps = {step.name: step for step in plan.step_list if not step.required_check}
    for check, step in required.items():
        name = f"check_{check}"
        while name in steps:
            name += "_"
        steps[name] = step.model_copy(update={"name": name, "depends_on": tuple(steps)})
    fields = plan.to_json() | {"step_list": tuple(steps.values())}
    return Plan.from_json(fields) if required else plan


def checks_of(plan: Plan, step: Step) -> list[Step]:
    """The steps whose checks an answer to this one must pass, its own first.

    Mending what one required check found may break another, so the last runs them all.
    """
    if not (step.required_check and step.name == plan.step_list[-1].name):
        return [step] if step.check else []
    return [step, *(each for each in plan.step_list[:-1] if each.required_check)]


def _last_step(name: str, check: NamedCheck) -> Step:
    step = {
        "name": name,
        "description": check.description or f"Pass the required check '{name}'.",
        "execution": "agent",
        "prompt": f"The plan is done only when the check '{name}' passes. Send {{}} as params "
        "to have Realm run it. If it fails, mend what it found and answer again.",
        "required_check": name,
    }
    return Step.model_validate(step | check.step_keys() | {"check": lowered_command(check.command)})
