"""Where a run left its plain course: who stopped, freed, reopened or ended what, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from realm_compiler.plan import Plan, Step
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.retries import is_repeatable

Kind: TypeAlias = Literal[
    "interrupted", "lapsed", "stopped", "cancelled", "reclaimed", "restarted", "settled",
    "voided", "resumed", "abandoned", "revised", "reused", "decided",
]  # fmt: skip

_RELEASES = {
    "lapsed": "Its driver was gone.",
    "cancelled": "The run ended while it was under way.",
    "reclaimed": "It was interrupted before it had a result, and was freed to run again.",
}
_IN_DOUBT = " Its call may have taken effect."


@dataclass(frozen=True, slots=True)
class Turn:
    at: int
    kind: Kind
    work: ev.Work | None
    actor: ev.Actor | None
    """Whoever did it, or else whoever was driving."""
    why: str


def turns(plan: Plan, entries: Sequence[ev.Entry]) -> Iterator[Turn]:
    for entry in entries:
        if told := _told(plan, event := entry.event):
            fence = getattr(event, "fence", None)
            holder = getattr(entries[fence].event, "actor", None) if fence else None
            actor = getattr(event, "actor", None) or holder
            yield Turn(entry.at, told[0], getattr(event, "work", None), actor, told[1])


def _told(plan: Plan, event: ev.Event) -> tuple[Kind, str] | None:
    match event:
        case ev.Interrupted():
            return "interrupted", event.error["message"] + _IN_DOUBT
        case ev.ClaimReleased(cause="stopped" | "unable"):
            return "stopped", (event.error or {}).get("message", "")
        case ev.ClaimReleased(cause="lapsed" | "cancelled" | "reclaimed" as cause):
            return cause, _RELEASES[cause] + _IN_DOUBT * plan.steps[event.step].acts
        case ev.StartedOver():
            return "restarted", "Its conversation was dropped."
        case ev.Produced(settled_by_operator=True):
            return "settled", "They gave its output, on their word."
        case ev.StepFailed(settled_by_operator=True):
            return "settled", event.error["message"]
        case ev.StepSkipped(kind="finalizer_voided"):
            return "voided", "The finalizer will not run."
        case ev.RunResumed():
            return "resumed", ", ".join(event.reopened)
        case ev.RunEnded(phase="abandoned"):
            return "abandoned", event.reason
        case ev.RedoDecided():
            named = [*(f"--redo {n}" for n in event.redo), *(f"--keep {n}" for n in event.keep)]
            return "decided", ", ".join(named)
        case ev.Pinned() if event.actor:
            return "decided", "--accept-changes"
        case ev.RunRevised(is_reuse=True):
            return "reused", f"by run {event.run_id}"
        case ev.RunRevised():
            return "revised", f"as run {event.run_id}: {event.reason}"
    return None


def repeated_in_doubt(plan: Plan, entries: Sequence[ev.Entry]) -> list[ev.Work]:
    """The work that was begun anew after it may have had its effect."""
    has_called, in_doubt, repeated = set[ev.Work](), set[ev.Work](), dict[ev.Work, None]()
    asked = set[str]()
    for event in (entry.event for entry in entries):
        match event:
            case ev.StepClaimed() if in_doubt and event.work in in_doubt:
                repeated[event.work] = None
            case ev.ToolCalled(harmless=False) if _is_agents(plan.steps[event.step]):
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


def _is_agents(step: Step) -> bool:
    return step.execution == "agent"
