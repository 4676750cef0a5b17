"""What a connection needs of the way to a server."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from mcp.client._transport import TransportStreams as Streams

from realm_grammar.limits import MIB

__all__ = ["MAX_MESSAGE_BYTES", "StartError", "Streams", "Transport"]

MAX_MESSAGE_BYTES = 128 * MIB


class StartError(Exception):
    """The server could not be made ready. The text completes "MCP server 'id' ..."."""


class Transport(Protocol):
    hint: str
    """What to check when the server fails."""

    def streams(self) -> AbstractAsyncContextManager[Streams]: ...

    def ending(self, cause: BaseException | None = None) -> str:
        """Why the connection closed. It completes "MCP server 'id' ..."."""
