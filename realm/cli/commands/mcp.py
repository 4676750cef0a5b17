import asyncio
import gc
import os
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import realm
from realm.cli import options as opt
from realm.cli import server_flags
from realm.cli.console.diagnostics import report_error
from realm.mcp.stdio import serve_stdio
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.system import bugs, settings

if TYPE_CHECKING:
    from realm.mcp.server import Service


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
    store: Annotated[
        Literal["postgresql"] | None,
        typer.Option(help="Do not start, rather than use SQLite, without REALM_DATABASE_URL."),
    ] = None,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> None:
    mode, wait = server_flags.gate_mode(gate_answers), _form_wait(form_wait_seconds)
    if form_wait_seconds and mode != "asked":
        raise opt.Misuse(f"--form-wait-seconds has no effect: no form is sent under '{mode}'.")
    if store and not os.environ.get("REALM_DATABASE_URL"):
        raise opt.Misuse(
            "REALM_DATABASE_URL is not set. Start the client from a shell that has it."
        )
    if check:
        return server_flags.print_settings(mode, project)

    def load() -> "Service":
        from realm.hooks.serving import serving_hooks
        from realm.mcp.server import Service, open_caller

        if project or Path("realm.yaml").exists():
            server_flags.tell_checks(project)
        opened = realm.Realm(
            channel="mcp-stdio", project=project, extensions_module=extensions_module
        )
        caller = stack.enter_context(open_caller(opened, step_tools, all_runs))
        stack.enter_context(serving_hooks(opened.runtime, caller.long_tasks.forget))
        return Service(caller, mode, wait)

    def load_or_exit() -> "Service":
        try:
            return load()
        except Exception as error:
            report_error(
                error if isinstance(error, RealmError) else RealmError(bugs.internal_error(error))
            )
            os._exit(1)
        finally:
            gc.freeze()
            gc.enable()

    # The thread that reads the input cannot be interrupted, and every write is already durable.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    with ExitStack() as stack:
        return asyncio.run(serve_stdio(load_or_exit, settings.grace_seconds(os.environ)))


def _form_wait(flag: int | None) -> int:
    variable = os.environ.get("REALM_MCP_FORM_WAIT_SECONDS")
    if variable and not (variable.isdecimal() and 30 <= int(variable) <= 3600):
        message = f"REALM_MCP_FORM_WAIT_SECONDS is '{variable}'."
        raise RealmError(Diagnostic(Code.USAGE, message, "Use a number from 30 to 3600."))
    return min((int(seconds) for seconds in (flag, variable) if seconds), default=240)
