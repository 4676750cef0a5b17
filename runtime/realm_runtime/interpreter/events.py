"""The facts of which a run is made. Their fields are the stored format: add, never rename."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, NotRequired, TypeAlias, TypeVar, dataclass_transform

# Before Python 3.12, pydantic cannot check the standard library's TypedDict.
from typing_extensions import TypedDict

from realm_compiler.program.names import Work as Work
from realm_grammar.values import Json, JsonObject

FORMAT_VERSION = 1
"""This numbers the way in which events are written."""
SEMANTICS_VERSION = 3
"""The rules under which a run began. An open run always goes on under the latest."""

FinalPhase: TypeAlias = Literal["completed", "failed", "aborted", "abandoned"]
Phase: TypeAlias = Literal["running", "gate_waiting"] | FinalPhase
BatchStatus: TypeAlias = Literal[
    "sent", "unsent", "unanswered", "likely", "ended", "lost", "dropped", "cancelled"
]


class Actor(TypedDict):
    by: str
    by_source: Literal["stated", "ambient", "derived"]
    channel: str
    client: NotRequired[str | None]
    """What the MCP client calls itself."""
    assistant: NotRequired[str]
    """This assistant answered a gate, and no person did."""


class Revision(TypedDict):
    """A change of plan."""

    run_id: str
    """The revision ended this run."""
    reason: str
    changes: list[JsonObject]


class Checked(TypedDict):
    """What a step's `check` made of an answer."""

    passed: bool
    exit_code: int | None
    """It is None if the check had to be stopped."""
    output: str
    """Only the end of the output is kept."""
    duration_ms: int


class BatchedRequest(TypedDict):
    """One request of a batch, with the most that it can use."""

    step: str
    index: int | None
    input_tokens: int
    output_tokens: int
    usd: float | None
    long_cache: bool


class Key(TypedDict):
    """The fields that tie an event to its work and its claim."""

    step: str
    index: int | None
    fence: int | None


def key_of(work: Work, fence: int | None = None) -> Key:
    return {"step": work.step, "index": work.element, "fence": fence}


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    pass


SomeEvent = TypeVar("SomeEvent", bound=Event)

EVENT_TYPES: dict[str, type[Event]] = {}
"""Each kind of event under its stored name: StepCompleted is `step_completed`."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
def _event(cls: type[SomeEvent]) -> type[SomeEvent]:
    cls = dataclass(frozen=True, slots=True, kw_only=True)(cls)
    EVENT_TYPES[re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()] = cls
    return cls


class Entry(NamedTuple):
    """An event at its place in the log."""

    seq: int
    version: int
    """The number of the write that stored it. One write may store several events."""
    at: int
    """This is in milliseconds since the epoch."""
    event: Event


@_event
class RunStarted(Event):
    format_version: int
    semantics_version: int
    run_id: str
    workflow_id: str
    plan_digest: str
    params: JsonObject
    origin: JsonObject
    """This says where the plan was found."""
    actor: Actor
    idempotency_key: str | None = None
    rerun_of: str | None = None
    parent_run_id: str | None = None
    reuses: str | None = None
    """The run whose work is taken over where nothing has changed."""
    reruns_from: str | None = None
    """Nothing is taken over of this step, or of what follows it."""
    is_retry: bool = False
    """Answers are taken over whichever model gave them, and whenever."""
    continues: bool = False
    """It only took its source's place to run a step again, so both count against one limit."""
    programs: dict[str, str] | None = None
    """The SHA-256 of each script that a command or a tool server names."""
    is_eval: bool = False
    defaults: list[Json] | None = None
    """The paths in `params` that the schema filled in."""
    revisions: list[Revision] | None = None
    """These revisions led to this run, oldest first."""
    last_run: JsonObject | None = None
    """The `id`, `started_at` and `outputs` of the latest completed run, if the plan reads them."""
    notifies: bool = False
    """Its project sends messages, which a writer that lacks the project could not know."""


@_event
class RunEnded(Event):
    phase: FinalPhase
    arm: str
    """This names the rule that ended the run."""
    reason: str
    step: str | None = None
    actor: Actor | None = None


