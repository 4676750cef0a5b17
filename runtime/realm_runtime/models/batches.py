"""A provider's batch API, which answers many requests within a day at half the price."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from typing import TypeVar

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject, parse_json
from realm_runtime.codes import Code
from realm_runtime.models.conversation import Meter, ModelRequest, ModelTurn, ProviderError
from realm_runtime.models.endpoint import UNREADABLE, Endpoint, ReportedError
from realm_runtime.models.failures import Failure
from realm_runtime.system.deadlines import deadline

Result = TypeVar("Result")

CANCELLED = "batch_cancelled"
CLOCK_SKEW_SECONDS = 3600
"""A batch is looked for among those that the provider dates up to this much earlier."""
_CALL_SECONDS = 600
_SURE_REFUSALS = (503, 529)


class NotTaken(Exception):
    """The provider found the whole batch unfit, and answered none of it. The text says why."""


class WasCancelled(Exception):
    """The batch has ended because it was cancelled."""


class Undecided(Exception):
    """The batch with this id may be the one. It is at work, and only its results will tell."""


class BatchApi(ABC):
    """Each method that talks to the provider is to be awaited through `call`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    @abstractmethod
    async def stage(self, tag: str, requests: Mapping[str, ModelRequest]) -> Json:
        """Do what costs nothing and may be repeated. The keys name the requests' results."""

    @abstractmethod
    async def submit(self, tag: str, staged: Json) -> str:
        """Return the provider's id for the batch."""

    @abstractmethod
    async def find(self, tag: str, count: int, since: float) -> str | None:
        """Return the id of a batch whose submission got no reply. Raises Undecided."""

    @abstractmethod
    async def has_ended(self, id: str) -> bool:
        """Raises NotTaken or WasCancelled."""

    @abstractmethod
    async def results(self, id: str) -> dict[str, Json]: ...

    @abstractmethod
    async def cancel(self, id: str) -> None: ...

    @abstractmethod
    def _turn(self, request: ModelRequest, result: Json) -> ModelTurn:
        """Raises ReportedError."""

    async def call(self, asking: Awaitable[Result], meter: Meter | None = None) -> Result:
        """Raises ProviderError. The `meter` then says whether the call may have been taken."""
        import httpx2

        meter, who = meter or Meter(), self._endpoint.who
        try:
            async with deadline(_CALL_SECONDS):
                with self._endpoint.sending(meter):
                    return await asking
        except ProviderError as error:
            # A gateway's error says nothing of what the service behind it did.
            meter.may_be_billed |= error.status == 408 or (
                error.status >= 500 and error.status not in _SURE_REFUSALS
            )
            raise
        except (TimeoutError, httpx2.HTTPError) as error:
            raise Failure.BROKE_OFF.error(who, str(error) or "no whole reply came") from None
        except UNREADABLE:
            raise Failure.BAD_REPLY.error(who, "it is not a batch") from None

    def read(self, request: ModelRequest, result: Json, *, was_cancelled: bool) -> ModelTurn:
        """Raises ProviderError for a request that has no reply, which costs nothing."""
        if result is None and was_cancelled:
            raise self._unanswered(is_cancelled=True)
        try:
            return replace(self._turn(request, result), service_tier="batch")
        except ReportedError as reported:
            raise self._endpoint.reported(reported.error, request, is_streamed=False) from None
        except UNREADABLE:
            raise Failure.BAD_REPLY.error(self._endpoint.who, "its batch has no result") from None

    def _unanswered(self, *, is_cancelled: bool) -> ProviderError:
        how, kind = ("was cancelled", CANCELLED) if is_cancelled else ("expired", "batch_expired")
        message = f"The batch at {self._endpoint.who} {how} before it got to this request."
        return ProviderError(Diagnostic(Code.MODEL_REQUEST_FAILED, message, details={"kind": kind}))


def by_custom_id(lines: bytes) -> dict[str, Json]:
    results: list[JsonObject] = [parse_json(line.decode()) for line in lines.splitlines() if line]
    return {result["custom_id"]: result for result in results}


def checked_id(given: object) -> str:
    """The SDKs do not validate a reply."""
    if not (isinstance(given, str) and given.isascii() and given.isprintable() and given):
        raise TypeError("the reply has no id")
    return given
