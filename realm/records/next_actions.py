"""What can be done next in a run, spelt out as MCP tool calls."""

from itertools import islice

from realm_compiler.schemas import example
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.views import RunView, Work

_ELEMENTS_OFFERED = 20
"""Further ones are offered as these are answered, so a long list costs no more a call."""


def next_actions(view: RunView) -> list[JsonObject]:
    steps = (work for work in view.ready if work.element is None)
    elements = (work for work in view.ready if work.element is not None)
    actions = [_execute(view, work) for work in (*steps, *islice(elements, _ELEMENTS_OFFERED))]
    if owed := view.owed:
        arguments = {"run_id": view.run_id}
        actions.append(
            {
                "instruction": {"tool": "advance_run", "params": arguments, "call_with": arguments},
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
    if step.agent_profile:
        action["agent_profile_instructions"] = view.redactor.text(
            view.plan.profiles[step.agent_profile]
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
