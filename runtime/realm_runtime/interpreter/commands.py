"""What a driver may ask of a run. Deciding gives events or a refusal, and changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TypeAlias, TypedDict

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import traces
from realm_runtime.interpreter.events import (
    Actor,
    AnswerRefused,
    ClaimReleased,
    DriveStarted,
    Event,
    Note,
    RunEnded,
    StepClaimed,
    StepCompleted,
    StepFailed,
    TraceAppended,
    Work,
)
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.verdicts import Verdict

REJECTION_THRESHOLD = 6


class Key(TypedDict):
    """The fields that tie an event to its work and its claim."""

    step: str
    index: int | None
    fence: int | None


def key_of(work: Work, fence: int | None = None) -> Key:
    return {"step": work.step, "index": work.element, "fence": fence}


@dataclass(frozen=True, slots=True)
class Take:
    """Claim ready work, before anything is paid for or done."""

    work: Work
    actor: Actor


@dataclass(frozen=True, slots=True)
class Answer:
    """Answer an agent step. One who has paid for nothing needs no claim."""

    work: Work
    verdict: Verdict
    actor: Actor
    fence: int | None = None


@dataclass(frozen=True, slots=True)
class Finish:
    """Report what a claimed auto step produced."""

    work: Work
    output: Json
    actor: Actor
    fence: int


@dataclass(frozen=True, slots=True)
class Lapse:
    """The lease on this work has run out."""

    work: Work


@dataclass(frozen=True, slots=True)
class Trace:
    """Add an agent's notes to a step that it has not yet answered."""

    work: Work
    entries: list[JsonObject]


@dataclass(frozen=True, slots=True)
class Abandon:
    """End an open run without its finalizers."""

    reason: str
    actor: Actor
    arm: str = "abandon_requested"


Command: TypeAlias = (
    Take | Answer | Finish | Lapse | Trace | Abandon | Note | ClaimReleased | DriveStarted
)
"""A plain fact is its own command."""


def decide(run: RunState, command: Command) -> Sequence[Event] | Diagnostic:
    events = _events_for(run, command)
    if isinstance(events, Diagnostic):
        return events
    # Only the first can be out of turn: the rest follow from it.
    return (objection(run, events[0]) if events else None) or events


def find_work(plan: Plan, name: str) -> Work:
    """Raises RealmError if the plan has no such step."""
    if name in plan.steps:
        return Work(name)
    nearest = next(iter(get_close_matches(name[:200], plan.steps, n=1)), None)
    unknown = Diagnostic(
        Code.STEP_NOT_FOUND,
        f"Workflow '{plan.id}' has no step '{name[:200]}'.",
        f"Did you mean '{nearest}'?" if nearest else "Read the run's state to see what is ready.",
        did_you_mean=nearest,
    )
    raise RealmError(unknown)


def refusal_as_recorded(run: RunState, work: Work, refusal: Diagnostic) -> Diagnostic:
    """What to tell the one whose answer was just refused."""
    counts = {"rejections": run.rejections[work], "threshold": REJECTION_THRESHOLD}
    refusal = replace(refusal, step=str(work), details={**refusal.details, **counts})
    if work not in run.settled:
        return refusal
    exhausted = _exhausted(work, run.rejections[work])
    return replace(
        refusal,
        code=exhausted.code,
        message=f"{exhausted.message}\n{refusal.message}",
        hint=exhausted.hint,
    )


def _events_for(run: RunState, command: Command) -> Sequence[Event] | Diagnostic:
    match command:
        case Take(work, actor):
            return [StepClaimed(**key_of(work, fence=run.last.seq + 1), actor=actor)]
        case Answer():
            return _answer(run, command)
        case Finish(work, output, actor, fence):
            return [StepCompleted(**key_of(work, fence), output=output, actor=actor)]
        case Lapse(work):
            return [ClaimReleased(**key_of(work, run.claims[work].fence), cause="lapsed")]
        case Trace():
            return _trace(run, command)
        case Abandon():
            return _abandon(run, command)
        case _:
            return [command]


def _abandon(run: RunState, command: Abandon) -> Sequence[Event]:
    if run.phase == "abandoned":
        return []
    cancelled = [
        ClaimReleased(**key_of(work, claim.fence), cause="cancelled")
        for work, claim in run.claims.items()
    ]
    reason, actor = command.reason, command.actor
    return [*cancelled, RunEnded(phase="abandoned", arm=command.arm, reason=reason, actor=actor)]


def _trace(run: RunState, command: Trace) -> Sequence[Event] | Diagnostic:
    appended = TraceAppended(**key_of(command.work), entries=command.entries)
    out_of_turn = objection(run, appended) or _takes_no_answer(run, command.work)
    if out_of_turn:
        return replace(out_of_turn, code=Code.STATE_STEP_NOT_ELIGIBLE)
    if full := traces.overflow([*run.traces.get(command.work, ()), *command.entries]):
        return full
    return [appended] if command.entries else []


def _takes_no_answer(run: RunState, work: Work) -> Diagnostic | None:
    if run.plan.steps[work.step].execution == "agent":
        return None
    return Diagnostic(
        Code.STATE_STEP_NOT_ELIGIBLE,
        f"Step '{work}' takes no answer: Realm runs it by itself.",
        "Advance the run.",
        step=str(work),
    )


def _answer(run: RunState, command: Answer) -> Sequence[Event] | Diagnostic:
    work, verdict, actor = command.work, command.verdict, command.actor
    key = key_of(work, command.fence)
    completed = StepCompleted(**key, output=verdict.answer, actor=actor, debug=verdict.debug)
    if out_of_turn := objection(run, completed) or _takes_no_answer(run, work):
        return out_of_turn
    if verdict.refusal is None:
        noted = [TraceAppended(**key, entries=list(verdict.trace))] if verdict.trace else []
        return [*noted, completed]
    if "errors" not in verdict.refusal.details:
        return verdict.refusal
    refused = AnswerRefused(
        **key,
        code=verdict.refusal.code,
        keys=[name[:200] for name in verdict.answer],
        violations=verdict.refusal.details["errors"],
        actor=actor,
    )
    rejections = run.rejections[work] + 1
    if rejections < REJECTION_THRESHOLD:
        return [refused]
    return [refused, StepFailed(**key, error=_exhausted(work, rejections).to_json(), actor=actor)]


def _exhausted(work: Work, rejections: int) -> Diagnostic:
    return Diagnostic(
        Code.VALIDATION_EXHAUSTED,
        f"Step '{work}' failed: {rejections} answers were refused by its schema.",
        "Make the prompt and the schema agree, then start a new run.",
        details={"rejections": rejections, "threshold": REJECTION_THRESHOLD},
    )
