"""What happened in a run, in order, with who did it and why."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState

Kind: TypeAlias = Literal[
    "started", "resumed", "ended", "abandoned", "revised", "replaced", "warned",
    "claimed", "interrupted", "lapsed", "stopped", "cancelled", "reclaimed", "restarted",
    "replied", "request_failed", "tool_called", "call_refused",
    "reused", "refused", "retrying", "remarked", "defaulted",
    "waiting", "gate_opened", "gate_answered", "completed", "failed", "skipped", "aborted",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Happening:
    at: int
    work: ev.Work | None
    actor: ev.Actor | None
    """Whoever the record names, or else the holder of the claim."""
    was_claimed: bool
    kind: Kind
    text: str = ""
    """A reason, a remark, a tool's name or a gate's choice."""
    error: Diagnostic | None = None
    reply: ev.Entry | None = None
    """A model's, for `Spending` to count."""


def happenings(run: RunState, entries: Iterable[ev.Entry]) -> Iterator[Happening]:
    """Without the steps that unrolling added. Only what never changes is read of `run`."""
    for entry in entries:
        event, work, fence = entry.event, None, None
        if isinstance(event, ev.WorkEvent):
            work, fence = event.work, event.fence
            if run.plan.steps[event.step].is_scaffolding:
                continue
        holder = getattr(run.entries[fence].event, "actor", None) if fence else None
        actor = getattr(event, "actor", None) or holder
        yield from _told(entry, partial(Happening, entry.at, work, actor, fence is not None))


def _told(entry: ev.Entry, happened: "partial[Happening]") -> Iterator[Happening]:
    event = entry.event
    fields = getattr(event, "error", None)
    error = Diagnostic.from_json(fields) if isinstance(fields, dict) else None
    if kind := _PLAIN.get(type(event)):
        yield happened(kind, error=error)
    match event:
        case ev.RunResumed():
            yield happened("resumed", ", ".join(event.reopened))
        case ev.RunRevised():
            said = event.reason if event.is_reuse else f"as run {event.run_id}: {event.reason}"
            yield happened("replaced" if event.is_reuse else "revised", said)
        case ev.RunEnded():
            yield happened("abandoned" if event.phase == "abandoned" else "ended", event.reason)
        case ev.Warned():
            yield happened("warned", error=Diagnostic.from_json(event.warning))
        case ev.Prompted(warnings=list(warnings)):
            yield from (happened("warned", error=Diagnostic.from_json(each)) for each in warnings)
        case ev.ClaimReleased() if event.cause != "returned":
            yield happened("stopped" if event.cause == "unable" else event.cause, error=error)
        case ev.AnswerRefused():
            yield happened("refused", "check" if event.check else "schema")
        case ev.Reused():
            yield happened("reused", about_reuse(event))
        case ev.ModelReplied():
            yield happened("replied", reply=entry)
        case ev.ToolCalled():
            yield happened("call_refused" if event.refused else "tool_called", event.tool)
        case ev.Produced():
            yield from (happened("remarked", text) for text in event.warnings or ())
            if event.defaulted:
                yield happened("defaulted")
            yield happened("gate_opened" if isinstance(event, ev.GateOpened) else "completed")
        case ev.StepHeld():
            yield happened("gate_opened")
        case ev.CallHeld():
            yield happened("gate_opened", event.tool)
        case ev.GateAnswered() | ev.CallAnswered():
            yield happened("gate_answered", event.choice)
        case ev.StepSkipped() if event.kind != "round_not_needed":
            yield happened("aborted" if event.aborts else "skipped", event.reason)


def about_reuse(note: ev.Reused) -> str:
    moved = f", where it was {note.source}" * (note.source != str(note.work))
    return f"from run {note.run_id}{moved}" + "; its effect was not done again" * note.is_effect


_PLAIN: dict[type[ev.Event], Kind] = {
    ev.RunStarted: "started",
    ev.StepClaimed: "claimed",
    ev.WaitBegan: "waiting",
    ev.Interrupted: "interrupted",
    ev.StartedOver: "restarted",
    ev.RequestFailed: "request_failed",
    ev.AttemptFailed: "retrying",
    ev.StepFailed: "failed",
}
