"""What happened in a run, in order, with who did it and why."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState

Kind: TypeAlias = Literal[
    "started", "resumed", "ended", "abandoned", "revised", "replaced", "warned", "decided",
    "dismissed",
    "claimed", "interrupted", "lapsed", "stopped", "cancelled", "reclaimed", "restarted",
    "replied", "request_failed", "tool_called", "call_refused", "batched",
    "reused", "refused", "retrying", "remarked", "defaulted", "settled", "voided", "left_out",
    "waiting", "gate_opened", "gate_answered", "completed", "failed", "skipped", "aborted",
]  # fmt: skip

_RELEASES = {
    "lapsed": "Its process was gone.",
    "cancelled": "The run ended while it was under way.",
    "reclaimed": "It was interrupted before it had a result, and was freed to run again.",
}
_OF_BATCHES = {
    "sent": "The provider has it as {}. It may take up to a day.",
    "likely": "Its submission got no reply. {} may be it, which shows once that has ended.",
    "ended": "The batch has ended.",
    "cancelled": "The batch was cancelled.",
    "lost": "The provider does not know the batch.",
}
_IN_DOUBT = " Its call may have taken effect."


@dataclass(frozen=True, slots=True)
class Happening:
    at: int
    work: ev.Work | None
    actor: ev.Actor | None
    """This is whoever the record names, or else the holder of the claim."""
    was_claimed: bool
    kind: Kind
    text: str = ""
    """It is a reason, a remark, a tool's name or a gate's choice."""
    error: Diagnostic | None = None
    reply: ev.Entry | None = None
    """A model's reply is kept for `Spending` to count."""
    why: str | None = None
    """This is given only where the run left its plain course, and explains that to an operator."""

    @property
    def title(self) -> str:
        return "Reused" if self.kind == "replaced" else self.kind.capitalize()


def happenings(run: RunState, entries: Iterable[ev.Entry]) -> Iterator[Happening]:
    """Tell these entries. Only what never changes is read of `run`.

    Of the steps that unrolling added, only what left the plain course is told.
    """
    for entry in entries:
        event, work, fence = entry.event, None, None
        if isinstance(event, ev.WorkEvent):
            work, fence = event.work, event.fence
        holder = getattr(run.entries[fence].event, "actor", None) if fence else None
        actor = getattr(event, "actor", None) or holder
        fields = getattr(event, "error", None)
        error = Diagnostic.from_json(fields) if isinstance(fields, dict) else None
        happened = partial(Happening, entry.at, work, actor, fence is not None, error=error)
        if detour := _detour(run.plan, event, happened):
            yield detour
        if not (work and run.plan.steps[work.step].is_scaffolding):
            yield from _progress(entry, happened)


def _detour(plan: Plan, event: ev.Event, happened: "partial[Happening]") -> Happening | None:
    """Tell how this event took the run off its plain course, if it did."""
    match event:
        case ev.Interrupted():
            return happened("interrupted", why=event.error["message"] + _IN_DOUBT)
        case ev.ClaimReleased(cause="stopped" | "unable"):
            return happened("stopped", why=(event.error or {}).get("message", ""))
        case ev.ClaimReleased(cause="lapsed" | "cancelled" | "reclaimed" as cause):
            doubt = _IN_DOUBT if plan.steps[event.step].acts else ""
            return happened(cause, why=_RELEASES[cause] + doubt)
        case ev.StartedOver():
            is_undo = plan.steps[event.step].undoes
            why = "It was asked for once more." if is_undo else "Its conversation was dropped."
            return happened("restarted", why=why)
        case ev.Produced(settled_by_operator=True):
            return happened("settled", why="They gave its output, on their word.")
        case ev.StepFailed(settled_by_operator=True):
            return happened("settled", why=event.error["message"])
        case ev.StepSkipped(kind="finalizer_voided"):
            return happened("voided", why="The finalizer will not run.")
        case ev.RunResumed():
            reopened = ", ".join(event.reopened)
            return happened("resumed", reopened, why=reopened)
        case ev.RunEnded(phase="abandoned"):
            return happened("abandoned", event.reason, why=event.reason)
        case ev.RunDismissed():
            return happened("dismissed", event.reason, why=event.reason)
        case ev.RedoDecided():
            named = [*(f"--redo {n}" for n in event.redo), *(f"--keep {n}" for n in event.keep)]
            return happened("decided", why=", ".join(named))
        case ev.BatchChanged() if event.actor:
            return happened("decided", why="The requests of a batch in doubt are to be sent again.")
        case ev.Pinned() if event.actor:
            return happened("decided", why="--accept-changes")
        case ev.RunRevised(is_reuse=True):
            return happened("replaced", event.reason, why=f"by run {event.run_id}")
        case ev.RunRevised():
            said = f"as run {event.run_id}: {event.reason}"
            return happened("revised", said, why=said)
    return None


