"""A step's conversation as a fold of its notes, so that going on after a stop is natural."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter.events import (
    CallWithdrawn,
    Cleared,
    ModelReplied,
    ModelTold,
    Note,
    Prompted,
    RequestFailed,
    ToolCalled,
    ToolReturned,
)
from realm_runtime.models import ModelChoice
from realm_runtime.models.batches import CANCELLED
from realm_runtime.models.conversation import (
    Media,
    ModelTurn,
    ToolCall,
    ToolResult,
    ToolTurn,
    Turn,
    UserTurn,
)
from realm_runtime.redaction import Redactor
from realm_runtime.workers.agent import wording

WHOLE_STOPS = ("done", "paused")
_CHARS_LIKE_AN_IMAGE = 5000


class Transcript:
    def __init__(self) -> None:
        self._authors: dict[int, tuple[str, str]] = {}
        """The provider and model of each model turn, by its place."""
        self.system = ""
        self.is_brief = False
        self.attachments: list[JsonObject] = []
        self.turns: list[Turn] = []
        self.unanswered: dict[str, ToolCall] = {}
        """The calls of the last model turn that have no result yet."""
        self.started: set[str] = set()
        """Those of them that were sent to a tool server."""
        self.calls_altered = False
        """A secret was hidden in that turn, so its calls cannot be made from the record."""
        self.unjudged: ModelTurn | None = None
        """The last turn, if it is whole and nothing has been made of it."""
        self.tools_called: list[str] = []
        self._tool_of: dict[str, str] = {}
        self.refusals = 0
        self.reminders = 0
        """The replies in a row that were neither an answer nor a call."""
        self.closing = False
        """The model was told that it has used up its tool calls."""
        self.requests = 0
        self.is_retry = False
        """The next request makes up for one that failed, or for a reply that was sent back."""
        self.cut_at = 0
        """The last reply was cut off after this many tokens."""
        self.shows_images = True
        self.counted: tuple[int, int] | None = None
        """The tokens and the `size` of the last request, if it is still how this one begins."""
        self._counted_by: tuple[str, str] | None = None

    @property
    def results(self) -> list[ToolResult]:
        return [r for turn in self.turns if isinstance(turn, ToolTurn) for r in turn.results]

    @property
    def size(self) -> int:
        """The size is in characters."""
        return len(self.system) + sum(map(size_of, self.turns))

    def count_by(self, reply: ModelReplied) -> int | None:
        """The tokens of the last request, if this reply's model counted them. Tokenizers differ."""
        is_comparable = self._counted_by == (reply.provider, reply.model)
        return self.counted[0] if self.counted and is_comparable else None

    def turns_for(self, model: ModelChoice) -> list[Turn]:
        """Only its own author can read a turn's native form."""
        own = model.provider, model.model
        return [
            replace(turn, native=None)
            if isinstance(turn, ModelTurn) and self._authors[at] != own
            else turn
            for at, turn in enumerate(self.turns)
        ]

    def add(self, note: Note) -> None:
        self.unjudged = None
        self._count_request(note)
        match note:
            case Prompted():
                self.system, self.turns = note.system, [UserTurn(note.prompt)]
                self.is_brief, self.attachments = note.is_brief, note.attachments or []
            case ModelReplied() if note.stop in WHOLE_STOPS:
                calls = tuple(ToolCall(**call) for call in note.tool_calls or ())
                self.counted = (note.usage["input_tokens"], self.size) if note.usage else None
                self._counted_by = note.provider, note.model
                self._authors[len(self.turns)] = note.provider, note.requested_model or note.model
                self.turns.append(turn := ModelTurn(note.text, calls, native=note.native))
                self.unjudged = turn if note.stop == "done" else None
                self.unanswered, self.started = {call.id: call for call in calls}, set()
                self.calls_altered = note.redacted
            case ToolCalled():
                self.reminders = 0
                self.tools_called.append(note.tool)
                self._tool_of[note.call_id] = note.tool
                self.started.add(note.call_id)
            case CallWithdrawn():
                self.tools_called.remove(self._tool_of[note.call_id])
                self.started.discard(note.call_id)
            case ToolReturned():
                images = tuple(Media(**image) for image in note.images or ())
                self._add_result(
                    ToolResult(note.call_id, note.text, note.error is not None, images)
                )
                self._put_in_order()
            case Cleared():
                self._clear(note.call_ids, note.images_of or ())
            case ModelTold():
                self.refusals += note.why == "refused"
                self.reminders += note.why == "no_answer"
                if note.why == "refused":
                    self.reminders = 0
                self.closing = self.closing or note.why == "limit"
                if note.call_id is None:
                    self.turns.append(UserTurn(note.text))
                else:
                    self._add_result(ToolResult(note.call_id, note.text, is_error=True))

    def _count_request(self, note: Note) -> None:
        self.requests += isinstance(note, ModelReplied | RequestFailed)
        match note:
            case ModelReplied():
                self.is_retry &= note.stop not in WHOLE_STOPS
                written = (note.usage or {}).get("output_tokens", 0)
                self.cut_at = written if note.stop == "cut_off" else 0
            case RequestFailed():
                self.is_retry = note.error.get("details", {}).get("kind") != CANCELLED
            case ModelTold(why="refused" | "no_answer"):
                self.is_retry = True

    def _add_result(self, result: ToolResult) -> None:
        self.unanswered.pop(result.call_id, None)
        if isinstance(last := self.turns[-1], ToolTurn):
            self.turns[-1] = ToolTurn((*last.results, result))
        else:
            self.turns.append(ToolTurn((result,)))

    def _put_in_order(self) -> None:
        """Calls that run side by side end in any order."""
        asked, answered = self.turns[-2:]
        if isinstance(asked, ModelTurn) and isinstance(answered, ToolTurn):
            places = {call.id: at for at, call in enumerate(asked.tool_calls)}
            results = sorted(answered.results, key=lambda result: places.get(result.call_id, 0))
            self.turns[-1] = ToolTurn(tuple(results))

    def _clear(self, call_ids: list[str] | None, images_of: Collection[str]) -> None:
        self.counted = None
        self.shows_images &= call_ids is not None
        # A provider module may use an id again, and the oldest results go first.
        left = Counter(call_ids)

        def cleared(result: ToolResult) -> ToolResult:
            if result.images and (call_ids is None or result.call_id in images_of):
                return replace(result, text=f"{result.text}\n{wording.IMAGES_CLEARED}", images=())
            if left[result.call_id] and can_be_cleared(result):
                left[result.call_id] -= 1
                return replace(result, text=wording.RESULT_CLEARED, images=())
            return result

        for at, turn in enumerate(self.turns):
            if isinstance(turn, ToolTurn):
                self.turns[at] = ToolTurn(tuple(map(cleared, turn.results)))
            elif isinstance(turn, ModelTurn):
                self.turns[at] = replace(turn, keep_thinking=False)


