"""A tool server behind a URL. The SDK's transport follows no redirect to another origin."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import anyio
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp_types import JSONRPCError

from realm_runtime.agent.tools.transport import MAX_MESSAGE_BYTES, StartError, Streams
from realm_runtime.http_headers import HEADER_NAME, HEADER_VALUE

_CONNECT_SECONDS = 30.0
_GOODBYE_SECONDS = 2.0
_MCP_CONTENT = ("application/json", "text/event-stream")


class _BadResponse(httpx2.RequestError):
    """Fails one request as a network error does. The text completes "MCP server 'id' ..."."""


class ServerEndpoint:
    """Its messages quote no URL, header value or response body: any may hold a credential."""

    hint = (
        "Check that the server is running, and that its url and headers in mcp_servers are right."
    )

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url.strip()
        self._headers = {name: value.strip(" \t") for name, value in headers.items()}

    def ending(self, cause: BaseException | None = None) -> str:
        if isinstance(cause, _BadResponse):
            return str(cause)
        if isinstance(cause, httpx2.ConnectTimeout):
            return f"cannot be reached: no connection within {_CONNECT_SECONDS:g}s"
        if isinstance(cause, httpx2.ConnectError | httpx2.ProxyError):
            return f"cannot be reached: {_root_cause(cause)}"
        return "closed its connection before it answered"

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Streams]:
        _check_url(self._url)
        _check_headers(self._headers)
        client = httpx2.AsyncClient(
            headers=self._headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            event_hooks={"response": [_check_response]},
        )
        transport = streamable_http_client(
            self._url,
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )
        async with client:
            with anyio.CancelScope() as goodbye:
                async with transport as streams:
                    try:
                        yield streams
                    finally:
                        goodbye.deadline = anyio.current_time() + _GOODBYE_SECONDS


def _check_url(text: str) -> None:
    try:
        url = httpx2.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise StartError("has a url that is not an http:// or https:// address")


def _check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise StartError(f"has a header name that HTTP does not allow: {name!r}")
        if not HEADER_VALUE.fullmatch(value):
            fault = (
                "a line break" if {"\r", "\n"} & set(value) else "a character outside plain ASCII"
            )
            raise StartError(f"has {fault} in the value of its header '{name}'")


async def _check_response(response: httpx2.Response) -> None:
    """The SDK's errors leave out the status, which is what tells a person the cause."""
    if response.request.method != "POST":
        return
    status = response.status_code
    named = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    if status in (401, 403):
        raise _BadResponse(f"refused the request for its credentials ({named})")
    if status == 404 and MCP_SESSION_ID in response.request.headers:
        raise _BadResponse(f"has ended the session, perhaps by restarting ({named})")
    if response.is_error and not await _is_mcp_error(response):
        raise _BadResponse(f"answered with {named}")
    if status == 200 and not _content_type(response).startswith(_MCP_CONTENT):
        raise _BadResponse("answered with a page that is not MCP")


async def _is_mcp_error(response: httpx2.Response) -> bool:
    if not _content_type(response).startswith("application/json"):
        return False
    try:
        JSONRPCError.model_validate_json(await response.aread())
    except ValueError:
        return False
    return True


def _content_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).lower()


def _root_cause(error: BaseException) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    if isinstance(error, BaseExceptionGroup):
        return _root_cause(error.exceptions[0])
    inner = error.__cause__ or error.__context__
    if inner and not (isinstance(error, OSError) and error.errno):
        return _root_cause(inner)
    return str(error) or type(error).__name__
