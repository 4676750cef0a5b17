"""MCP over stateless, streamable HTTP, on any path."""

import json
from typing import Any

from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from realm.web.guards import Hosts, Refusal, read_body, same_secret
from realm.web.serving import Listener


async def serve_http(
    server: Server[Any], listener: Listener, token: str | None, hosts: Hosts, max_body_bytes: int
) -> bool:
    """Until a signal. False if requests had to be cut off."""
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=max_body_bytes
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        if token is not None and not (same_secret(offered, token) and scheme.lower() == "bearer"):
            raise Refusal(401, "Unauthorized", {"WWW-Authenticate": "Bearer"})
        hosts.check(request)
        body = await read_body(request, max_body_bytes)
        if request.method == "POST":
            _require_json(body)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await manager.handle_request(scope, replay, send)

    async with manager.run():
        return await listener.serve(app)


def _require_json(body: bytes) -> None:
    try:
        # NaN is left for the tool to refuse, in a reply that says which value it is.
        json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not JSON: {error}") from None
