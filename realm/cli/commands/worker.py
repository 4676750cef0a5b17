import asyncio
import signal
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli import server_flags
from realm.cli.console import daemon
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm_compiler.files.origin import Origin
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.dispatch import temporal_dispatcher
from realm_runtime.dispatch.runner import log
from realm_runtime.drive.courier import services_of
from realm_runtime.drive.runtime import Runtime
from realm_runtime.projects import Projects
from realm_runtime.workers.agent.aliases import bare


@with_model_flags
def main(
    flags: ModelFlags,
    concurrency: server_flags.Runs = 8,
    project: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="This machine's copy of the project.")
    ] = Path(),
    shutdown_grace: server_flags.Grace = None,
    log_level: server_flags.LogLevel = "info",
) -> int:
    daemon.start_logging(log_level)
    grace = server_flags.grace_seconds(shutdown_grace)
    projects = opt.projects(project, deployed=[project.resolve()], is_worker=True)
    environ, home = projects.environ, projects.of(Origin())
    agent = flags.agent_options(home)
    if not environ.get("REALM_TEMPORAL_ADDRESS"):
        hint = (
            "Set it to Temporal's HOST:PORT. On one machine, use `realm agent` or `realm listen`."
        )
        raise RealmError(Diagnostic(Code.USAGE, "REALM_TEMPORAL_ADDRESS is not set.", hint))
    if agent.model.model or agent.model.script or agent.model.module:
        bare(agent.model).opener(home.variables)
    if not environ.get("REALM_DATABASE_URL"):
        log.warning("REALM_DATABASE_URL is not set, so only this machine's runs can be executed")
    services_of(home)
    engine = _engine_once_available(projects)
    engine.courier.watch(home.origin)
    runner = daemon.runner(engine, "worker", agent, concurrency)
    dispatcher = temporal_dispatcher(engine)
    assert dispatcher is not None

    async def until_signalled() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        sending = asyncio.create_task(engine.courier.serve())
        await dispatcher.work(runner, stop, grace)
        sending.cancel()

    with closing(engine):
        asyncio.run(until_signalled())
    return daemon.exit_soon(0)


def _engine_once_available(projects: Projects) -> Runtime:
    while True:
        try:
            return Runtime(projects)
        except RealmError as error:
            if Is.RETRYABLE not in classes_of(error.code):
                raise
            log.warning("%s", error)
            time.sleep(1)
