"""What a connection needs of the way to a server."""

import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from mcp.client._transport import TransportStreams as Streams

from realm_grammar.limits import MIB
from realm_runtime.codes import Code

__all__ = ["MAX_MESSAGE_BYTES", "SESSION_LOST", "Failure", "StartError", "Streams", "Transport"]

MAX_MESSAGE_BYTES = 128 * MIB
SESSION_LOST = re.compile(
    r"\bsession.?(id)?\b.{0,30}(not found|expired|invalid|unknown|terminated|required|missing)"
    r"|\b(no|invalid|unknown|missing|expired)\b.{0,25}\bsession.?(id)?\b|not initialized",
    re.IGNORECASE,
)


class StartError(Exception):
    """The server could not be made ready. The text completes "MCP server 'id' ..."."""


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a request has no reply."""

    text: str
    """It completes "MCP server 'id' ..."."""
    passing: bool = False
    sent: bool = False
    """The server may have acted on the request."""
    gone: bool = False
    """The connection is of no further use."""
    retry_after: float | None = None
    hint: str | None = None
    code: Code = Code.MCP_CONNECTION_FAILED
    in_session: bool = False
    """The server refused a request of a session, and may no longer know that session."""
    blames_session: bool = False
    """Its words say so."""


class Transport(Protocol):
    hint: str
    """What to check when the server fails."""

    @property
    def written(self) -> int: ...

    """How far the stream to the server has come, if there is one stream."""

    @property
    def broken(self) -> bool:
        """Whether it is known, with no request, that the server has gone."""

    def streams(self) -> AbstractAsyncContextManager[Streams]: ...

    def failure(self, cause: BaseException | None, written: int) -> Failure:
        """`written` is as it was before the request."""
