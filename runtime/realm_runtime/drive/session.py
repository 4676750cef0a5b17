"""One drive of one run: opens what its workers need, and closes it on every way out."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.agent.options import AgentOptions
from realm_runtime.drive.driver import Driver
from realm_runtime.drive.job import Observer, Worker
from realm_runtime.effects.worker import AutoWorker
from realm_runtime.engine import Engine
from realm_runtime.interpreter.events import Actor, DriveStarted, Entry
from realm_runtime.interpreter.state import RunState
from realm_runtime.origin import Origin


def _ignore_entries(run: RunState, entries: Sequence[Entry]) -> None:
    pass


def _ignore_line(server_id: str, line: str) -> None:
    pass


@dataclass(frozen=True, slots=True)
class DriveOptions:
    agent: AgentOptions | None = None
    """Without it, agent steps are left for someone else to answer."""
    concurrency: int = 4
    observer: Observer = _ignore_entries
    on_server_stderr: Callable[[str, str], None] = _ignore_line


async def drive(
    engine: Engine, run_id: str, actor: Actor, options: DriveOptions
) -> list[Diagnostic]:
    """Returns what stopped the drive early, if anything did."""
    workers: dict[str, Worker] = {"auto": AutoWorker()}
    async with AsyncExitStack() as stack:
        if options.agent:
            from realm_runtime.agent.tools import ToolServers
            from realm_runtime.agent.worker import AgentWorker

            with engine.edit(run_id) as edit:
                if edit.run.ending:
                    return []
                edit.do(DriveStarted(model=asdict(options.agent.model), actor=actor))
            folder = Path(Origin.from_json(edit.run.start.origin).folder or ".")
            servers = await stack.enter_async_context(
                ToolServers(
                    edit.run.plan.servers,
                    folder,
                    engine.environ,
                    engine.redactor,
                    options.on_server_stderr,
                )
            )
            workers["agent"] = agent = AgentWorker(options.agent, servers, engine.environ)
            stack.push_async_callback(agent.aclose)
        driver = Driver(
            engine,
            run_id,
            actor,
            workers,
            concurrency=options.concurrency,
            observer=options.observer,
            wait=options.agent is not None,
        )
        return await driver.drive()
