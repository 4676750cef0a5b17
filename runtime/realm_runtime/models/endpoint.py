"""One request through a provider's SDK, and what it means when that goes wrong."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

from realm_grammar.values import Json, compact, parse_json
from realm_runtime.models.conversation import ModelTurn, ProviderError
from realm_runtime.models.failures import Failure
from realm_runtime.network.outbound import certificate_fault

CONNECT_SECONDS = 30
_SHORTEST_SECRET = 8  # Local servers are given keys such as "x", which any message may hold.
_CERTIFICATE_HINT = (
    "Check the base URL. To trust a private authority, name its PEM file in SSL_CERT_FILE."
)


class ReportedError(Exception):
    """A reply with status 200 holds an error in place of a turn."""

    def __init__(self, error: Json) -> None:
        self.error = error


@dataclass(frozen=True, slots=True)
class Endpoint:
    sdk: ModuleType
    """`anthropic` or `openai`, whose exceptions have the same names."""
    who: str
    key: str = field(repr=False)

    async def exchange(
        self,
        sending: Awaitable[Any],
        read: Callable[[Json], ModelTurn],
        downgrade: Callable[[int, str], str | None] | None,
    ) -> ModelTurn:
        """`downgrade` is given for a strict request: it says why a status and text call for one.

        The reply's own text is read, as the SDKs' parsed forms are neither validated nor exact.
        """
        try:
            text = str((await sending).http_response.text)
        except self.sdk.APIStatusError as error:
            raise self._refusal(error, downgrade) from None
        except self.sdk.APIConnectionError as error:
            raise self._unreached(error) from None
        try:
            return read(parse_json(text))
        except ReportedError as reported:
            failure = Failure.of_reply(_status_of(reported.error), compact(reported.error))
            raise self._error(failure, _message_of(reported.error)) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._error(Failure.BAD_REPLY, text.strip() or "an empty body") from None

    def _unreached(self, error: Any) -> ProviderError:
        host = error.request.url.host
        if fault := certificate_fault(error):
            detail = f"{host}, its certificate was refused ({fault})"
            refused = self._error(Failure.CONNECTION_ERROR, detail).diagnostic
            return ProviderError(replace(refused, hint=_CERTIFICATE_HINT), retryable=True)
        timed_out = isinstance(error, self.sdk.APITimeoutError)
        failure = Failure.CONNECTION_TIMEOUT if timed_out else Failure.CONNECTION_ERROR
        return self._error(failure, f"{host}, {str(error.__cause__ or '') or error.message}")

    def _refusal(
        self, error: Any, downgrade: Callable[[int, str], str | None] | None
    ) -> ProviderError:
        status, words = error.status_code, _message_of(error.body)
        failure = Failure.of_reply(status, str(error.body))
        refusal = self._error(failure, f"HTTP {status}, {words}", _wait(error.response.headers))
        if downgrade and failure in (Failure.REJECTED, Failure.OVERLOADED):
            refusal.downgrade = downgrade(status, words)
        return refusal

    def _error(self, failure: Failure, detail: str, wait: str | None = None) -> ProviderError:
        if len(self.key) >= _SHORTEST_SECRET:  # A gateway may echo the key.
            detail = detail.replace(self.key, "[REDACTED]")
        return failure.error(self.who, detail, wait)


def _message_of(body: Json) -> str:
    match body:
        case {"error": dict(inner) | str(inner)}:
            return _message_of(inner)
        case {"message": str(message)} | {"detail": str(message)}:
            return message
    return str(body or "no reason given")


def _status_of(error: Json) -> int:
    match error:
        case {"code": int(status)}:
            return status
        case {"code": "rate_limit_exceeded"} | {"type": "rate_limit_error"}:
            return 429
        case {"code": "server_error"} | {"type": "server_error" | "api_error" | "overloaded_error"}:
            return 500
    return 400


def _wait(headers: Any) -> str | None:
    with suppress(ValueError):
        return str(float(headers.get("retry-after-ms", "")) / 1000)
    return str(headers.get("retry-after", "")) or None
