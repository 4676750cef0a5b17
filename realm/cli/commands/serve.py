import asyncio
import os
from pathlib import Path
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli import server_flags
from realm.cli.console.terminal import tell
from realm.hooks.serving import serving_hooks
from realm.mcp.http import serve_http
from realm.mcp.server import build_server, open_caller
from realm.web.guards import Hosts, is_loopback
from realm.web.serving import Listener
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_runtime.codes import Code


def main(
    host: server_flags.Host = "127.0.0.1",
    port: server_flags.Port = 3001,
    dev: Annotated[bool, typer.Option("--dev", help="Ask for no token. Loopback only.")] = False,
    allowed_host: Annotated[
        list[str] | None,
        typer.Option(metavar="<str>", help="A further name that clients use. Repeatable."),
    ] = None,
    gate_answers: server_flags.GateMode = None,
    replies: server_flags.Replies = "brief",
    step_tools: server_flags.StepTools = False,
    all_runs: server_flags.AllRuns = False,
    check: server_flags.Check = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
    max_body_bytes: server_flags.MaxBodyBytes = MIB,
    shutdown_drain: server_flags.ShutdownDrain = 0,
    shutdown_grace: server_flags.ShutdownGrace = 30,
) -> int:
    mode = server_flags.gate_mode(gate_answers)
    if check:
        server_flags.print_settings(mode, project or Path.cwd())
        return 0
    token = _token(host, dev or os.environ.get("REALM_DEV") == "1")

    store = opt.open_store("mcp-http", project, extensions_module)
    listener = Listener(host, port, shutdown_drain, shutdown_grace)
    tell(f"Realm is serving MCP at {listener.url}/mcp" + ("" if token else " with no token"))
    if project:
        server_flags.tell_checks(project)
    hosts = Hosts(host, allowed_host or ())
    with (
        open_caller(store, step_tools, all_runs) as caller,
        serving_hooks(store.runtime, caller.long_tasks.forget),
    ):
        server = build_server(caller, mode)
        serving = serve_http(server, caller, listener, token, hosts, max_body_bytes)
        return 0 if asyncio.run(serving) else 1


def _token(host: str, dev: bool) -> str | None:
    if dev and not is_loopback(host):
        message = f"Without a token, Realm serves only on loopback, and not on {host}."
        raise RealmError(Diagnostic(Code.USAGE, message, "Drop --dev and set REALM_SERVE_TOKEN."))
    token = os.environ.get("REALM_SERVE_TOKEN", "").strip()
    if not (dev or token):
        hint = "Set it to a long random secret, or use --dev to serve on loopback without one."
        raise RealmError(Diagnostic(Code.USAGE, "REALM_SERVE_TOKEN is not set.", hint))
    return None if dev else token
