"""One request through a provider's SDK, and what it means when that goes wrong."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from realm_grammar.limits import MAX_REPLY_BYTES, MIB
from realm_grammar.values import Json, JsonObject, compact, parse_json
from realm_runtime.models.conversation import Meter, ModelRequest, ModelTurn, ProviderError
from realm_runtime.models.failures import Failure, about, subject_of
from realm_runtime.models.streams import DONE, LAST_EVENTS, Unfinished
from realm_runtime.network.outbound import certificate_fault

CONNECT_SECONDS = 30
_CLOSING_SECONDS = 0.25
_SHORTEST_SECRET = 8  # Local servers are given keys such as "x", which any message may hold.
_OF_CREDENTIALS = re.compile("authorization|token|api-key", re.IGNORECASE)
_LACKS = re.compile("support|requires")
_STATUSES = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "throttlingException"), 429),
    **dict.fromkeys(("server_error", "api_error", "internalServerException"), 500),
    **dict.fromkeys(("overloaded_error", "serviceUnavailableException"), 503),
    **dict.fromkeys(("timeout_error", "modelTimeoutException"), 408),
}
_LASTING = re.compile(r"invalid|validationException|image_|_image|unsupported_|_mismatch|_policy")
_OF_A_TEMPLATE = re.compile(r"\broles?\b|jinja|template", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)
_CERTIFICATE_HINT = (
    "Check the base URL. To trust a private authority, name its PEM file in SSL_CERT_FILE."
)


class ReportedError(Exception):
    """A reply with status 200 holds an error in place of a turn."""

    def __init__(self, error: Json) -> None:
        self.error = error


class _Received:
    """A stream's events, or the body of a server that does not stream."""

    def __init__(self, meter: Meter) -> None:
        self.has_begun = self._is_done = False
        self.whole: str | None = None
        self.is_over = False
        self.ending = Failure.BROKE_OFF, "the stream ended early"
        self._meter, self._texts = meter, meter.events

    async def read(self, response: Any, stall_seconds: float | None) -> None:
        import httpx2

        self.has_begun = True
        if "text/event-stream" not in response.headers.get("content-type", "").lower():
            await response.aread()
            self.whole = response.text
            return
        now, size = asyncio.get_running_loop().time, 0

        async def chunks() -> AsyncGenerator[bytes]:
            """Any byte shows that the server is at work, also that of a comment."""
            nonlocal size
            async for chunk in response.aiter_bytes():
                if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                    self.ending = Failure.REJECTED, f"its reply passed {MAX_REPLY_BYTES // MIB} MiB"
                    return
                if not self.is_over:
                    pause.reschedule(stall_seconds and now() + stall_seconds)
                yield chunk

        kind = {"content-type": "text/event-stream"}
        async with asyncio.timeout(None) as pause, aclosing(chunks()) as content:
            watched = httpx2.Response(200, headers=kind, content=content, request=response.request)
            async for event in httpx2.EventSource(watched, MAX_REPLY_BYTES):
                if self.is_over:
                    continue
                self._is_done = event.data == "[DONE]"
                if not self._is_done:
                    if not self._texts:
                        self._meter.on_reply()
                    self._texts += [event.data] if event.data else []
                self.is_over = self._is_done or event.event in LAST_EVENTS
                if self.is_over:
                    # A connection serves the next request only if its body was read to the end.
                    pause.reschedule(now() + _CLOSING_SECONDS)

    def events(self) -> list[JsonObject]:
        events = [parse_json(text) for text in self._texts[:-1]]
        with suppress(ValueError, IndexError):  # The last may be torn.
            events.append(parse_json(self._texts[-1]))
            events += [DONE] if self._is_done else []
        return events


