"""A gate that waits for its answer."""

import json
from dataclasses import dataclass

from realm_compiler.plan import Gate, Step
from realm_grammar.templates import RenderLimit, render
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.gates import is_overdue
from realm_runtime.interpreter.scope import moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.views.attempts import ToolUse, calls_in
from realm_runtime.views.moves import respond


@dataclass(frozen=True, slots=True)
class HeldCall:
    tool: str
    arguments: JsonObject
    earlier: list[ToolUse]
    """The step's calls so far."""


@dataclass(frozen=True, slots=True)
class GateView:
    gate_id: str
    name: str
    """Of the step or element."""
    step: Step
    settings: Gate
    output: Json
    """Of a call, its arguments."""
    message: str | None
    opened_at: int
    expires_at: int | None
    is_overdue: bool
    commands: list[str]
    """One for each choice."""
    call: HeldCall | None

    @property
    def preview(self) -> str | None:
        return None if self.call else displayed(self.step.display, self.output)

    @property
    def shown_output(self) -> str:
        return self.preview or json.dumps(self.output, indent=2, ensure_ascii=False)


def gate_view(run: RunState, work: ev.Work, now: int) -> GateView:
    gate = run.open_gates[work]
    if isinstance(opened := gate.opened, ev.GateOpened):
        output, message, call = opened.output, opened.message, None
    else:
        call = HeldCall(opened.tool, opened.args, calls_in(run.conversations.get(work, ())))
        output, message = opened.args, f"May it call {opened.tool} with these arguments?"
    return GateView(
        opened.gate_id,
        str(work),
        run.plan.steps[work.step],
        gate.settings,
        output,
        message,
        gate.opened_at,
        gate.expires_at,
        is_overdue(gate, now),
        [respond(run, work, choice).command for choice in gate.settings.choices],
        call,
    )


def displayed(template: str | None, output: Json) -> str | None:
    """An output through its step's `display`, if that has one and it can be rendered."""
    try:
        return render(template, output, now=moment(clock.now())).text if template else None
    except RenderLimit:
        return None
