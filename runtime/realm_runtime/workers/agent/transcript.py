"""A step's conversation as a fold of its notes, so that going on after a stop is natural."""

from dataclasses import replace

from realm_grammar.values import Json
from realm_runtime.interpreter.events import (
    CallWithdrawn,
    ModelReplied,
    ModelTold,
    Note,
    Prompted,
    ToolCalled,
    ToolReturned,
)
from realm_runtime.models import ModelChoice
from realm_runtime.models.conversation import (
    ModelTurn,
    ToolCall,
    ToolResult,
    ToolTurn,
    Turn,
    UserTurn,
)
from realm_runtime.redaction import Redactor

WHOLE_STOPS = ("done", "paused")


class Transcript:
    def __init__(self, model: ModelChoice) -> None:
        self._model = model.provider, model.model
        self.system = ""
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
        self.refusals = 0
        self.reminders = 0
        self.closing = False
        """The model was told that it has used up its tool calls."""
        self.exact = True
        """Whether this is exactly what the model was sent and said, to which thinking is bound."""

    def add(self, note: Note) -> None:
        self.unjudged = None
        match note:
            case Prompted():
                self.system, self.turns = note.system, [UserTurn(note.prompt)]
            case ModelReplied() if note.stop in WHOLE_STOPS:
                calls = tuple(ToolCall(**call) for call in note.tool_calls or ())
                is_own = (note.provider, note.requested_model or note.model) == self._model
                native = note.native if is_own else None
                self.exact = self.exact and native is not None
                self.turns.append(turn := ModelTurn(note.text, calls, native=native))
                self.unjudged = turn if note.stop == "done" else None
                self.unanswered, self.started = {call.id: call for call in calls}, set()
                self.calls_altered = note.redacted
            case ToolCalled():
                self.tools_called.append(note.tool)
                self.started.add(note.call_id)
            case CallWithdrawn():
                self.tools_called.pop()
                self.started.discard(note.call_id)
            case ToolReturned():
                self._add_result(ToolResult(note.call_id, note.text, note.error is not None))
            case ModelTold():
                self.refusals += note.why == "refused"
                self.reminders += note.why == "no_answer"
                self.closing = self.closing or note.why == "limit"
                if note.call_id is None:
                    self.turns.append(UserTurn(note.text))
                else:
                    self._add_result(ToolResult(note.call_id, note.text, is_error=True))

    def _add_result(self, result: ToolResult) -> None:
        self.unanswered.pop(result.call_id, None)
        if isinstance(last := self.turns[-1], ToolTurn):
            self.turns[-1] = ToolTurn((*last.results, result))
        else:
            self.turns.append(ToolTurn((result,)))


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
    text, tool_calls, _ = hidden = redactor.value(said)
    if hidden == said:
        return note
    return replace(note, text=text, tool_calls=tool_calls, native=None, redacted=True)
