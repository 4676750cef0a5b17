"""MCP over stateless, streamable HTTP, on any path."""

import asyncio
import json
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from realm.mcp.client_names import SESSION_HEADER, session_id_for
from realm.mcp.tool import Caller
from realm.web.guards import Hosts, Refusal, read_body, same_secret
from realm.web.serving import Listener
from realm_grammar.expressions import lookup
from realm_grammar.values import Json


async def serve_http(
    server: Server[Any],
    caller: Caller,
    listener: Listener,
    token: str | None,
    hosts: Hosts,
    max_body_bytes: int,
) -> bool:
    """Until a signal. False if requests had to be cut off."""
    plain, streaming = (
        StreamableHTTPSessionManager(
            server, json_response=as_json, stateless=True, max_request_body_size=max_body_bytes
        )
        for as_json in (True, False)
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if token is not None and not (same_secret(offered, token) and scheme.lower() == "bearer"):
            raise Refusal(401, "Unauthorized", {"WWW-Authenticate": "Bearer"})
        hosts.check(request)
        body = await read_body(request, max_body_bytes)
        message = _json(body) if request.method == "POST" else None
        wants_progress, session_id = _has_progress_token(message), session_id_for(message)
        can_stream = "text/event-stream" in request.headers.get("accept", "")
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_id(part: Message) -> None:
            if session_id and part["type"] == "http.response.start":
                part["headers"] = [*part["headers"], (SESSION_HEADER.encode(), session_id.encode())]
            await send(part)

        await (streaming if wants_progress and can_stream else plain).handle_request(
            scope, replay, send_with_id
        )

    async def drain() -> bool:
        await closing.wait()
        return await caller.drain(listener.grace_seconds)

    closing = asyncio.Event()
    async with plain.run(), streaming.run():
        return all(await asyncio.gather(listener.serve(app, closing.set), drain()))


def _has_progress_token(message: Json) -> bool:
    return isinstance(lookup(message, ["params", "_meta", "progressToken"]), str | int)


def _json(body: bytes) -> Json:
    try:
        # NaN is left for the tool to refuse, in a reply that says which value it is.
        return json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not JSON: {error}") from None
