"""One MCP client session, owned by a task of its own so that any task may use or close it."""

import asyncio
import logging

import anyio
from mcp import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp_types import PARSE_ERROR, PaginatedRequestParams, Tool

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.agent.tools.codes import ToolCode
from realm_runtime.agent.tools.faults import ServerFault
from realm_runtime.agent.tools.results import ToolOutcome, failed_outcome, outcome_of
from realm_runtime.agent.tools.transport import StartError, Streams, Transport
from realm_runtime.redaction import Redactor

START_SECONDS = 120.0
"""Long enough for a launcher to download the server first."""
LIST_SECONDS = 30.0

# Python prints unhandled log records, and the SDK's quote what a server sent, unredacted.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(self, server_id: str, transport: Transport, redactor: Redactor) -> None:
        self._id = server_id
        self._transport = transport
        self._redactor = redactor
        self._client: ClientSession | None = None
        self._tools: dict[str, Tool] = {}
        self._failure: str | None = None
        self._settled = asyncio.Event()
        self._lifetime = anyio.CancelScope()
        self.owner = asyncio.create_task(self._own())

    def close(self) -> None:
        """Ask the owner task to end the session and the server."""
        self._lifetime.cancel()

    async def tools(self) -> dict[str, Tool]:
        """Every tool of the server, once it is ready."""
        await self._ready()
        return self._tools

    async def call(self, tool: str, arguments: JsonObject, timeout: float) -> ToolOutcome:
        client = await self._ready()
        try:
            with anyio.fail_after(timeout):
                reply = await client.call_tool(tool, arguments)
        except ConnectionClosedError as error:
            raise ServerFault(self._error(self._explain(error)).diagnostic, sent=True) from None
        except (TimeoutError, RequestTimeoutError):
            problem = f"The call timed out after {timeout:g}s. It may still have taken effect."
        except MCPError as error:
            problem = _reason(error)
        except (ValueError, RuntimeError) as error:
            problem = f"The server's reply is not a usable tool result ({type(error).__name__})."
        else:
            fields = reply.model_dump(mode="json", by_alias=True, exclude_none=True)
            return outcome_of(fields, self._redactor)
        return failed_outcome(problem, self._redactor)

    async def _ready(self) -> ClientSession:
        await self._settled.wait()
        if self._client is None:
            raise self._error(self._failure or self._transport.ending())
        return self._client

    async def _own(self) -> None:
        try:
            async with self._transport.streams() as streams:
                with self._lifetime:
                    await self._serve(streams)
        except Exception as error:  # The SDK wraps whatever went wrong in exception groups.
            self._failure = self._explain(error)
        finally:
            self._client = None
            self._settled.set()

    async def _serve(self, streams: Streams) -> None:
        # A result that breaks its own schema is still shown: by then the tool has run.
        client = ClientSession(*streams, validate_tool_results=False)
        with anyio.move_on_after(START_SECONDS) as deadline:
            late = f"did not answer within {START_SECONDS:g}s of starting"
            async with client:
                await _greet(client)
                late = f"did not list its tools within {LIST_SECONDS:g}s"
                deadline.deadline = anyio.current_time() + LIST_SECONDS
                self._tools = await _list_tools(client)
                deadline.deadline = float("inf")
                self._client = client
                self._settled.set()
                await anyio.sleep_forever()
        raise StartError(late)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, StartError):
            return str(error)
        if isinstance(error, ConnectionClosedError):
            return self._transport.ending(error.__cause__)
        if isinstance(error, ValueError):
            return "sent a reply that is not valid MCP"
        return f"could not be used: {_reason(error)}"

    def _error(self, what_happened: str) -> RealmError:
        diagnostic = Diagnostic(
            ToolCode.MCP_CONNECTION_FAILED,
            f"MCP server '{self._id}' {what_happened}",
            hint=self._transport.hint,
        )
        return RealmError(self._redactor.diagnostic(diagnostic))


def _reason(error: BaseException) -> str:
    if isinstance(error, MCPError) and error.code == PARSE_ERROR:
        # Its text quotes a shortened reply, where half a secret would escape redaction.
        return "The server's reply is not valid MCP."
    return str(error) or "The server refused the request."


async def _greet(client: ClientSession) -> None:
    """The handshake comes first: older servers ignore a discovery request, or exit on one."""
    try:
        await client.initialize()
    except ConnectionClosedError:
        raise
    except MCPError as refusal:
        try:
            await client.discover()
        except MCPError:
            raise refusal from None


async def _list_tools(client: ClientSession) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    seen: set[str | None] = set()
    cursor = None
    while cursor not in seen:
        seen.add(cursor)
        page = await client.list_tools(params=PaginatedRequestParams(cursor=cursor))
        tools |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor or None
    return tools
