"""Spells out what can be done next in a run, as MCP tool calls."""

from realm_compiler.schemas.placeholders import placeholder
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject
from realm_runtime.system import clock
from realm_runtime.views import RunView, Work

_ELEMENTS_OFFERED = 20
"""Further ones are offered as these are answered, so a long list costs no more a call."""


def next_actions(view: RunView) -> list[JsonObject]:
    return [*(_step_action(view, work) for work in offered(view)), *advance_actions(view)]


def offered(view: RunView, most_elements: int = _ELEMENTS_OFFERED) -> list[Work]:
    elements = [work for work in view.ready if is_of_element(view, work)]
    return [*(w for w in view.ready if not is_of_element(view, w)), *elements[:most_elements]]


def is_of_element(view: RunView, work: Work) -> bool:
    return work.element is not None or work.step not in view.plan.steps


def instruction(tool: str, fixed: JsonObject, **placeholders: Json) -> JsonObject:
    return {"tool": tool, "params": fixed, "call_with": fixed | placeholders}


def advance_actions(view: RunView) -> list[JsonObject]:
    actions: list[JsonObject] = []
    advance = instruction("advance_run", {"run_id": view.run_id})
    first = None if view.ready or view.owed else next(iter(view.waits.values()), None)
    if first and first.event:
        actions.append(
            {
                "instruction": instruction("wait_for_run", {"run_id": view.run_id}),
                "human_readable": "Call wait_for_run. You cannot send the event yourself.",
                "orientation": f"Step '{first.name}' is waiting {first.text}.",
            }
        )
    elif first and first.until:
        name, at = first.name, clock.to_text(first.until)
        actions.append(
            {
                "instruction": advance,
                "not_before": at,
                "human_readable": f"Call advance_run at {at} or later. Sooner does nothing.",
                "orientation": f"Step '{name}' is waiting until {at}.",
            }
        )
    if owed := view.owed:
        actions.append(
            {
                "instruction": advance,
                "human_readable": "Call advance_run so that Realm runs its own steps.",
                "orientation": f"Realm has steps of its own to run, starting with '{owed[0]}'.",
            }
        )
    return actions


def _step_action(view: RunView, work: Work) -> JsonObject:
    ready_count = len(view.ready)
    others = f" {ready_count} steps are ready; do them in any order." if ready_count > 1 else ""
    return {
        "instruction": step_instruction(view, work),
        "human_readable": (
            f"Do step '{work}', then call execute_step with your answer as params: "
            f"{view.plan.steps[work.step].description}"
        ),
        "orientation": f"Step '{work}' is ready.{others}",
    } | step_task(view, work)


def step_instruction(view: RunView, work: Work) -> JsonObject:
    fixed = {"run_id": view.run_id, "command": str(work)}
    step = view.plan.steps[work.step]
    answer = {} if step.required_check else placeholder(step.answer_schema)
    return instruction("execute_step", fixed, params=answer)


def step_task(view: RunView, work: Work) -> JsonObject:
    """Returns what the step asks for: its prompt, its schema and its check."""
    step = view.plan.steps[work.step]
    action: JsonObject = {}
    if step.answer_schema is not None:
        action["input_schema"] = step.answer_schema
    if step.check:
        action["check"] = list(step.check.argv)
    if step.agent_profile:
        action["agent_profile_instructions"] = view.redactor.text(
            view.plan.workflow_of(work.step).profiles[step.agent_profile]
        )
    if step.instructions:
        action["instructions"] = view.redactor.text(step.instructions)
    prompt = view.prompt(work)
    if isinstance(prompt, Diagnostic):
        return action | {"warnings": [prompt.message]}
    action["prompt"] = prompt.text
    if prompt.warnings:
        action["warnings"] = [warning.message for warning in prompt.warnings]
    return action
