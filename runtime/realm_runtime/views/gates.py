"""A gate: what it asks and, once it is closed, how that came about."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from realm_compiler.program.names import in_any_round
from realm_compiler.program.plan import Step
from realm_compiler.program.settings import Gate
from realm_grammar.templates import RenderLimit, render
from realm_grammar.templates.rendering import Rendered
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.gates import is_overdue, is_question
from realm_runtime.interpreter.progress import Gate as Asked
from realm_runtime.interpreter.prompts import Prompt, attachment_names, prompt_for
from realm_runtime.interpreter.scope import moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.reuse.rules import Rules
from realm_runtime.system import clock
from realm_runtime.views.attempts import ToolUse, calls_in
from realm_runtime.views.formats import Passage, passages
from realm_runtime.views.moves import respond


@dataclass(frozen=True, slots=True)
class HeldCall:
    tool: str
    arguments: JsonObject
    earlier: list[ToolUse]
    """These are the step's calls so far."""
    words: str
    """The model wrote these beside the call."""


@dataclass(frozen=True, slots=True)
class Closing:
    cause: Literal["answered", "expired", "run_ended"]
    choice: str | None = None
    """An expiry has one too, if it took the default."""
    actor: ev.Actor | None = None
    at: int | None = None
    note: str | None = None
    data: JsonObject | None = None
    message: str | None = None
    """The choice's entry in `resolution_messages`."""
    goes_on: bool = False
    """It was answered, and not with a refusal."""


@dataclass(frozen=True, slots=True)
class GateView:
    gate_id: str
    work: ev.Work
    step: Step
    settings: Gate
    output: Json
    """Of a call, its arguments. Of a step that is asked about first, its input."""
    message: str | None
    opened_at: int
    expires_at: int | None
    is_overdue: bool
    commands: list[str]
    """There is one for each choice."""
    call: HeldCall | None
    closing: Closing | None
    """It is None while the gate is open."""
    is_question: bool
    """A model has asked it with `person:ask`, and the answer is the note."""
    formats: list[Json] | None

    @property
    def name(self) -> str:
        return str(self.work)

    @property
    def passages(self) -> list[Passage]:
        """Give the question, in its formats."""
        return list(passages(self.message or self.step.description, self.formats))

    @property
    def preview_passages(self) -> list[Passage]:
        is_of_output = not (self.call or self.settings.before)
        shown = _rendered(self.step.display, self.output) if is_of_output else None
        return list(passages(shown.text, shown.formats)) if shown else []

    @property
    def preview(self) -> str | None:
        return "".join(each.text for each in self.preview_passages) or None

    @property
    def shown_output(self) -> str:
        return self.preview or json.dumps(self.output, indent=2, ensure_ascii=False)


def gate_view(run: RunState, gate: Asked, now: int, secrets: Redactor) -> GateView:
    work, closing = gate.opened.work, closing_of(run, gate)
    if isinstance(opened := gate.opened, ev.GateOpened):
        output, message, call = opened.output, opened.message, None
    elif isinstance(opened, ev.StepHeld):
        usual = f"May this step run? {run.plan.steps[work.step].description}".rstrip()
        output, message, call = opened.args, opened.message or usual, None
        if run.inherited and not closing and (earlier := _rules(run).earlier_effect(work)):
            message += f"\n\n{earlier}"
        if run.plan.steps[work.step].execution == "agent" and not closing:
            prompt = prompt_for(run, work, now, secrets)
            output = {"prompt": prompt.text} if isinstance(prompt, Prompt) else output
            if isinstance(names := attachment_names(run, work), list) and names:
                output = output | {"attachments": names}
    else:
        call = _held_call(opened, run.conversations.get(work, ()))
        output, message = opened.args, f"May it call {opened.tool} with these arguments?"
        if is_question(run, gate):
            message = str(opened.args["question"])
        if opened.is_repeat:
            message += " A call like it got no result before, and may have acted."
    return GateView(
        opened.gate_id,
        work,
        run.plan.steps[work.step],
        gate.settings,
        output,
        message,
        gate.opened_at,
        gate.expires_at,
        not closing and is_overdue(gate, now),
        [] if closing else [respond(run, work, each).command for each in gate.settings.choices],
        call,
        closing,
        is_question(run, gate),
        getattr(opened, "formats", None),
    )


@lru_cache(1)
def _rules(run: RunState) -> Rules:
    """A run's many gates share one reading of its ledger."""
    return Rules(run)


def _held_call(held: ev.CallHeld, notes: Sequence[ev.Note]) -> HeldCall:
    """Calls that were made after the answer are no part of the question."""
    before = list(takewhile(lambda it: not _is_call(it, held), notes))
    replies = [note for note in before if isinstance(note, ev.ModelReplied)]
    return HeldCall(held.tool, held.args, calls_in(before), replies[-1].text if replies else "")


def _is_call(note: ev.Note, held: ev.CallHeld) -> bool:
    return isinstance(note, ev.ToolCalled) and note.call_id == held.call_id


def closing_of(run: RunState, gate: Asked) -> Closing | None:
    if run.open_gates.get(gate.opened.work) is gate:
        return None
    if answer := gate.answer:
        return Closing(
            "answered" if answer.actor else "expired",
            answer.choice,
            answer.actor,
            gate.answered_at,
            answer.note,
            getattr(answer, "data", None),
            gate.settings.resolution_messages.get(answer.choice),
            not gate.settings.refuses(answer.choice),
        )
    end = run.settled.get(gate.opened.work)
    has_expired = end and getattr(end.event, "kind", "") == "gate_expired"
    return Closing("expired", at=gate.expires_at) if has_expired else Closing("run_ended")


def successor(run: RunState, gate_id: str) -> str | None:
    """The open gate that asks again: in a later round of its step, or about another call."""
    work = run.gates[gate_id].opened.work
    same = in_any_round(str(work))
    later = (g.opened.gate_id for w, g in run.open_gates.items() if in_any_round(str(w)) == same)
    return next((other for other in later if other != gate_id), None)


def displayed(template: str | None, output: Json) -> str | None:
    """An output through its step's `display`, if that has one and it can be rendered."""
    return shown.text if (shown := _rendered(template, output)) else None


def _rendered(template: str | None, output: Json) -> Rendered | None:
    try:
        return render(template, output, now=moment(clock.now())) if template else None
    except RenderLimit:
        return None
