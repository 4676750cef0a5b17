import asyncio
import os
import signal
from pathlib import Path
from typing import Annotated

import typer

import realm
from realm.cli import options as opt
from realm.cli import server_flags
from realm.mcp.server import build_server, open_caller
from realm.mcp.stdio import serve_stdio
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.system import settings


def main(
    gate_answers: server_flags.GateMode = None,
    form_wait_seconds: Annotated[
        int | None,
        typer.Option(min=30, max=3600, help="How long a form may stay open. Default: 240."),
    ] = None,
    replies: server_flags.Replies = "brief",
    step_tools: server_flags.StepTools = False,
    all_runs: server_flags.AllRuns = False,
    check: server_flags.Check = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> None:
    mode, wait = server_flags.gate_mode(gate_answers), _form_wait(form_wait_seconds)
    if form_wait_seconds and mode != "asked":
        raise opt.Misuse(f"--form-wait-seconds has no effect: no form is sent under '{mode}'.")
    if check:
        return server_flags.print_settings(mode, project)
    if project or Path("realm.yaml").exists():
        server_flags.tell_checks(project)

    # The thread that reads the input cannot be interrupted, and every write is already durable.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    store = realm.Realm(channel="mcp-stdio", project=project, extensions_module=extensions_module)
    with open_caller(store, step_tools, all_runs) as caller:
        server = build_server(caller, mode, wait)
        return asyncio.run(serve_stdio(server, caller, settings.grace_seconds(os.environ)))


def _form_wait(flag: int | None) -> int:
    variable = os.environ.get("REALM_MCP_FORM_WAIT_SECONDS")
    if variable and not (variable.isdecimal() and 30 <= int(variable) <= 3600):
        message = f"REALM_MCP_FORM_WAIT_SECONDS is '{variable}'."
        raise RealmError(Diagnostic(Code.USAGE, message, "Use a number from 30 to 3600."))
    return min((int(seconds) for seconds in (flag, variable) if seconds), default=240)
