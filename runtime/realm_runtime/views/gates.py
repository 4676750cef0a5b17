"""Open gates, as every surface shows them."""

from realm_grammar.templates import RenderLimit, render
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter.scope import moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.views.moves import respond


def pending_gates(run: RunState) -> list[JsonObject]:
    """The oldest first."""
    return [_described(run, name) for name in run.open_gates]


def displayed(template: str | None, output: Json) -> str | None:
    """An output through its step's `display`, if that has one and it can be rendered."""
    try:
        return render(template, output, now=moment(clock.now())).text if template else None
    except RenderLimit:
        return None


def _described(run: RunState, name: str) -> JsonObject:
    gate, step = run.open_gates[name], run.plan.steps[name]
    assert step.gate is not None
    opened, reminder = gate.opened, step.gate.reminder_seconds
    fields = {
        **{key: value for key, value in step.gate.to_json().items() if key != "message"},
        "gate_id": opened.gate_id,
        "step_name": name,
        "preview": opened.output,
        "choices": list(step.gate.choices),
        "response_spec": {"choices": list(step.gate.choices)},
        "opened_at": clock.to_text(gate.opened_at),
        "display": opened.message,
        "preview_text": displayed(step.display, opened.output),
        "agent_hint": step.instructions,
        "expires_at": opened.expires_at and clock.to_text(opened.expires_at),
        "first_reminder_due_at": reminder and clock.to_text(gate.opened_at + reminder * 1000),
        "commands": [respond(run, name, choice).command for choice in step.gate.choices],
    }
    return {key: value for key, value in fields.items() if value is not None}
