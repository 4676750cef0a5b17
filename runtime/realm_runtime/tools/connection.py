"""One MCP client session, owned by a task of its own so that any task may use or close it."""

import asyncio
import logging
from dataclasses import replace

import anyio
from mcp import ClientSession
from mcp.client import InputRequiredRoundsExceededError, MCPMessage, SendNext
from mcp.client._input_required import run_input_required_driver
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp_types import (
    INVALID_REQUEST,
    PARSE_ERROR,
    CallToolResult,
    ErrorData,
    InputRequest,
    InputRequiredResult,
    PaginatedRequestParams,
)

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, well_formed
from realm_runtime.codes import Code
from realm_runtime.redaction import Redactor
from realm_runtime.system.deadlines import deadline
from realm_runtime.system.threads import maybe_in_thread
from realm_runtime.tools.faults import ServerFault, StaleConnection
from realm_runtime.tools.listing import Tool, tools_in
from realm_runtime.tools.results import ToolOutcome, failed_outcome, outcome_of
from realm_runtime.tools.transport import Failure, StartError, Streams, Transport

START_SECONDS = 120.0
"""Long enough for a launcher to download the server first."""
LIST_SECONDS = 30.0

# Python prints unhandled log records, and the SDK's quote what a server sent, unredacted.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(
        self,
        server_id: str,
        transport: Transport,
        redactor: Redactor,
        after: asyncio.Task[None] | None = None,
    ) -> None:
        """It opens once `after` has ended."""
        self._id = server_id
        self._transport = transport
        self._redactor = redactor
        self._client: ClientSession | None = None
        self._tools: dict[str, Tool] = {}
        self._failure = Failure("closed its connection", passing=True)
        self._calls = 0
        self._retired = False
        self._settled = asyncio.Event()
        self._lifetime = anyio.CancelScope()
        self.owner = asyncio.create_task(self._own(after))

    @property
    def usable(self) -> bool:
        """Whether it is open or still opening."""
        return not (self._retired or (self._client and self._transport.broken))

    def close(self) -> None:
        """Ask the owner task to end the session and the server."""
        self._lifetime.cancel()

    def retire(self) -> None:
        """Close it once the calls in flight, which may yet be answered, have ended."""
        self._retired = True
        if not self._calls:
            self.close()

    async def tools(self) -> dict[str, Tool]:
        """Every tool of the server, once it is ready."""
        await self._ready()
        return self._tools

    async def call(self, tool: str, arguments: JsonObject, timeout: float) -> ToolOutcome:
        client = await self._ready()
        if not self.usable:
            raise StaleConnection(self._diagnostic(self._failure))
        self._calls += 1
        try:
            return await self._call(client, tool, arguments, timeout)
        finally:
            self._calls -= 1
            if self._retired:
                self.retire()

    async def _call(
        self, client: ClientSession, tool: str, arguments: JsonObject, timeout: float
    ) -> ToolOutcome:
        async def send(_: object, state: str | None) -> CallToolResult | InputRequiredResult:
            return await client.call_tool(
                tool, arguments, request_state=state, allow_input_required=True
            )

        written, begun = self._transport.written, False
        try:
            async with deadline(timeout):
                reply = await send(None, None)
                if isinstance(reply, InputRequiredResult):
                    begun = True
                    reply = await run_input_required_driver(reply, dispatch=_decline, retry=send)
        except ConnectionClosedError as error:
            failure = self._transport.failure(error.__cause__, written)
            raise self._call_error(replace(failure, sent=failure.sent or begun)) from None
        except (TimeoutError, RequestTimeoutError):
            problem = f"The call timed out after {timeout:g}s. It may still have taken effect."
        except InputRequiredRoundsExceededError as error:
            problem = (
                f"The server still had no result after being asked {error.max_rounds} more times."
            )
        except MCPError as error:
            problem = _reason(error)
        except (ValueError, RuntimeError) as error:
            problem = f"The server's reply is not a usable tool result ({type(error).__name__})."
        else:
            fields = reply.model_dump(mode="json", by_alias=True, exclude_none=True)
            return await maybe_in_thread(lambda: outcome_of(fields, self._redactor), fields)
        return failed_outcome(problem, self._redactor)

    async def _ready(self) -> ClientSession:
        await self._settled.wait()
        if self._client is None:
            raise self._error(replace(self._failure, sent=False))
        return self._client

    async def _own(self, after: asyncio.Task[None] | None) -> None:
        try:
            if after:
                await asyncio.wait([after])
            async with self._transport.streams() as streams:
                with self._lifetime:
                    await self._serve(streams)
        except Exception as error:  # The SDK wraps whatever went wrong in exception groups.
            self._failure = self._explain(error)
        finally:
            self._retired = True
            self._settled.set()

    async def _serve(self, streams: Streams) -> None:
        listing = _Listing()
        # A result that breaks its own schema is still shown: by then the tool has run.
        client = ClientSession(*streams, validate_tool_results=False, middleware=[listing.mend])
        with anyio.move_on_after(START_SECONDS) as limit:
            late = f"did not answer within {START_SECONDS:g}s of starting"
            async with client:
                await _greet(client)
                late = f"did not list its tools within {LIST_SECONDS:g}s"
                limit.deadline = anyio.current_time() + LIST_SECONDS
                self._tools = await listing.read(client)
                limit.deadline = float("inf")
                self._client = client
                self._settled.set()
                await anyio.sleep_forever()
        self._failure = Failure(late, passing=True)

    def _explain(self, error: BaseException) -> Failure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, StartError):
            return Failure(str(error))
        if isinstance(error, ConnectionClosedError):
            return self._transport.failure(error.__cause__, 0)
        if isinstance(error, ValueError):
            return Failure("sent a reply that is not valid MCP")
        return Failure(f"could not be used: {_reason(error)}")

    def _call_error(self, failure: Failure) -> RealmError:
        if failure.gone:
            self._failure, self._retired = failure, True
            if failure.passing and not failure.sent:
                return StaleConnection(self._diagnostic(failure))
        return self._error(failure)

    def _error(self, failure: Failure) -> RealmError:
        """A plain error promises that no call was sent."""
        diagnostic = self._diagnostic(failure)
        if failure.passing or failure.sent:
            return ServerFault(diagnostic, sent=failure.sent, retry_after=failure.retry_after)
        return RealmError(diagnostic)

    def _diagnostic(self, failure: Failure) -> Diagnostic:
        message, hint = f"MCP server '{self._id}' {failure.text}", self._transport.hint
        diagnostic = Diagnostic(Code.MCP_CONNECTION_FAILED, message, failure.hint or hint)
        return self._redactor.diagnostic(diagnostic)


