"""What can be done next in a run, spelt out as MCP tool calls."""

from itertools import islice

from realm_compiler.schemas import example
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.prompts import prompt_for
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.system import clock

_NO_SECRETS = Redactor({})
_ELEMENTS_OFFERED = 20
"""Further ones are offered as these are answered, so a long list costs no more a call."""


def ready_for_agent(run: RunState) -> list[Work]:
    return [work for work in run.ready if _is_agent(run, work)]


def owed_by_engine(run: RunState) -> list[Work]:
    return [work for work in run.ready if not _is_agent(run, work)]


def next_actions(run: RunState, redactor: Redactor) -> list[JsonObject]:
    ready = ready_for_agent(run)
    elements = (work for work in ready if work.element is not None)
    offered = [
        *(work for work in ready if work.element is None),
        *islice(elements, _ELEMENTS_OFFERED),
    ]
    actions = [_execute(run, work, len(ready), redactor) for work in offered]
    if owed := owed_by_engine(run):
        arguments = {"run_id": run.run_id}
        actions.append(
            {
                "instruction": {"tool": "advance_run", "params": arguments, "call_with": arguments},
                "human_readable": "Call advance_run so that Realm runs its own steps.",
                "orientation": f"Realm has steps of its own to run, starting with '{owed[0]}'.",
            }
        )
    return actions


def _is_agent(run: RunState, work: Work) -> bool:
    return run.plan.steps[work.step].execution == "agent"


def _execute(run: RunState, work: Work, ready_count: int, redactor: Redactor) -> JsonObject:
    step = run.plan.steps[work.step]
    fixed = {"run_id": run.run_id, "command": str(work)}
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
        action["agent_profile_instructions"] = redactor.text(run.plan.profiles[step.agent_profile])
    if step.instructions:
        action["instructions"] = redactor.text(step.instructions)
    # All the text of an assistant's own plan came from the assistant.
    secrets = _NO_SECRETS if run.plan.origin == "agent" else redactor
    prompt = prompt_for(run, work, clock.now(), secrets)
    warnings = [prompt] if isinstance(prompt, Diagnostic) else prompt.warnings
    if not isinstance(prompt, Diagnostic):
        action["prompt"] = prompt.text
    if warnings:
        action["warnings"] = [warning.message for warning in warnings]
    return action
