"""The tools that say which workflows there are and how to run one."""

from realm.mcp.envelope import AGENT_ACTIONS
from realm.mcp.tool import Caller, Tool, fields, text
from realm.records.evidence import without_none
from realm_compiler.plan import Plan, Step
from realm_grammar.values import JsonObject

_HINT = (
    "Call get_workflow_protocol with a workflow_id before calling start_run. If no workflow "
    "matches your task, use create_workflow to define and start your own plan."
)
_RULES = (
    "Do only the steps that next_actions lists, and follow it until it is empty.",
    "Do each step's work before you answer it. Never invent an answer to get past a schema.",
    "When a reply has agent_action, do what error_handling says for it.",
    "A gate is a question for the user. Show it to them, and never choose for them.",
)


def list_workflows(caller: Caller) -> JsonObject:
    """List the registered workflows. Call this first, to see whether one fits the task."""
    readable, unreadable = caller.engine.registry.everything()
    plans = [found.plan for found in readable]
    return {
        "status": "ok",
        "workflows": [{"id": p.id, "name": p.name, "version": p.version} for p in plans],
        "unreadable": [{**fault.details, "reason": fault.message} for fault in unreadable],
        "warnings": [fault.message for fault in unreadable],
        "hint": _HINT,
    }


def get_workflow_protocol(caller: Caller, workflow_id: str) -> JsonObject:
    """Read how to run a workflow: its params, steps and rules. Call this before start_run."""
    plan = caller.engine.registry.get(workflow_id).plan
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
        "steps": [_step(plan, step) for step in plan.step_list],
        "agent_steps_summary": f"You answer {yours} of its {len(plan.steps)} steps.",
        "error_handling": AGENT_ACTIONS,
    }
    return without_none(described)


def _step(plan: Plan, step: Step) -> JsonObject:
    is_yours = step.execution == "agent"
    described = {
        "id": step.name,
        "description": step.description,
        "execution": step.execution,
        "agent_involvement": "You answer it with execute_step." if is_yours else "Realm runs it.",
        "input_schema": step.answer_schema if is_yours else step.input_schema,
        "possible_gate": step.gate and {"choices": step.gate.choices},
        "agent_profile_instructions": plan.home_of(step.name).profiles.get(step.agent_profile),
        "depends_on": step.depends_on or None,
    }
    return without_none(described)


TOOLS = (
    Tool(list_workflows, fields(), read_only=True),
    Tool(
        get_workflow_protocol,
        fields({"workflow_id": text("An id from list_workflows.")}),
        read_only=True,
    ),
)
