"""One MCP client session, owned by a task of its own so that any task may use or close it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version

import anyio
from mcp import ClientSession
from mcp.client import InputRequiredRoundsExceededError, MCPMessage, NotificationFilter, SendNext
from mcp.client._input_required import run_input_required_driver
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp_types import (
    INVALID_REQUEST,
    PARSE_ERROR,
    URL_ELICITATION_REQUIRED,
    CallToolResult,
    ErrorData,
    Implementation,
    InputRequest,
    InputRequiredResult,
)

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_TOOL_TIMEOUTS
from realm_grammar.values import JsonObject, well_formed
from realm_runtime.codes import Code
from realm_runtime.redaction import Redactor
from realm_runtime.system.deadlines import deadline
from realm_runtime.system.threads import maybe_in_thread
from realm_runtime.tools.blocks import readable
from realm_runtime.tools.faults import ServerFault, StaleConnection
from realm_runtime.tools.listing import Tool
from realm_runtime.tools.pages import Listing
from realm_runtime.tools.results import ToolOutcome, failed_outcome, outcome_of
from realm_runtime.tools.transport import SESSION_LOST, Failure, StartError, Streams, Transport

START_SECONDS = 120.0
"""Long enough for a launcher to download the server first."""
LIST_SECONDS = 30.0
_AS_SENT = "realm/result"
_WAS_MADE = "The call was made, and may have taken effect."
_SESSION_ENDED = Failure(
    "has ended the session, perhaps by restarting", passing=True, gone=True, blames_session=True
)

# Python prints unhandled log records, and the SDK's quote what a server sent, unredacted.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Connection:
    def __init__(
        self,
        server_id: str,
        transport: Transport,
        redactor: Callable[[], Redactor],
        after: asyncio.Task[None] | None = None,
    ) -> None:
        """It opens once `after` has ended. The `redactor` learns of tokens as they are issued."""
        self._id = server_id
        self._transport = transport
        self._redactor = redactor
        self._client: ClientSession | None = None
        self._tools: dict[str, Tool] = {}
        self._failure = Failure("closed its connection", passing=True)
        self._calls = 0
        self._listing, self._has_changed = Listing(), False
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
        client = await self._ready()
        if self._has_changed:
            self._has_changed = False
            with suppress(Exception):  # The call that follows reports a server that is failing.
                async with deadline(LIST_SECONDS):
                    self._tools = await self._listing.read(client)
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
        began = heard = time.monotonic()

        async def on_progress(*_: object, **__: object) -> None:
            nonlocal heard
            heard = time.monotonic()

        def more_seconds() -> float:
            return min(heard + timeout, began + MAX_TOOL_TIMEOUTS * timeout) - time.monotonic()

        async def send(_: object, state: str | None) -> CallToolResult | InputRequiredResult:
            return await client.call_tool(
                tool,
                arguments,
                progress_callback=on_progress,
                request_state=state,
                allow_input_required=True,
            )

        written, begun = self._transport.written, False
        try:
            async with deadline(timeout, more_seconds):
                reply = await send(None, None)
                if isinstance(reply, InputRequiredResult):
                    begun = True
                    reply = await run_input_required_driver(reply, dispatch=_decline, retry=send)
        except (ConnectionClosedError, OAuthError) as error:
            failure = await self._confirmed(self._failure_of(error, written), client)
            raise self._call_error(replace(failure, sent=failure.sent or begun)) from None
        except (TimeoutError, RequestTimeoutError):
            seconds = timeout if heard == began else round(time.monotonic() - began, 1)
            problem = f"The call timed out after {seconds:g}s. It may still have taken effect."
            return replace(failed_outcome(problem, self._redactor()), has_timed_out=True)
        except InputRequiredRoundsExceededError as error:
            problem = (
                f"The server still had no result after being asked {error.max_rounds} more times."
            )
        except MCPError as error:
            if not begun and (refusal := await self._refusal_in(error, client)):
                raise self._call_error(refusal) from None
            problem = _reason(error) + (f" {_WAS_MADE}" if error.code == PARSE_ERROR else "")
        except (ValueError, RuntimeError) as error:
            problem = f"The server's reply is no tool result ({type(error).__name__}). {_WAS_MADE}"
        else:
            fields = (reply.meta or {}).get(_AS_SENT) or reply.model_dump(
                by_alias=True, exclude_none=True
            )
            return await maybe_in_thread(
                lambda: outcome_of(readable(fields), self._redactor()), fields
            )
        return failed_outcome(problem, self._redactor())

    def _failure_of(self, error: ConnectionClosedError | OAuthError, written: int) -> Failure:
        cause = error if isinstance(error, OAuthError) else error.__cause__
        return self._transport.failure(cause, written)

    async def _confirmed(self, failure: Failure, client: ClientSession) -> Failure:
        """A tool that has acted may speak of a session too, and its server may then restart.

        So the call counts as never made only if a ping is refused in the very same words.
        """
        is_in_question = failure.in_session and (failure.blames_session or not failure.passing)
        if not is_in_question or (said := await self._ping_refusal(client)) is None:
            return failure
        if failure.blames_session and said == failure.text:
            return _SESSION_ENDED
        return replace(failure, gone=failure.blames_session or not failure.passing)

    async def _refusal_in(self, error: MCPError, client: ClientSession) -> Failure | None:
        """Return the failure if the error is the server's own, and the tool was never reached."""
        if error.code == URL_ELICITATION_REQUIRED:
            return _needs_a_visit(error)
        said = await self._ping_refusal(client) if SESSION_LOST.search(error.message) else None
        return _SESSION_ENDED if said == error.message else None

    async def _ping_refusal(self, client: ClientSession) -> str | None:
        try:
            async with deadline(LIST_SECONDS):
                await client.send_ping()
        except ConnectionClosedError as error:
            return self._failure_of(error, 0).text
        except Exception as error:
            is_lost = isinstance(error, MCPError) and SESSION_LOST.search(error.message)
            return error.message if isinstance(error, MCPError) and is_lost else None
        return None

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
        # A result that breaks its own schema is still shown: by then the tool has run.
        client = ClientSession(
            *streams,
            client_info=Implementation(name="realm", version=version("realm-workflows")),
            validate_tool_results=False,
            middleware=[self._listing.mend, _as_sent, NotificationFilter(self._noticed)],
        )
        with anyio.move_on_after(START_SECONDS) as limit:
            late = f"did not answer within {START_SECONDS:g}s of starting"
            async with client:
                await _greet(client)
                late = f"did not list its tools within {LIST_SECONDS:g}s"
                limit.deadline = anyio.current_time() + LIST_SECONDS
                self._tools = await self._listing.read(client)
                limit.deadline = float("inf")
                self._client = client
                self._settled.set()
                await anyio.sleep_forever()
        self._failure = Failure(late, passing=True)

    def _noticed(self, notice: MCPMessage) -> MCPMessage:
        self._has_changed |= notice.method == "notifications/tools/list_changed"
        return notice

    def _explain(self, error: BaseException) -> Failure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, StartError):
            return Failure(str(error))
        if isinstance(error, ConnectionClosedError | OAuthError):
            return self._failure_of(error, 0)
        if isinstance(error, ValueError):
            return Failure("sent a reply that is not valid MCP")
        return Failure(f"could not be used: {_reason(error)}")

    def _call_error(self, failure: Failure) -> RealmError:
        if failure.gone:
            self._failure, self._retired = failure, True
            if not failure.sent:
                stale = StaleConnection(self._diagnostic(failure))
                stale.is_lasting = not failure.passing
                return stale
        return self._error(failure)

    def _error(self, failure: Failure) -> RealmError:
        """A plain error promises that no call was sent."""
        diagnostic = self._diagnostic(failure)
        if failure.passing or failure.sent:
            return ServerFault(diagnostic, sent=failure.sent, retry_after=failure.retry_after)
        return RealmError(diagnostic)

    def _diagnostic(self, failure: Failure) -> Diagnostic:
        message, hint = f"MCP server '{self._id}' {failure.text}", self._transport.hint
        diagnostic = Diagnostic(failure.code, message, failure.hint or hint)
        return self._redactor().diagnostic(diagnostic)


async def _as_sent(request: MCPMessage, call_next: SendNext) -> JsonObject:
    """The SDK refuses a whole result for one odd block, so it is given none to judge."""
    result = await call_next(request)
    if request.method != "tools/call" or result.get("resultType") == "input_required":
        return result
    return {"content": [], "resultType": "complete", "_meta": {_AS_SENT: result}}


def _needs_a_visit(error: MCPError) -> Failure:
    listed = error.data.get("elicitations") if isinstance(error.data, dict) else None
    asked = (
        each for each in (listed if isinstance(listed, list) else ()) if isinstance(each, dict)
    )
    said = " ".join(f"{each.get('message', '')} {each.get('url', '')}" for each in asked)
    text = f"needs a person to open a page first: {well_formed(said or error.message)[:2000]}"
    return Failure(
        text, hint="If you trust it, do that and continue the run.", code=Code.MCP_LOGIN_NEEDED
    )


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
    except (ConnectionClosedError, OAuthError):
        raise
    except MCPError as refusal:
        try:
            await client.discover()
        except MCPError:
            raise refusal from None
