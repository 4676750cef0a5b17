"""A tool server behind a URL. The SDK's transport follows no redirect to another origin."""

import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio
import httpx2
from mcp.client.oauth import Challenge, OAuthError
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp_types import ErrorData, JSONRPCError

from realm_compiler.program.settings import ToolServer
from realm_runtime.network.http_headers import HEADER_NAME, HEADER_VALUE
from realm_runtime.network.retry_after import seconds_until
from realm_runtime.system.threads import loaded
from realm_runtime.tools.oauth import auth_for, failure_of
from realm_runtime.tools.transport import (
    MAX_MESSAGE_BYTES,
    SESSION_LOST,
    Failure,
    StartError,
    Streams,
)

_CONNECT_SECONDS = 30.0
_GOODBYE_SECONDS = 2.0
_MCP_CONTENT = ("application/json", "text/event-stream")
_MOST_ERROR_CHARS = 2000
_NOT_SSE = (
    "Realm speaks Streamable HTTP. Use the server's url for that, which often ends in /mcp, "
    "or start a bridge to it as a stdio server."
)


class _BadResponse(httpx2.RequestError):
    """Fails one request as a network error does."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.text)
        self.failure = failure


class ServerEndpoint:
    """Its messages quote no URL, header value or response body: any may hold a credential."""

    hint = (
        "Check that the server is running, and that its url and headers in mcp_servers are right."
    )
    written = 0
    broken = False

    def __init__(
        self, server: ToolServer, home: Path | None, on_secret: Callable[[str], None]
    ) -> None:
        """A server with `auth` is given Realm's `home`, which has the logins, and `on_secret`."""
        self._server, self._home, self._on_secret = server, home, on_secret
        self._url = server.url.strip()
        self._headers = {name: value.strip(" \t") for name, value in server.headers.items()}

    def failure(self, cause: BaseException | None, written: int) -> Failure:
        if isinstance(cause, _BadResponse):
            return cause.failure
        if isinstance(cause, OAuthError):
            return failure_of(cause, self._server)
        unreached = httpx2.ConnectTimeout | httpx2.ConnectError | httpx2.ProxyError
        # A GET that fails was to resume the reply to a request that had arrived.
        if not isinstance(cause, unreached) or cause.request.method != "POST":
            text = "closed its connection before it answered"
            return Failure(text, passing=True, sent=True, gone=True)
        root = _root_cause(cause)
        if isinstance(cause, httpx2.ConnectTimeout):
            why = f"no connection within {_CONNECT_SECONDS:g}s"
        elif isinstance(root, ConnectionRefusedError):
            why = "the connection was refused"
        else:
            why = str(root) or type(root).__name__
        passing = not isinstance(root, ssl.SSLCertVerificationError)
        return Failure(f"cannot be reached: {why}", passing=passing, gone=True)

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Streams]:
        _check_url(self._url)
        _check_headers(self._headers)
        auth = await auth_for(self._server, self._home, self._on_secret) if self._home else None
        # Making a client reads the certificates.
        client = await loaded(
            lambda: httpx2.AsyncClient(
                headers=self._headers,
                auth=auth,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                event_hooks={"response": [partial(_check_response, auth is not None)]},
            )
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


async def _check_response(has_auth: bool, response: httpx2.Response) -> None:
    """The SDK's errors leave out the status, which is what tells a person the cause."""
    if response.request.method == "POST" and (failure := await _failure_in(response, has_auth)):
        raise _BadResponse(failure)


async def _failure_in(response: httpx2.Response, has_auth: bool) -> Failure | None:
    status, request = response.status_code, response.request
    if status == 200 and not _content_type(response).startswith(_MCP_CONTENT):
        return Failure("answered with a page that is not MCP", sent=True)
    if not response.is_error:
        return None
    named = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    error, has_session = await _mcp_error(response), MCP_SESSION_ID in request.headers
    words = error.message if error else response.text[:_MOST_ERROR_CHARS]
    blames_session = has_session and bool(SESSION_LOST.search(words))
    refusal = Failure(
        f"answered with {named}", in_session=has_session, blames_session=blames_session
    )
    if status in (408, 429) or response.is_server_error:
        wait = seconds_until(response.headers.get("retry-after"))
        return replace(refusal, passing=True, sent=status != 429, retry_after=wait)
    if has_session and (status in (404, 410) or (blames_session and not error)):
        text = f"has ended the session, perhaps by restarting ({named})"
        return Failure(text, passing=True, gone=True, blames_session=True)
    if has_auth and Challenge.from_response(response, str(request.url)) and not blames_session:
        return None  # The SDK renews the token.
    if status in (401, 403):
        return replace(refusal, text=f"refused the request for its credentials ({named})")
    at_sse = request.url.path.rstrip("/").endswith("/sse")
    if not has_session and (status == 405 or (at_sse and status in (400, 404) and not error)):
        text = f"refuses POST ({named}), as a server of the older HTTP+SSE transport does"
        return Failure(text, hint=_NOT_SSE)
    return None if error else refusal


async def _mcp_error(response: httpx2.Response) -> ErrorData | None:
    body = await response.aread()
    try:
        return JSONRPCError.model_validate_json(body).error
    except ValueError:
        return None


def _content_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).lower()


def _root_cause(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return _root_cause(error.exceptions[0])
    inner = error.__cause__ or error.__context__
    if inner and not (isinstance(error, OSError) and error.errno):
        return _root_cause(inner)
    return error
