"""The tools with which an assistant writes a plan of its own."""

from itertools import pairwise

from realm.mcp import envelope
from realm.mcp.starting import started_reply
from realm.mcp.tool import Caller, Tool, any_object, fields, list_of, one_of, text
from realm_compiler.origin import Origin
from realm_compiler.pipeline import compile_created
from realm_compiler.plan import Plan
from realm_compiler.schemas.strict import strict_findings
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import lookup
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code as RunCode

_MALFORMED_CALL = (Code.NO_STEPS, Code.WRONG_TYPE, Code.MISSING_KEY)
_OUT_OF_ORDER = "Steps may run out of list order: one with depends_on waits for exactly those."


def create_workflow(caller: Caller, /, **arguments: Json) -> JsonObject:
    """Write your own plan for a task that no registered workflow covers, and start a run of it.

    List the steps that you intend to take. You do each one yourself and report it with
    execute_step; Realm holds you to their order, checks each answer against the step's
    input_schema, and keeps a record. A refused plan creates nothing, and the reply lists every
    fault. Otherwise follow next_actions until it is empty.
    """
    plan, diagnostics = compile_created(arguments)
    if plan is None:
        reply = _refused("create_workflow", diagnostics)
        malformed = any(_is_malformed(arguments, fault) for fault in diagnostics)
        return envelope.misuse(reply) if malformed else reply
    caller.engine.register(plan, Origin())
    started = caller.engine.start(plan, Origin(), {}, caller.actor)
    return _accepted(started_reply(caller, "create_workflow", started), plan, diagnostics)


def validate_workflow(caller: Caller, /, **arguments: Json) -> JsonObject:
    """Check a plan exactly as create_workflow would, and create nothing."""
    plan, diagnostics = compile_created(arguments)
    if plan is None:
        return _refused("validate_workflow", diagnostics) | {"valid": False}
    hint = "The plan is valid. Nothing was created: send it to create_workflow to start it."
    reply = envelope.bare("validate_workflow") | {"valid": True, "context_hint": hint}
    return _accepted(reply, plan, diagnostics)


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
        "description": text("What the step is for. You are shown it when the step is ready."),
    },
    depends_on=list_of(
        "Earlier steps that must finish first. Left out, the step waits for the one before it; "
        "[] waits for none.",
        {"type": "string"},
    ),
    input_schema=any_object("A JSON Schema for your answer. Without one, any object is accepted."),
    structured_output=one_of("Has a provider enforce input_schema under `realm agent`.", "strict"),
    llm_timeout_seconds={
        "type": "integer",
        "description": "The longest one model request may take under `realm agent`.",
    },
)
_METADATA = fields(
    name=text("A short name, from which the workflow's id is made."),
    description=text("What the workflow does."),
    task_description=text("The task in full. Every step is shown it."),
    model=text("The model that wrote the plan."),
    agent=text("The assistant that wrote the plan."),
)
_PLAN = fields(
    {"steps": list_of("The steps, in order.", _STEP) | {"minItems": 1}},
    metadata=_METADATA | {"description": "A few words about the task."},
)

TOOLS = (
    Tool(create_workflow, _PLAN, takes_plan=True),
    Tool(validate_workflow, _PLAN, takes_plan=True, read_only=True),
)
