"""A gate that waits for its answer."""

import json
from dataclasses import dataclass

from realm_compiler.plan import Gate, Step
from realm_grammar.templates import RenderLimit, render
from realm_grammar.values import Json
from realm_runtime.interpreter.gates import is_overdue
from realm_runtime.interpreter.scope import moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.views.moves import respond


@dataclass(frozen=True, slots=True)
class GateView:
    gate_id: str
    step: Step
    settings: Gate
    output: Json
    message: str | None
    opened_at: int
    expires_at: int | None
    is_overdue: bool
    commands: list[str]
    """One for each choice."""

    @property
    def preview(self) -> str | None:
        return displayed(self.step.display, self.output)

    @property
    def question(self) -> str:
        return self.message or self.preview or json.dumps(self.output, indent=2, ensure_ascii=False)


def gate_view(run: RunState, name: str, now: int) -> GateView:
    gate, step = run.open_gates[name], run.plan.steps[name]
    assert step.gate is not None
    return GateView(
        gate.opened.gate_id,
        step,
        step.gate,
        gate.opened.output,
        gate.opened.message,
        gate.opened_at,
        gate.opened.expires_at,
        is_overdue(gate, now),
        [respond(run, name, choice).command for choice in step.gate.choices],
    )


def displayed(template: str | None, output: Json) -> str | None:
    """An output through its step's `display`, if that has one and it can be rendered."""
    try:
        return render(template, output, now=moment(clock.now())).text if template else None
    except RenderLimit:
        return None
