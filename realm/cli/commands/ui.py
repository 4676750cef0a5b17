import asyncio
import threading
import webbrowser
from typing import Annotated

import typer

from realm import DriveOptions
from realm.cli import options as opt
from realm.cli import server_flags
from realm.cli.console import daemon
from realm.cli.console.next_commands import explain
from realm.cli.console.terminal import say, tell
from realm.cli.env_files import own_flags
from realm.text.advice import Flags
from realm.ui.app import Pages
from realm.web.serving import Listener
from realm_runtime.dispatch.runner import Runner

_RUNS_AT_ONCE = 32


def main(
    port: server_flags.Port = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
    project: opt.Project = None,
    extensions_module: opt.ExtensionsModule = None,
) -> int:
    daemon.start_logging("warn")
    grace = server_flags.grace_seconds(None)
    with opt.open_store("web", project, extensions_module) as store:
        runner = Runner(store.runtime, store.actor, DriveOptions(), _RUNS_AT_ONCE, is_guest=True)
        flags = opt.code_flags(project, extensions_module)
        pages = Pages(store, runner, Flags(flags, env_files=own_flags()))
        listener = Listener("127.0.0.1", port, grace_seconds=1)
        link = listener.url + pages.link()
        say(f"Realm is at {link}")
        if not no_open:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        for run in map(store.view, asyncio.run(_serve(listener, pages, runner, grace))):
            explain(run, flags)
    return daemon.exit_soon(0)


async def _serve(listener: Listener, pages: Pages, runner: Runner, grace: float) -> list[str]:
    """Gives the runs that were being driven when it was told to stop."""
    drains: list[asyncio.Task[None]] = []
    cut_short: list[str] = []

    def stop() -> None:
        if runner.run_ids and not drains:
            cut_short.extend(runner.run_ids)
            tell(
                f"Stopping: the steps in flight of run {', '.join(cut_short)} have {grace:g} "
                "seconds to finish. Ctrl-C interrupts them now."
            )
        drains.append(asyncio.create_task(runner.drain(0 if drains else grace)))

    await listener.serve(pages, on_closing=stop)
    await asyncio.gather(*drains)
    return cut_short
