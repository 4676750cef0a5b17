"""The tools with which an assistant writes a plan of its own."""

from itertools import pairwise

from realm.mcp import envelope
from realm.mcp.advancing import advanced
from realm.mcp.starting import started_reply
from realm.mcp.tool import (
    RUN_ID,
    ArgumentReader,
    Caller,
    Tool,
    any_object,
    fields,
    list_of,
    one_of,
    text,
    undescribed,
)
from realm.text.plain import one_line
from realm_compiler.files.origin import Origin
from realm_compiler.frontends.created_plan import metadata_of
from realm_compiler.pipeline import compile_created
from realm_compiler.program.plan import Plan
from realm_compiler.schemas.strict import strict_findings
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import lookup
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code as RunCode
from realm_runtime.engine.revision import done_before, kept_steps, revise

_MALFORMED_CALL = (Code.NO_STEPS, Code.WRONG_TYPE, Code.MISSING_KEY)
_CHECKS_WIDTH = 300
_OUT_OF_ORDER = "Steps may run out of list order: one with depends_on waits for exactly those."


def create_workflow(caller: Caller, /, **arguments: Json) -> JsonObject:
    """Write your own plan for a task that no registered workflow covers, and start a run of it.

    You do each step yourself and report it with execute_step; Realm holds you to their order,
    checks each answer, and keeps a record. Follow next_actions until it is empty. If the plan
    proves wrong, call revise_plan.
    """
    plan, diagnostics = compile_created(arguments, caller.engine.projects.checks())
    if plan is None:
        return _refused_call("create_workflow", arguments, diagnostics)
    bound, project = caller.engine.projects.bound(plan, Origin())
    caller.engine.register(bound, project.origin)
    started = caller.engine.start(bound, project.origin, {}, caller.actor)
    return _accepted(started_reply(caller, "create_workflow", started), plan, diagnostics)


def _about_checks(caller: Caller) -> str:
    try:
        checks = caller.engine.projects.checks()
    except RealmError:
        return ""
    if not checks:
        return "This server has no checks, so leave `check` out."
    described = (
        (f"{name} (required)" if check.required else name)
        + (check.description and f": {check.description}")
        for name, check in checks.items()
    )
    listed = one_line("; ".join(described), _CHECKS_WIDTH).rstrip(".")
    ending = ""
    if any(check.required for check in checks.values()):
        ending = " A required one is added as a last step, and the run completes only if it passes."
    return f"The checks, which list_workflows also gives: {listed}.{ending}"


def validate_workflow(caller: Caller, /, **arguments: Json) -> JsonObject:
    """Check a plan exactly as create_workflow would, and create nothing."""
    plan, diagnostics = compile_created(arguments, caller.engine.projects.checks())
    if plan is None:
        return _refused("validate_workflow", diagnostics) | {"valid": False}
    hint = "The plan is valid. Nothing was created: send it to create_workflow to start it."
    reply = envelope.bare("validate_workflow") | {"valid": True, "context_hint": hint}
    return _accepted(reply, plan, diagnostics)


def revise_plan(caller: Caller, /, run_id: str, reason: str, **arguments: Json) -> JsonObject:
    """Replace a plan that you wrote, when its run is open or has failed.

    The old run ends: go on with the new run_id. A completed step keeps its answer (`kept_steps`)
    if neither it nor a step before it changed. The record shows your reason and all that you
    dropped or changed. Required checks stay.
    """
    old = caller.view(run_id)
    sent = ArgumentReader(keep_unknown=True).read(arguments, _PLAN)
    sent = {"metadata": metadata_of(old.plan)} | sent
    plan, diagnostics = compile_created(sent, caller.engine.projects.checks())
    if plan is None:
        return _refused_call("revise_plan", sent, diagnostics) | {"run_id": old.run_id}
    new = revise(caller.engine, old.run_id, caller.actor, plan, reason)
    happened = f"Run '{new.run_id}' takes the place of run '{old.run_id}'."
    reply = _accepted(advanced(caller, "revise_plan", new, happened), plan, diagnostics)
    if again := done_before(new):
        reply["done_before"] = again
        reply["context_hint"] += (
            " The steps in done_before were completed once: repeat nothing that they sent, paid"
            " or deleted, unless the user asks for that."
        )
    return reply | {"kept_steps": kept_steps(new), "revises": old.run_id}


