"""What passes between the loop and a model, in no provider's format."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, TypeAlias

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json
from realm_runtime.tools.spec import ToolSpec

ANSWER_TOOL = "__realm_submit__"
DECLINE_TOOL = "__realm_decline__"
PDF = "application/pdf"

Carrier: TypeAlias = Literal["tool", "format", "prompt"]
"""What shows a model the answer's schema: ANSWER_TOOL, an enforced format, or the system text."""

Stop: TypeAlias = Literal[
    "done", "paused", "cut_off", "context_full", "refused", "discarded", "broke_off"
]
"""Why a reply ended. Only `done` and `paused` replies are whole."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Json
    """An object, unless the model sent something else: then the text that it sent."""


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int
    """All of the input, cached tokens included."""
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


@dataclass(frozen=True, slots=True)
class Media:
    """An image or a PDF."""

    name: str
    media_type: str
    data: str = field(repr=False)
    """This is in base64."""


@dataclass(frozen=True, slots=True)
class UserTurn:
    text: str
    media: tuple[Media, ...] = ()
    is_shared: bool = False
    """Other elements begin with this too. The next turn, if it is the user's, continues it."""


@dataclass(frozen=True, slots=True)
class ModelTurn:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    """A call of ANSWER_TOOL has the answer as its arguments."""
    stop: Stop = "done"
    usage: Usage | None = None
    model: str = ""
    native: Json = None
    """The turn as its provider sent it, thinking included, to be sent back unchanged. Without
    it, a provider rebuilds the turn from `text` and `tool_calls`."""
    detail: str = ""
    """The provider's own word on why the reply is not whole."""
    service_tier: str = ""
    keep_thinking: bool = True
    """False once a result before it has been cleared, as thinking may be bound to that."""
    region: str = ""
    """The provider kept the request within this region."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    images: tuple[Media, ...] = ()


@dataclass(frozen=True, slots=True)
class ToolTurn:
    """One result for every call of the model turn before it."""

    results: tuple[ToolResult, ...]


Turn: TypeAlias = UserTurn | ModelTurn | ToolTurn


@dataclass(slots=True)
class Meter:
    """How far a request got, by which one that fails is counted."""

    may_be_billed: bool = False
    """It was sent, and not refused."""
    events: list[str] = field(default_factory=list)
    usage: Usage | None = None
    """This is as much as the provider had reported."""
    on_reply: Callable[[], object] = bool
    """It is called at the reply's first event, from when on the prompt is in the cache."""


@dataclass(frozen=True, slots=True)
class Caching:
    """The parts of a request that are worth caching. Writing to a cache costs extra."""

    start: bool = False
    """The tools, the system text and any shared turn."""
    history: bool = False
    """All that the request before this one sent."""
    end: bool = False
    """The whole request, as another will follow."""
    is_long: bool = False


@dataclass(frozen=True, slots=True)
class ModelRequest:
    step: str
    system: str
    turns: tuple[Turn, ...]
    tools: tuple[ToolSpec, ...] = ()
    answer_schema: Json = None
    """A provider may offer ANSWER_TOOL with this schema. It never forces a tool."""
    wants_text: bool = field(default=False, kw_only=True)
    """The answer is plain text, and there is no `answer_schema`."""
    keep_thinking: bool = True
    """False once the tool list has changed, as earlier thinking is bound to the old list."""
    strict: bool = False
    """Have the provider enforce `answer_schema` or, if there are `tools`, their arguments."""
    may_decline: bool = False
    """DECLINE_TOOL is offered beside `tools`. It takes a `reason`."""
    temperature: float | None = None
    effort: str | None = None
    max_output_tokens: int | None = None
    stall_seconds: float | None = None
    """The longest pause in a streamed reply."""
    caching: Caching = Caching()
    is_lean: bool = False
    """Neither ANSWER_TOOL nor DECLINE_TOOL is offered, as tools can double a short request."""
    meter: Meter = field(default_factory=Meter, compare=False, repr=False)


class ProviderError(RealmError):
    """A request got no usable reply."""

    def __init__(
        self,
        diagnostic: Diagnostic,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        downgrade: str | None = None,
    ) -> None:
        """`downgrade` is set if the same request may pass without `strict`, and says why."""
        if retryable:  # A dispatcher looks in the details.
            passing = {"passing": True} | ({"retry_after": retry_after} if retry_after else {})
            diagnostic = replace(diagnostic, details={**diagnostic.details, **passing})
        super().__init__(diagnostic)
        self.retryable = retryable
        self.retry_after = retry_after
        self.downgrade = downgrade
        self.status, self.words = 0, ""
        """These are the HTTP status and the server's message, if there was a reply."""
        self.objection = ""
        """The server's own words, if it refused the request before it began a reply."""
        self.refused_calls: list[str] = []
        """The server objects to the results of these calls."""


class Provider(Protocol):
    """Translates one request and its reply. Deadlines, retries and limits belong to the loop."""

    def media_obstacle(self, media: Media) -> str | None:
        """Why it cannot be sent, if it cannot."""

    def can_decline(self, request: ModelRequest) -> bool: ...

    def carrier(self, request: ModelRequest) -> Carrier: ...

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        """Why this request cannot be sent with `strict`, if it cannot."""

    async def complete(self, request: ModelRequest) -> ModelTurn:
        """Raises ProviderError."""

    async def aclose(self) -> None: ...
