"""`realm mcp` and `realm serve`."""

import os
import signal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from realm.cli.codes import Code
from realm.cli.terminal import tell
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")]
MaxBodyBytes = Annotated[int, typer.Option(min=1, help="The largest request.")]
ShutdownDrain = Annotated[
    float, typer.Option(min=0, help="Seconds to go on serving after a signal, with /health at 503.")
]
ShutdownGrace = Annotated[
    float, typer.Option(min=0, help="Seconds that requests in flight then get to finish.")
]


def mcp() -> None:
    """Serve assistants over standard input and output, until the input closes."""
    import asyncio

    from realm.mcp.stdio import serve_stdio

    # The thread that reads the input cannot be interrupted, and every write is already durable.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    asyncio.run(serve_stdio(_server("mcp-stdio")))


def serve(
    host: Host = "127.0.0.1",
    port: Port = 3001,
    dev: Annotated[bool, typer.Option("--dev", help="Ask for no token. Loopback only.")] = False,
    allowed_host: Annotated[
        list[str] | None, typer.Option(help="A further name by which clients reach this server.")
    ] = None,
    max_body_bytes: MaxBodyBytes = MIB,
    shutdown_drain: ShutdownDrain = 0,
    shutdown_grace: ShutdownGrace = 30,
) -> int:
    """Serve assistants over HTTP, to callers who have REALM_SERVE_TOKEN."""
    token = _token(host, dev or os.environ.get("REALM_DEV") == "1")

    import asyncio

    from realm.mcp.http import serve_http
    from realm.web.guards import Hosts
    from realm.web.serving import Listener

    server = _server("mcp-http")
    listener = Listener(host, port, shutdown_drain, shutdown_grace)
    tell(f"Realm is serving MCP at {listener.url}/mcp" + ("" if token else " with no token"))
    hosts = Hosts(host, allowed_host or ())
    return 0 if asyncio.run(serve_http(server, listener, token, hosts, max_body_bytes)) else 1


def _server(channel: str) -> "Server[Any]":
    from realm.mcp.server import build_server
    from realm.mcp.tool import Caller
    from realm_runtime import settings
    from realm_runtime.engine import Engine

    return build_server(Caller(Engine(dict(os.environ)), settings.actor(os.environ, channel)))


def _token(host: str, dev: bool) -> str | None:
    from realm.web.guards import is_loopback

    if dev and not is_loopback(host):
        message = f"Without a token, Realm serves only on loopback, and not on {host}."
        raise RealmError(Diagnostic(Code.USAGE, message, "Drop --dev and set REALM_SERVE_TOKEN."))
    token = os.environ.get("REALM_SERVE_TOKEN", "").strip()
    if not (dev or token):
        hint = "Set it to a long random secret, or use --dev to serve on loopback without one."
        raise RealmError(Diagnostic(Code.USAGE, "REALM_SERVE_TOKEN is not set.", hint))
    return None if dev else token
