"""What can be done next in a run, spelt out as MCP tool calls."""

from realm_compiler.schemas import example
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.system import clock
from realm_runtime.views import RunView, Work

_ELEMENTS_OFFERED = 20
"""Further ones are offered as these are answered, so a long list costs no more a call."""


def next_actions(view: RunView) -> list[JsonObject]:
    of_elements = [w for w in view.ready if w.element is not None or w.step not in view.plan.steps]
    steps = (w for w in view.ready if w.element is None and w.step in view.plan.steps)
    actions = [_execute(view, work) for work in (*steps, *of_elements[:_ELEMENTS_OFFERED])]
    arguments = {"run_id": view.run_id}
    advance = {"tool": "advance_run", "params": arguments, "call_with": arguments}
    if not (actions or view.owed) and (timers := view.timers):
        name = min(timers, key=timers.__getitem__)
        at = clock.to_text(timers[name])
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


def _execute(view: RunView, work: Work) -> JsonObject:
    step, ready_count = view.plan.steps[work.step], len(view.ready)
    fixed = {"run_id": view.run_id, "command": str(work)}
    schema = step.answer_schema
    placeholder = example(schema) if schema is not None else {}
    others = f" {ready_count} steps are ready; do them in any order." if ready_count > 1 else ""
    action: JsonObject = {
        "instruction": {
            "tool": "execute_step",
            "params": fixed,
            "call_with": fixed | {"params": placeholder if isinstance(placeholder, dict) else {}},
        },
        "human_readable": (
            f"Do step '{work}', then call execute_step with your answer as params: "
            f"{step.description}"
        ),
        "orientation": f"Step '{work}' is ready.{others}",
    }
    if schema is not None:
        action["input_schema"] = schema
    if step.check:
        action["check"] = list(step.check.argv)
    if step.agent_profile:
        action["agent_profile_instructions"] = view.redactor.text(
            view.plan.home_of(work.step).profiles[step.agent_profile]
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