@_event
class RunResumed(Event):
    reopened: list[str]
    """The work that is unsettled again."""
    actor: Actor
    in_doubt: list[str] | None = None
    """Calls that the run's end cut off. Each gets its claim back, for an operator."""


@_event
class RunRevised(Event):
    """Another run took the place of this one, which has ended."""

    run_id: str
    reason: str
    actor: Actor
    is_reuse: bool = False


@_event
class RunDismissed(Event):
    """A person has seen to this ended run, so it needs no attention unless it is resumed."""

    reason: str
    actor: Actor


@_event
class RunTimedOut(Event):
    """The run has passed its `limits.timeout`. What is open is cancelled, and it fails."""


@_event
class Inherited(Event):
    """The ledger of the run that this one reuses. It then needs nothing more of that run."""

    results: list[JsonObject]
    lists: dict[str, list[str]]
    doubts: list[JsonObject]
    marks: list[JsonObject]
    received: list[JsonObject] | None = None
    """Each event that was taken has its `event`, `key`, `data` and `actor`."""


@_event
class RedoDecided(Event):
    """A person named steps whose effects may be made again, or whose results are to stand."""

    redo: list[str]
    keep: list[str]
    actor: Actor


@_event
class Pinned(Event):
    """Digests of what decides where the run's effects land. A later drive must find the same."""

    settings: dict[str, str] | None = None
    code: dict[str, str] | None = None
    actor: Actor | None = None
    """Who accepted these in place of all that were pinned before."""
    files: dict[str, dict[str, str]] | None = None
    """For a check's folder and its `protect`, this has the digest of each file."""


@_event
class Warned(Event):
    warning: JsonObject


@_event
class CallReported(Event):
    """An assistant's client says that it called a tool of its own. Realm did not see the call."""

    work: str
    """This step was open."""
    client: str
    tool: str
    args: Json
    has_failed: bool = False


@_event
class DriveStarted(Event):
    """A driver with a model took up the run."""

    model: JsonObject
    actor: Actor
    aliases: dict[str, str] | None = None
    limits: JsonObject | None = None
    """`max_cost` and `max_tokens`, which later drives keep."""
    withholds_text: bool = False
    """Prompts and replies stay off the record, in later drives too."""
    max_output_tokens: int | None = None
    is_unlimited: bool = False
    """The workflow's limits on spending and the usual ones are lifted, in later drives too."""


@_event
class BatchOpened(Event):
    """These queued requests are about to be sent together. Its place in the log names it."""

    model: JsonObject
    pricing: JsonObject
    requests: list[BatchedRequest]
    lowered_cap: int | None = None
    """To fit the run's limit, some replies may be no longer than this."""


@_event
class BatchChanged(Event):
    batch: int
    status: BatchStatus
    """An `unanswered` one may be at the provider, and the id of a `likely` one is a guess.

    The provider does not know one that is `lost`, and only such a one can be `dropped`.
    """
    id: str | None = None
    """The provider knows it by this."""
    actor: Actor | None = None


@_event
class QueueReleased(Event):
    """The queued requests that are in no batch are to be made afresh."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkEvent(Event):
    step: str
    index: int | None = None
    fence: int | None = None
    """The claim under which this happened, if the work was claimed."""

    @property
    def work(self) -> Work:
        return Work(self.step, self.index)


@_event
class StepReady(WorkEvent):
    """Its conditions hold."""


@_event
class KeysTaken(WorkEvent):
    """The elements of a `once_by` that no other run has taken are now this run's."""

    keys: dict[str, int]
    """Each key's hash is given with the index of its element."""
    left_out: int = 0
    """This many were taken by other runs."""
    held_by: list[str] | None = None
    """These are some of the runs that had them and were still open."""


@_event
class StepExpanded(WorkEvent):
    indexes: list[int]
    """The elements of its list that it runs for."""


@_event
class StepBlocked(WorkEvent):
    """It can neither run nor settle, and the run stays open."""

    error: JsonObject


