"""What has become of the call or the step that a person was asked about beforehand."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.progress import Gate
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.attempts import calls_in


@dataclass(frozen=True, slots=True)
class Effect:
    status: Literal[
        "not_yet", "under_way", "done", "failed", "in_doubt", "never", "begun", "reused"
    ]
    error: str = ""


def effect_of(run: RunState, gate: Gate, live_fences: Collection[int]) -> Effect | None:
    """It is None while the gate is open, and for a gate that came after its step's work."""
    opened, answer, work = gate.opened, gate.answer, gate.opened.work
    if isinstance(opened, ev.GateOpened) or run.open_gates.get(work) is gate:
        return None
    if not answer or gate.settings.refuses(answer.choice):
        return Effect("never")
    later = takewhile(lambda it: it is not answer, (it.event for it in reversed(run.entries)))
    since = [it for it in later if isinstance(it, ev.WorkEvent) and it.work == work][::-1]
    is_live = work in run.claims and run.claims[work].fence in live_fences
    if isinstance(opened, ev.CallHeld):
        found = _of_call(opened, since, is_live)
    else:
        found = _of_step(run, work, since, is_live)
    return found or Effect("never" if work in run.settled or run.ending else "not_yet")


def approved_and_not_made(run: RunState) -> list[str]:
    """List the ids of the gates whose call or step has not begun."""
    calls = (gate for gate in run.held_calls.values() if not gate.is_spent)
    steps = (gate for work, gate in run.confirmed.items() if work not in run.begun)
    return [
        gate.opened.gate_id
        for gate in (*calls, *steps)
        if gate.answer and not gate.settings.refuses(gate.answer.choice)
        if gate.opened.work in run.ready
    ]


def _of_call(held: ev.CallHeld, since: Sequence[ev.WorkEvent], is_live: bool) -> Effect | None:
    for call in calls_in(each for each in since if isinstance(each, ev.Note)):
        if (call.tool, call.args) == (held.tool, held.args) and not call.is_refused:
            if call.error and call.result is None:
                return Effect("under_way" if is_live and not call.has_returned else "in_doubt")
            return Effect("failed", call.error) if call.error else Effect("done")
    return None


def _of_step(
    run: RunState, work: ev.Work, since: Sequence[ev.WorkEvent], is_live: bool
) -> Effect | None:
    end = run.settled.get(work)
    if end and isinstance(end.event, ev.StepFailed):
        return Effect("in_doubt" if end.may_have_acted else "failed", end.event.error["message"])
    if end and end.status == "completed":
        return Effect("reused" if any(isinstance(it, ev.Reused) for it in since) else "done")
    if work in run.claims or work in run.cut_off:
        return Effect("under_way" if is_live else "in_doubt")
    # A process that is unable to run the step claims it too, and gives it back untouched.
    claims = sum(isinstance(it, ev.StepClaimed) for it in since)
    unable = sum(isinstance(it, ev.ClaimReleased) and it.cause == "unable" for it in since)
    return Effect("begun") if claims > unable or (claims and run.may_have_acted(work)) else None
