"""What has become of the call or the step that a person was asked about beforehand."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.progress import Gate
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.attempts import calls_in


@dataclass(frozen=True, slots=True)
class Effect:
    status: Literal["not_yet", "under_way", "done", "failed", "in_doubt", "never"]
    error: str = ""


def effect_of(run: RunState, gate: Gate, live_fences: Collection[int]) -> Effect | None:
    """It is None while the gate is open, and for a gate that came after its step's work."""
    opened, answer, work = gate.opened, gate.answer, gate.opened.work
    if isinstance(opened, ev.GateOpened) or run.open_gates.get(work) is gate:
        return None
    if not answer or gate.settings.refuses(answer.choice):
        return Effect("never")
    claim, end = run.claims.get(work), run.settled.get(work)
    is_live = claim is not None and claim.fence in live_fences
    if isinstance(opened, ev.CallHeld):
        later = takewhile(lambda it: it is not answer, (it.event for it in reversed(run.entries)))
        notes = [it for it in later if isinstance(it, ev.Note) and it.work == work]
        for call in calls_in(reversed(notes)):
            if (call.tool, call.args) == (opened.tool, opened.args) and not call.is_refused:
                if not call.has_returned:
                    return Effect("under_way" if is_live else "in_doubt")
                return Effect("failed", call.error) if call.error else Effect("done")
    elif end and isinstance(end.event, ev.StepFailed):
        return Effect("in_doubt" if end.may_have_acted else "failed", end.event.error["message"])
    elif end and end.status == "completed":
        return Effect("done")
    elif claim or work in run.cut_off:
        return Effect("under_way" if is_live else "in_doubt")
    return Effect("never" if end or run.ending else "not_yet")