@_event
class WaitBegan(WorkEvent):
    """The step waits for its time to pass, or for an event. Nobody holds it meanwhile."""

    key: str | None = None
    """The event must have this key."""


@_event
class StepClaimed(WorkEvent):
    """Its `fence` is its own place in the log, so a later claim always has a higher one."""

    actor: Actor


@_event
class ClaimReleased(WorkEvent):
    """The work was given up unfinished, and anyone may take it."""

    cause: Literal["lapsed", "stopped", "unable", "cancelled", "reclaimed", "returned"]
    """An assistant holds a step only during a tool call or a check, and then it is returned."""
    error: JsonObject | None = None
    start_over: bool = False
    """The conversation so far leads nowhere, so the next attempt begins a new one."""
    actor: Actor | None = None
    may_need_undo: bool = False


@_event
class Interrupted(WorkEvent):
    """The call may have had its effect. Its claim stays, with no lease, for an operator."""

    error: JsonObject


@_event
class StartedOver(WorkEvent):
    """An operator had the step's conversation dropped, or asked for an undo once more."""

    actor: Actor


@_event
class AnswerRefused(WorkEvent):
    """Names the keys and the broken rules, never the values."""

    code: str
    keys: list[str]
    violations: list[JsonObject]
    actor: Actor
    check: Checked | None = None
    trace: list[JsonObject] | None = None
    """These notes came with the answer."""


@_event
class TraceAppended(WorkEvent):
    """An agent's own notes on a step, which nothing verifies."""

    entries: list[JsonObject]


@dataclass(frozen=True, slots=True, kw_only=True)
class Produced(WorkEvent):
    output: Json
    actor: Actor | None = None
    debug: Json = None
    warnings: list[str] | None = None
    defaulted: bool = False
    """The output is the step's `default_output`."""
    settled_by_operator: bool = False
    """The output is `actor`'s word on what happened."""
    looked_at: list[str] | None = None
    """What project code took from its context: steps by name, `$params`, or `$all`."""
    check: Checked | None = None


@_event
class StepCompleted(Produced):
    pass


@_event
class GateOpened(Produced):
    """The step has its output, and completes when the gate is answered."""

    gate_id: str
    message: str | None = None
    expires_at: int | None = None
    formats: list[Json] | None = None
    """Each part of the message that has a format is given as its start, its end and the format."""


@_event
class StepHeld(WorkEvent):
    """The step has done nothing, and begins once its gate's answer allows that."""

    gate_id: str
    args: JsonObject
    """What it is to be called with."""
    message: str | None = None
    expires_at: int | None = None
    formats: list[Json] | None = None


@_event
class GateAnswered(WorkEvent):
    gate_id: str
    choice: str
    note: str | None = None
    actor: Actor | None = None
    """None when the gate expired and took its default."""
    data: JsonObject | None = None
    """What was filled into the choice's form."""

    @property
    def said(self) -> JsonObject:
        """Give the fields that are added to the step's output."""
        said = {"choice": self.choice, "note": self.note or None, "data": self.data}
        return {key: value for key, value in said.items() if value is not None}


@_event
class CallHeld(WorkEvent):
    """A model's call waits for a person. The claim ends, and the conversation is kept."""

    gate_id: str
    call_id: str
    tool: str
    args: JsonObject
    is_repeat: bool = False
    """A call like it was sent before, and may have taken effect."""


@_event
class CallAnswered(WorkEvent):
    gate_id: str
    choice: str
    actor: Actor
    note: str | None = None


@_event
class RequestQueued(WorkEvent):
    """A model request waits for a batch, or for the money that one holds. The claim ends."""


@_event
class AttemptFailed(WorkEvent):
    """The claim ends, and the work may be taken again from `retry_at`."""

    error: JsonObject
    actor: Actor
    retry_at: int
    may_need_undo: bool = False


@_event
class StepFailed(WorkEvent):
    error: JsonObject
    actor: Actor | None = None
    may_have_acted: bool = False
    """Running it again could repeat an effect."""
    settled_by_operator: bool = False