def _progress(entry: ev.Entry, happened: "partial[Happening]") -> Iterator[Happening]:
    if kind := _PLAIN.get(type(entry.event)):
        yield happened(kind)
    match event := entry.event:
        case ev.RunEnded() if event.phase != "abandoned":
            yield happened("ended", event.reason)
        case ev.BatchChanged(status="sent" | "likely" | "ended" | "cancelled" | "lost" as status):
            yield happened("batched", _OF_BATCHES[status].format(event.id))
        case ev.BatchOpened():
            said = f"Sending a batch of {len(event.requests):,}."
            if cap := event.lowered_cap:
                said += f" To fit the run's limit, a reply may have at most {cap:,} tokens."
            yield happened("batched", said)
        case ev.Warned():
            yield happened("warned", error=Diagnostic.from_json(event.warning))
        case ev.Prompted(warnings=list(warnings)):
            yield from (happened("warned", error=Diagnostic.from_json(each)) for each in warnings)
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
        case ev.KeysTaken(left_out=count) if count:
            said = f"{count:,} of its elements were taken by earlier runs"
            if event.held_by:
                said += f". Still open, to finish or abandon: {', '.join(event.held_by)}"
            yield happened("left_out", said)
        case ev.StepHeld():
            yield happened("gate_opened")
        case ev.CallHeld():
            yield happened("gate_opened", event.tool)
        case ev.GateAnswered() | ev.CallAnswered():
            yield happened("gate_answered", event.choice)
        case ev.StepSkipped() if event.kind != "round_not_needed":
            yield happened("aborted" if event.aborts else "skipped", event.reason)


def about_reuse(note: ev.Reused) -> str:
    moved = "" if note.source == str(note.work) else f", where it was {note.source}"
    effect = "; its effect was not done again" if note.is_effect else ""
    return f"from run {note.run_id}{moved}{effect}"


def repeated_in_doubt(plan: Plan, entries: Sequence[ev.Entry]) -> list[ev.Work]:
    """List the work that was begun anew after it may have had its effect."""
    has_called, in_doubt, repeated = set[ev.Work](), set[ev.Work](), dict[ev.Work, None]()
    asked = set[str]()
    for event in (entry.event for entry in entries):
        match event:
            case ev.StepClaimed() if in_doubt and event.work in in_doubt:
                repeated[event.work] = None
            case ev.ToolCalled(harmless=False) if plan.steps[event.step].execution == "agent":
                has_called.add(event.work)
            case ev.CallHeld(is_repeat=True):
                asked.add(event.gate_id)
            case ev.CallAnswered(choice="approve") if event.gate_id in asked:
                repeated[event.work] = None
            case ev.ClaimReleased(cause="reclaimed") if not is_repeatable(plan.steps[event.step]):
                in_doubt.add(event.work)
            case ev.StepFailed(may_have_acted=True):
                in_doubt.add(event.work)
            case ev.StepFailed() | ev.StartedOver() if event.work in has_called:
                in_doubt.add(event.work)
    return list(repeated)


_PLAIN: dict[type[ev.Event], Kind] = {
    ev.RunStarted: "started",
    ev.StepClaimed: "claimed",
    ev.WaitBegan: "waiting",
    ev.RequestFailed: "request_failed",
    ev.AttemptFailed: "retrying",
    ev.StepFailed: "failed",
}