def _refused_call(command: str, arguments: JsonObject, faults: list[Diagnostic]) -> JsonObject:
    reply = _refused(command, faults)
    is_malformed = any(_is_malformed(arguments, fault) for fault in faults)
    return envelope.misuse(reply) if is_malformed else reply


def _is_malformed(arguments: JsonObject, fault: Diagnostic) -> bool:
    """A fraction is the wrong value for a timeout, but has the type that the call needs."""
    given = fault.place and lookup(arguments, [str(key) for key in fault.place.path])
    is_fraction = fault.key == "llm_timeout_seconds" and isinstance(given, float)
    return fault.code in _MALFORMED_CALL and not is_fraction


def _refused(command: str, diagnostics: list[Diagnostic]) -> JsonObject:
    reply = envelope.refusal(envelope.bare(command), diagnostics)
    reply.pop("error_details", None)
    return reply | {
        "error_code": RunCode.VALIDATION_WORKFLOW_SCHEMA,
        "agent_action": "provide_input",
        "errors": [d.message for d in diagnostics if d.severity == "error"],
        "warnings": _warnings(diagnostics),
        "context_hint": "Nothing was created. Correct every fault in errors, and send it again.",
    }


def _accepted(reply: JsonObject, plan: Plan, diagnostics: list[Diagnostic]) -> JsonObject:
    warnings = _warnings(diagnostics)
    if not all(plan.dag.is_ancestor(first, of=then) for first, then in pairwise(plan.steps)):
        warnings.append(_OUT_OF_ORDER)
        reply["context_hint"] += f" {_OUT_OF_ORDER}"
    warnings += (
        f"Step '{step.name}': with 'structured_output: strict', {note.text}."
        for step in plan.step_list
        if step.structured_output
        for note in strict_findings(step.input_schema, "anthropic")
    )
    return reply | {
        "data": {"workflow_id": plan.id},
        "warnings": [*warnings, *reply["warnings"]],
        "diagnostics": [d.to_json() | dict(d.details) for d in diagnostics],
    }


def _warnings(diagnostics: list[Diagnostic]) -> list[str]:
    return [f"⚠ {d.message}" for d in diagnostics if d.severity == "warn"]


_STEP = fields(
    {
        "id": text("The step's name: unique, with no spaces."),
        "description": text("What to do."),
    },
    depends_on=list_of(
        "Earlier steps that must finish first. Left out, the step waits for the one before it; "
        "[] waits for none.",
        {"type": "string"},
    ),
    input_schema=any_object("A JSON Schema for your answer. Without one, any object is accepted."),
    check=text("The name of a check: a command of the project's that your answer must pass."),
    for_each=text("STEP.field: do this step for each element of that list in an earlier answer."),
    structured_output=one_of("Only for `realm agent`.", "strict"),
    llm_timeout_seconds={
        "type": "integer",
        "description": "Only for `realm agent`.",
    },
)
_METADATA = fields(
    name=text("A short name."),
    description=text("What the workflow does."),
    task_description=text("The task in full."),
    model=text("The model that wrote the plan."),
    agent=text("The assistant that wrote the plan."),
)
_PLAN = fields(
    {"steps": list_of("The steps, in order.", _STEP) | {"minItems": 1}},
    metadata=_METADATA,
)

_REVISION = RUN_ID | {
    "reason": text("Why the plan must change."),
    "steps": list_of(
        "All of them, as for create_workflow.", {"type": "object", "additionalProperties": True}
    ),
}

TOOLS = (
    Tool(create_workflow, _PLAN, takes_plan=True, more=_about_checks),
    Tool(validate_workflow, undescribed(_PLAN), takes_plan=True, read_only=True),
    Tool(revise_plan, fields(_REVISION), takes_plan=True),
)