@_event
class StepSkipped(WorkEvent):
    kind: str
    reason: str
    aborts: bool = False
    """This step aborts the run."""
    details: JsonObject | None = None
    actor: Actor | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Note(WorkEvent):
    """What happened inside claimed work. It decides nothing about the run."""


@_event
class Prompted(Note):
    """A conversation with a model began."""

    system: str
    prompt: str
    warnings: list[JsonObject] | None = None
    withheld: bool = False
    """Its text is kept off the record, so it cannot be resumed."""
    is_brief: bool = False
    """`system` leaves out how to answer or decline, which each request adds for its provider."""
    attachments: list[JsonObject] | None = None
    """Each file's `name`, `type`, `bytes` and `sha256`."""
    model_settings: str | None = None
    """A digest of the model's address and settings, unless all are the usual ones."""


@_event
class Reused(Note):
    """The result that follows is that of another run. Nothing was paid or done for it."""

    run_id: str
    source: str
    """This names the work in that run."""
    is_effect: bool = False
    model: str | None = None
    attachments: list[JsonObject] | None = None
    used_tools: bool = False


@_event
class Requested(Note):
    """The most that a request can use. Recorded before it is sent, so no crash hides its cost."""

    input_tokens: int
    output_tokens: int
    usd: float | None = None


@_event
class ModelReplied(Note):
    provider: str
    model: str
    stop: str
    duration_ms: int
    requested_model: str = ""
    """It is given only if it differs from the model that replied."""
    usage: JsonObject | None = None
    long_cache: bool = False
    pricing: JsonObject | None = None
    """What else decides the price: `server` or `gateway`, `service_tier`, a stated `price`."""
    structured_output: JsonObject | None = None
    text: str = ""
    tool_calls: list[JsonObject] | None = None
    native: Json = None
    """The turn in its provider's own form. Absent if it could not be recorded exactly."""
    redacted: bool = False


@_event
class RequestFailed(Note):
    error: JsonObject
    duration_ms: int
    provider: str = ""
    model: str = ""
    pricing: JsonObject | None = None


@_event
class ModelTold(Note):
    """Realm's own words to the model, as the result of a call or else as a message."""

    why: Literal["refused", "no_answer", "not_run", "limit"]
    text: str
    call_id: str | None = None


@_event
class ToolCalled(Note):
    """Recorded before the call is made, so that a crash cannot hide it."""

    call_id: str
    tool: str
    args: Json
    harmless: bool = False
    """The tool is marked read-only, or Realm refuses the call."""
    refused: bool = False


@_event
class CallWithdrawn(Note):
    """The server failed, and the call had no effect. It may be made again."""

    call_id: str
    error: JsonObject
    sent: bool = False
    """A read-only call may have reached its tool."""


@_event
class ToolReturned(Note):
    call_id: str
    duration_ms: int
    text: str
    """This is what the model was shown."""
    result: Json = None
    error: str | None = None
    cut_chars: int = 0
    images: list[JsonObject] | None = None
    """Those that the model was shown: `name`, `media_type` and `data`."""


@_event
class Cleared(Note):
    """The model is no longer sent its earlier thinking, nor these calls' results."""

    call_ids: list[str] | None = None
    """With None, it is sent no tool's images from now on."""
    images_of: list[str] | None = None
    """These calls' results lose only their images."""


Move: TypeAlias = (
    StepReady | StepExpanded | StepBlocked | StepClaimed | ClaimReleased | Interrupted | StartedOver
    | AnswerRefused | TraceAppended | StepCompleted | GateOpened | GateAnswered | AttemptFailed
    | StepFailed | StepSkipped | WaitBegan | CallHeld | CallAnswered | StepHeld | KeysTaken
    | RequestQueued
)  # fmt: skip
"""The events that move work. The fold has a case for each."""

AnyEvent: TypeAlias = (
    RunStarted | RunEnded | RunResumed | RunRevised | Warned | DriveStarted | Inherited
    | RedoDecided | RunTimedOut | Pinned | BatchOpened | BatchChanged | QueueReleased
    | CallReported | RunDismissed | Move | Note
)  # fmt: skip
