"""`realm mcp` and `realm serve`."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from realm.cli import options as opt
from realm.cli.terminal import say, tell
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_runtime.codes import Code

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


GateMode = Annotated[
    Literal["withheld", "asked", "offered", "permitted"] | None,
    typer.Option(
        "--gate-answers",
        help="Who answers gates: nobody (withheld), the person in a form (asked), or the "
        "assistant (offered or permitted). Default: asked.",
    ),
]
Check = Annotated[bool, typer.Option("--check", help="Print the settings and exit.")]

_STRICTEST_FIRST = ("withheld", "asked", "offered")
_MEANINGS = {
    "withheld": "no gate can be answered through this server",
    "asked": "the person answers in a form, or else with `realm run respond`",
    "offered": "the assistant may answer gates",
}


def mcp(
    gate_answers: GateMode = None,
    form_wait_seconds: Annotated[
        int | None,
        typer.Option(min=30, max=3600, help="How long a form may stay open. Default: 240."),
    ] = None,
    check: Check = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> None:
    """Serve assistants over standard input and output, until the input closes."""
    mode, wait = _gate_mode(gate_answers), _form_wait(form_wait_seconds)
    if form_wait_seconds and mode != "asked":
        raise opt.Misuse(f"--form-wait-seconds has no effect: no form is sent under '{mode}'.")
    if check:
        return _print_settings(mode)

    import asyncio

    from realm.mcp.stdio import serve_stdio
    from realm_runtime.system import settings

    # The thread that reads the input cannot be interrupted, and every write is already durable.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    server = _server("mcp-stdio", mode, wait, project, extensions_module)
    return asyncio.run(serve_stdio(server, settings.grace_seconds(os.environ)))


def serve(
    host: Host = "127.0.0.1",
    port: Port = 3001,
    dev: Annotated[bool, typer.Option("--dev", help="Ask for no token. Loopback only.")] = False,
    allowed_host: Annotated[
        list[str] | None,
        typer.Option(metavar="<str>", help="A further name that clients use. Repeatable."),
    ] = None,
    gate_answers: GateMode = None,
    check: Check = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    max_body_bytes: MaxBodyBytes = MIB,
    shutdown_drain: ShutdownDrain = 0,
    shutdown_grace: ShutdownGrace = 30,
) -> int:
    """Serve assistants over HTTP, to callers who have REALM_SERVE_TOKEN."""
    mode = _gate_mode(gate_answers)
    if check:
        _print_settings(mode)
        return 0
    token = _token(host, dev or os.environ.get("REALM_DEV") == "1")

    import asyncio

    from realm.mcp.http import serve_http
    from realm.web.guards import Hosts
    from realm.web.serving import Listener

    server = _server("mcp-http", mode, None, project or Path.cwd(), extensions_module)
    listener = Listener(host, port, shutdown_drain, shutdown_grace)
    tell(f"Realm is serving MCP at {listener.url}/mcp" + ("" if token else " with no token"))
    hosts = Hosts(host, allowed_host or ())
    return 0 if asyncio.run(serve_http(server, listener, token, hosts, max_body_bytes)) else 1


def _server(
    channel: str, mode: Any, wait: int | None, project: Path | None, extensions_module: Path | None
) -> "Server[Any]":
    from realm.mcp.server import build_server
    from realm.mcp.tool import Caller
    from realm_runtime.engine import Engine
    from realm_runtime.projects import Projects
    from realm_runtime.system import settings

    environ = dict(os.environ)
    engine = Engine(environ, Projects(environ, project, extensions_module))
    return build_server(Caller(engine, settings.actor(environ, channel)), mode, wait)


def _gate_mode(flag: str | None) -> str:
    """The stricter of the flag and the variable."""
    named = [mode for mode in (flag, os.environ.get("REALM_MCP_GATE_ANSWERS")) if mode]
    modes = ["offered" if mode == "permitted" else mode for mode in named] or ["asked"]
    if modes[-1] not in _STRICTEST_FIRST:
        message, hint = (
            f"REALM_MCP_GATE_ANSWERS is '{modes[-1]}'.",
            "Use withheld, asked or offered.",
        )
        raise RealmError(Diagnostic(Code.USAGE, message, hint))
    return min(modes, key=_STRICTEST_FIRST.index)


def _form_wait(flag: int | None) -> int:
    variable = os.environ.get("REALM_MCP_FORM_WAIT_SECONDS")
    if variable and not (variable.isdecimal() and 30 <= int(variable) <= 3600):
        message = f"REALM_MCP_FORM_WAIT_SECONDS is '{variable}'."
        raise RealmError(Diagnostic(Code.USAGE, message, "Use a number from 30 to 3600."))
    return min((int(seconds) for seconds in (flag, variable) if seconds), default=240)


def _print_settings(mode: str) -> None:
    say(f"Gate answers: {mode}: {_MEANINGS[mode]}.")
    say("An assistant that has a shell as this user can still run `realm run respond`.")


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
