"""A tool server behind a URL. The SDK's transport follows no redirect to another origin."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import anyio
import httpx2
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp_types import ErrorData, JSONRPCError

from realm_runtime.network.http_headers import HEADER_NAME, HEADER_VALUE
from realm_runtime.network.retry_after import seconds_until
from realm_runtime.system.threads import loaded
from realm_runtime.tools.transport import MAX_MESSAGE_BYTES, Failure, StartError, Streams

_CONNECT_SECONDS = 30.0
_GOODBYE_SECONDS = 2.0
_MCP_CONTENT = ("application/json", "text/event-stream")
_SERVER_ERROR = -32000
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

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url.strip()
        self._headers = {name: value.strip(" \t") for name, value in headers.items()}

    def failure(self, cause: BaseException | None, written: int) -> Failure:
        if isinstance(cause, _BadResponse):
            return cause.failure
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
        # Making a client reads the certificates.
        client = await loaded(
            lambda: httpx2.AsyncClient(
                headers=self._headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                event_hooks={"response": [_check_response]},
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


async def _check_response(response: httpx2.Response) -> None:
    """The SDK's errors leave out the status, which is what tells a person the cause."""
    if response.request.method == "POST" and (failure := await _failure_in(response)):
        raise _BadResponse(failure)


async def _failure_in(response: httpx2.Response) -> Failure | None:
    status, request = response.status_code, response.request
    named = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".rstrip()
    if status in (401, 403):
        return Failure(f"refused the request for its credentials ({named})")
    if status in (408, 429) or response.is_server_error:
        wait = seconds_until(response.headers.get("retry-after"))
        return Failure(f"answered with {named}", passing=True, sent=status != 429, retry_after=wait)
    if status == 200 and not _content_type(response).startswith(_MCP_CONTENT):
        return Failure("answered with a page that is not MCP", sent=True)
    if not response.is_error:
        return None
    error, has_session = await _mcp_error(response), MCP_SESSION_ID in request.headers
    if has_session and (status == 404 or (status == 400 and _is_about_the_session(error))):
        text = f"has ended the session, perhaps by restarting ({named})"
        return Failure(text, passing=True, gone=True)
    at_sse = request.url.path.rstrip("/").endswith("/sse")
    if not has_session and (status == 405 or (at_sse and status in (400, 404) and not error)):
        text = f"refuses POST ({named}), as a server of the older HTTP+SSE transport does"
        return Failure(text, hint=_NOT_SSE)
    return None if error else Failure(f"answered with {named}")


async def _mcp_error(response: httpx2.Response) -> ErrorData | None:
    if not _content_type(response).startswith("application/json"):
        return None
    try:
        return JSONRPCError.model_validate_json(await response.aread()).error
    except ValueError:
        return None


def _is_about_the_session(error: ErrorData | None) -> bool:
    """The reference server, and those modelled on it, give this where the protocol says 404."""
    return error is not None and error.code == _SERVER_ERROR and "session" in error.message.lower()


def _content_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).lower()


def _root_cause(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return _root_cause(error.exceptions[0])
    inner = error.__cause__ or error.__context__
    if inner and not (isinstance(error, OSError) and error.errno):
        return _root_cause(inner)
    return error
