"""These tools say which workflows there are and how to run one."""

from realm.mcp.actions import about_tools
from realm.mcp.envelope import AGENT_ACTIONS
from realm.mcp.tool import Caller, Tool, fields, flag, text
from realm.records.evidence import without_none
from realm_compiler.program.plan import Plan, Step
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject

_MOST_ONE_OFF = 5
_HINT = (
    "Call get_workflow_protocol with a workflow_id before calling start_run. If no workflow "
    "matches your task, use create_workflow to define and start your own plan."
)
_RULES = (
    "Do only the steps that next_actions lists, and follow it until it is empty.",
    "Do each step's work before you answer it. Never invent an answer to get past a schema. "
    "If a step cannot be done, call decline_step.",
    "When a reply has agent_action, do what error_handling says for it.",
    "A gate is a question for the user. Show it to them, and never choose for them.",
)


def list_workflows(caller: Caller, include_one_off: bool = False) -> JsonObject:
    """List the registered workflows. Call this first, to see whether one fits the task."""
    readable, unreadable = caller.engine.registry.everything()
    readable = [found for found in readable if caller.sees(found.plan, found.origin)]
    one_off = [found for found in readable if found.plan.origin == "agent"]
    one_off.sort(key=lambda found: found.registered_at, reverse=True)
    shown = one_off if include_one_off else one_off[:_MOST_ONE_OFF]
    kept = [found for found in readable if found.plan.origin != "agent"]
    reply: JsonObject = {
        "status": "ok",
        "workflows": [_listed(found.plan) for found in (*kept, *shown)],
        "unreadable": [{**fault.details, "reason": fault.message} for fault in unreadable],
        "warnings": [fault.message for fault in unreadable],
        "hint": _HINT,
    }
    if len(shown) < len(one_off):
        reply["one_off_left_out"] = len(one_off) - len(shown)
    try:
        if checks := caller.engine.projects.checks():
            reply["checks"] = [
                {"name": name, "description": check.description, "required": check.required}
                for name, check in checks.items()
            ]
    except RealmError as error:
        reply["warnings"].append(f"The project's checks cannot be read: {error.diagnostic.message}")
    return reply


def _listed(plan: Plan) -> JsonObject:
    mark = {"one_off": True} if plan.origin == "agent" else {}
    return {"id": plan.id, "name": plan.name, "version": plan.version, **mark}


def get_workflow_protocol(caller: Caller, workflow_id: str) -> JsonObject:
    """Read how to run a workflow: its params, steps and rules. Call this before start_run."""
    found = caller.registered(workflow_id)
    plan, _ = caller.engine.projects.bound(found.plan, found.origin)
    yours = sum(step.execution == "agent" for step in plan.step_list)
    described = {
        "workflow_id": plan.id,
        "name": plan.name,
        "description": plan.description,
        "params_schema": plan.params_schema,
        "required_params": plan.required_params or None,
        "quick_start": plan.quick_start
        or f"Call start_run with workflow_id '{plan.id}', then follow next_actions.",
        "rules": _RULES if plan.rules is None else plan.rules,
        "steps": [_step(plan, step) | about_tools(caller, step) for step in plan.step_list],
        "agent_steps_summary": f"You answer {yours} of its {len(plan.steps)} steps.",
        "error_handling": AGENT_ACTIONS,
    }
    return without_none(described)


def _when_asked(step: Step) -> JsonObject:
    return {"before": True} if step.asks_first else {}


def _step(plan: Plan, step: Step) -> JsonObject:
    is_yours = step.execution == "agent"
    described = {
        "id": step.name,
        "description": step.description,
        "execution": step.execution,
        "agent_involvement": "You answer it with execute_step." if is_yours else "Realm runs it.",
        "input_schema": step.answer_schema if is_yours else step.input_schema,
        "possible_gate": step.gate and {"choices": step.gate.choices} | _when_asked(step),
        "agent_profile_instructions": plan.workflow_of(step.name).profiles.get(step.agent_profile),
        "depends_on": step.depends_on or None,
        "for_each": step.for_each if plan.origin == "agent" else None,
        "check": step.check and step.check.argv,
        "added_for_required_check": step.required_check,
    }
    return without_none(described)


TOOLS = (
    Tool(
        list_workflows,
        fields(include_one_off=flag("All the plans that assistants wrote, not only the latest.")),
        read_only=True,
    ),
    Tool(
        get_workflow_protocol,
        fields({"workflow_id": text("An id from list_workflows.")}),
        read_only=True,
    ),
)
