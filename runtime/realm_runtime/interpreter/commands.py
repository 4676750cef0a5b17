"""What a driver, an assistant or an operator may ask of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Actor, Work


@dataclass(frozen=True, slots=True)
class Verdict:
    answer: Json
    """Of a refused answer, only the keys."""
    debug: Json = None
    trace: Sequence[JsonObject] = ()
    warnings: list[str] | None = None
    refusal: Diagnostic | None = None
    """Its `details["errors"]` lists the violations of the schema, if that is the fault."""
    check: ev.Checked | None = None
    hidden: Sequence[str] = ()
    """The variables whose values were taken out of the check's output."""
    blocked: Sequence[Diagnostic] = ()
    """These warnings tell what the check's sandbox kept from it."""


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
class Trace:
    """Add an agent's notes to a step that it has not yet answered."""

    work: Work
    entries: list[JsonObject]


@dataclass(frozen=True, slots=True)
class Report:
    """How a claimed call of a handler, a service or a tool went."""

    work: Work
    fence: int
    actor: Actor


@dataclass(frozen=True, slots=True)
class Finish(Report):
    output: Json
    warnings: tuple[str, ...] = ()
    looked_at: list[str] | None = None


@dataclass(frozen=True, slots=True)
class Fail(Report):
    error: Diagnostic
    retryable: bool = False
    retry_after: float = 0
    may_have_acted: bool = False
    is_outage: bool = False
    """The fault is not the step's, so once its tries are spent it stays open."""


@dataclass(frozen=True, slots=True)
class AbortRun(Report):
    message: str


@dataclass(frozen=True, slots=True)
class Hold(Report):
    """Put a model's call to a person."""

    call_id: str
    tool: str
    args: JsonObject


@dataclass(frozen=True, slots=True)
class Lapse:
    """The lease on this work has run out."""

    work: Work


@dataclass(frozen=True, slots=True)
class Reclaim:
    """Free a claim whatever its holder may have done."""

    work: Work
    actor: Actor


@dataclass(frozen=True, slots=True)
class Respond:
    gate_id: str
    choice: str
    actor: Actor
    note: str | None = None
    data: JsonObject | None = None


@dataclass(frozen=True, slots=True)
class Expire:
    """End this step's wait, if its time has come."""

    work: Work


@dataclass(frozen=True, slots=True)
class Receive:
    """End this step's wait with its event."""

    work: Work
    output: JsonObject
    actor: Actor


@dataclass(frozen=True, slots=True)
class Abandon:
    """End an open run without its finalizers."""

    reason: str
    actor: Actor
    arm: str = "abandon_requested"


@dataclass(frozen=True, slots=True)
class Revise:
    """End a run for good, as this other run takes its place."""

    run_id: str
    reason: str
    actor: Actor
    is_reuse: bool = False


@dataclass(frozen=True, slots=True)
class Resume:
    """Reopen a failed or abandoned run at this step."""

    step: str
    actor: Actor
    to_settle: Work | None = None
    """If given, other work that may have had its effect stays failed."""


@dataclass(frozen=True, slots=True)
class Settle:
    """An operator's word on how work ended: its output, or else why it failed."""

    work: Work
    actor: Actor
    output: Json = None
    failure: str | None = None
    check: ev.Checked | None = None


@dataclass(frozen=True, slots=True)
class Restart:
    """Drop a stopped step's conversation, whatever its calls have done."""

    work: Work
    actor: Actor


@dataclass(frozen=True, slots=True)
class Void:
    """Cancel a finalizer that is owed."""

    work: Work
    actor: Actor


Fact: TypeAlias = (
    ev.Note | ev.ClaimReleased | ev.Interrupted | ev.AttemptFailed | ev.DriveStarted | ev.Warned
    | ev.StepBlocked | ev.Inherited | ev.RedoDecided | ev.RunTimedOut | ev.Pinned
    | ev.RequestQueued | ev.BatchOpened | ev.BatchChanged | ev.QueueReleased | ev.CallReported
    | ev.RunDismissed
)  # fmt: skip
"""An event that a driver states as it is."""

Command: TypeAlias = (
    Take
    | Answer
    | Trace
    | Finish
    | Fail
    | AbortRun
    | Hold
    | Lapse
    | Respond
    | Expire
    | Receive
    | Fact
    | Reclaim
    | Abandon
    | Revise
    | Resume
    | Settle
    | Restart
    | Void
)