@dataclass(frozen=True, slots=True)
class Endpoint:
    sdk: ModuleType
    """`anthropic` or `openai`, whose exceptions have the same names."""
    who: str
    key: str = field(repr=False)
    credentials_hint: str | None = None
    """For a cloud, this says how to get its credentials."""

    @contextmanager
    def finding_credentials(self) -> Iterator[None]:
        """The clouds' libraries raise errors of their own, of many classes."""
        try:
            yield
        except (ProviderError, self.sdk.APIError):
            raise
        except Exception as error:
            if not self.credentials_hint:
                raise
            raise self._error(Failure.NO_CREDENTIALS, str(error)) from None

    @contextmanager
    def sending(self, meter: Meter, request: ModelRequest | None = None) -> Iterator[None]:
        """Turn the SDK's errors into ours, and note whether the server may have taken the call."""
        import httpx2

        meter.may_be_billed = True
        try:
            with self.finding_credentials():
                yield
        except ProviderError:
            meter.may_be_billed = False
            raise
        except self.sdk.APIStatusError as error:
            meter.may_be_billed = False
            raise self._refusal(error, request) from None
        except self.sdk.APIConnectionError as error:
            unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
            meter.may_be_billed = not isinstance(error.__cause__, unsent)
            raise self._unreached(error) from None

    async def exchange(
        self,
        sending: AbstractAsyncContextManager[Any],
        request: ModelRequest,
        assemble: Callable[[Sequence[JsonObject]], JsonObject],
        read: Callable[[Json], ModelTurn],
        downgrade: Callable[[int, str], str | None],
    ) -> ModelTurn:
        """`downgrade` says why a status and text call for a request that is not strict.

        The reply's own text is read, as the SDKs' parsed forms are neither validated nor exact.
        """
        meter = request.meter
        meter.events = []
        received = _Received(meter)
        try:
            with self.sending(meter, request):
                try:
                    async with sending as response:
                        await received.read(response.http_response, request.stall_seconds)
                except TimeoutError:
                    pause = f"nothing came for {request.stall_seconds or 0:g} seconds"
                    if not received.is_over:
                        received.ending = Failure.STALLED, pause
                except Exception as error:  # Each transport has its own for a stream that tears.
                    if not received.has_begun:
                        raise
                    received.ending = Failure.BROKE_OFF, str(error) or type(error).__name__
        except ProviderError as refusal:
            details = refusal.diagnostic.details
            is_schemas = details["kind"] in ("rejected", "overloaded")
            if request.strict and is_schemas and details.get("about") in (None, "tools"):
                refusal.downgrade = downgrade(refusal.status, refusal.words)
            raise
        try:
            whole = received.whole
            return read(assemble(received.events()) if whole is None else parse_json(whole))
        except Unfinished:
            raise self._error(*received.ending) from None
        except ReportedError as reported:
            meter.may_be_billed = len(meter.events) > 1
            raise self.reported(reported.error, request, is_streamed=whole is None) from None
        except UNREADABLE:
            meter.may_be_billed = whole is None
            text = "an event that cannot be read" if whole is None else whole.strip()
            raise self._error(Failure.BAD_REPLY, text or "an empty body") from None

    def reported(self, error: Json, request: ModelRequest, *, is_streamed: bool) -> ProviderError:
        """An error in a stream that names no lasting cause is taken for a lost connection."""
        failure = Failure.of_reply(_status_of(error), text := compact(error))
        is_stated = isinstance(error, dict) and isinstance(error.get("code"), int)
        if failure is Failure.REJECTED and is_streamed and not (is_stated or _LASTING.search(text)):
            failure = Failure.BROKE_OFF
        refusal = self._error(failure, _message_of(error))
        subject = failure is Failure.REJECTED and subject_of(text, request)
        refusal = about(refusal, subject) if subject else refusal
        if failure is Failure.REJECTED:
            refusal.objection = _message_of(error)
        return refusal

    def _unreached(self, error: Any) -> ProviderError:
        host = error.request.url.host
        if fault := certificate_fault(error):
            detail = f"{host}, its certificate was refused ({fault})"
            refused = self._error(Failure.CONNECTION_ERROR, detail).diagnostic
            return ProviderError(replace(refused, hint=_CERTIFICATE_HINT), retryable=True)
        timed_out = isinstance(error, self.sdk.APITimeoutError)
        failure = Failure.CONNECTION_TIMEOUT if timed_out else Failure.CONNECTION_ERROR
        return self._error(failure, f"{host}, {str(error.__cause__ or '') or error.message}")

    def _refusal(self, error: Any, request: ModelRequest | None) -> ProviderError:
        status, words, headers = error.status_code, _message_of(error.body), error.response.headers
        # A cloud's library finds tokens that Realm never sees, and a refusal may echo them.
        for name, value in error.request.headers.items():
            if _OF_CREDENTIALS.search(name) and len(value) >= _SHORTEST_SECRET:
                words = words.replace(value.removeprefix("Bearer "), "[REDACTED]")
        failure = Failure.of_reply(status, body := str(error.body))
        subject = request and subject_of(body, request)
        # llama.cpp refuses what its model cannot take with a 500, and OpenRouter with a 404.
        if subject in ("media", "tools") and status in (404, 500) and _LACKS.search(words):
            failure = Failure.REJECTED
        refusal = self._error(failure, f"HTTP {status}, {words}", _wait(headers, body))
        if failure is Failure.REJECTED:
            refusal = about(refusal, subject) if subject else refusal
        elif headers.get("x-should-retry") == "false":
            details = {"kind": refusal.diagnostic.details["kind"]}
            refusal = ProviderError(replace(refusal.diagnostic, details=details))
        # A chat template that refuses an order of roles raises an error, which comes as a 500.
        if failure is Failure.REJECTED or (status == 500 and _OF_A_TEMPLATE.search(words)):
            refusal.objection = f"{words} {_paths_in(error.body)}"
        refusal.status, refusal.words = status, words
        return refusal

    def _error(self, failure: Failure, detail: str, wait: str | None = None) -> ProviderError:
        if len(self.key) >= _SHORTEST_SECRET:  # A gateway may echo the key.
            detail = detail.replace(self.key, "[REDACTED]")
        error = failure.error(self.who, detail, wait)
        if self.credentials_hint and failure in (Failure.AUTHENTICATION, Failure.NO_CREDENTIALS):
            return ProviderError(replace(error.diagnostic, hint=self.credentials_hint))
        return error


def _message_of(body: Json) -> str:
    match body:
        case [dict(first), *_]:  # Gemini sends a list.
            return _message_of(first)
        case {"error": dict(inner) | str(inner)}:
            return _message_of(inner)
        case {"message": str(message)} | {"detail": str(message)}:
            return message
    return str(body or "no reason given")


def _paths_in(body: Json) -> str:
    """Anthropic names the blocks that it refuses."""
    match body:
        case {"error": {"details": {"paths": list(paths)}}}:
            return " ".join(map(str, paths))
    return ""


def _status_of(error: Json) -> int:
    match error:
        case {"code": int(status)}:
            return status
        case {"code": str(kind)} if kind in _STATUSES:
            return _STATUSES[kind]
        case {"type": str(kind)} if kind in _STATUSES:
            return _STATUSES[kind]
    return 400


def _wait(headers: Any, body: str) -> str | None:
    with suppress(ValueError):
        return str(float(headers.get("retry-after-ms", "")) / 1000)
    in_body = _RETRY_DELAY.search(body)
    return str(headers.get("retry-after", "")) or (in_body[1] if in_body else None)