class _Listing:
    """Reads each page of tools before the SDK does, which refuses a whole page for one entry."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}

    async def mend(self, request: MCPMessage, call_next: SendNext) -> JsonObject:
        result = await call_next(request)
        if request.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        page = tools_in(result["tools"])
        self._tools |= page
        plain = [{"name": name, "inputSchema": tool.input_schema} for name, tool in page.items()]
        return result | {"tools": plain}

    async def read(self, client: ClientSession) -> dict[str, Tool]:
        kept: set[str] = set()
        seen: set[str | None] = set()
        cursor = None
        while cursor not in seen:
            seen.add(cursor)
            page = await client.list_tools(params=PaginatedRequestParams(cursor=cursor))
            kept |= {tool.name for tool in page.tools}
            cursor = page.next_cursor or None
        dropped = "its inputSchema has an x-mcp-header that MCP does not allow"
        said = well_formed(client.instructions or "").strip()
        return {
            name: replace(tool, instructions=said, fault=tool.fault if name in kept else dropped)
            for name, tool in self._tools.items()
        }


async def _decline(_key: str, request: InputRequest) -> ErrorData:
    message = (
        f"The tool asks for more input ({request.method}), which Realm cannot give during a call. "
        "Pass what it needs in its arguments, or set the server up not to ask."
    )
    return ErrorData(code=INVALID_REQUEST, message=message)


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