def can_be_cleared(result: ToolResult) -> bool:
    """An error says that a call was not made, or may not have been, and that must stay."""
    return not result.is_error and size_of(result) > len(wording.RESULT_CLEARED)


def size_of(part: Turn | ToolResult) -> int:
    match part:
        case ToolTurn():
            return sum(map(size_of, part.results))
        case ToolResult():
            return len(part.text) + _CHARS_LIKE_AN_IMAGE * len(part.images)
        case ModelTurn():
            return len(part.text) + sum(len(str(call.arguments)) for call in part.tool_calls)
    return len(part.text)


def without_text(reply: ModelReplied) -> ModelReplied:
    return replace(reply, text="", tool_calls=None, native=None)


def for_the_record(note: Note, redactor: Redactor, with_text: bool) -> Note:
    """The model's own words are kept as they are in memory, and redacted in the store."""
    if isinstance(note, Prompted) and not with_text:
        return replace(note, system="", prompt="", withheld=True)
    if isinstance(note, ModelReplied) and not with_text:
        return without_text(note)
    if isinstance(note, ModelTold) and note.why == "no_answer":  # It may quote the reply.
        return replace(note, text=redactor.text(note.text) if with_text else "")
    if not isinstance(note, ModelReplied):
        return note
    said: Json = [note.text, note.tool_calls, note.native]
    text, tool_calls, native = hidden = redactor.value(said)
    if hidden == said:
        return note
    # Other formats sign what they send, but a chat message's thinking must go back even so.
    native = native if isinstance(native, dict) else None
    return replace(note, text=text, tool_calls=tool_calls, native=native, redacted=True)
