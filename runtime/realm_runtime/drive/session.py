"""One drive of one run: opens what its workers need, and closes it on every way out."""

from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import asdict, replace
from pathlib import Path

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.agent.tools import ToolServers
from realm_runtime.codes import Code
from realm_runtime.drive.driver import Driver
from realm_runtime.drive.job import Worker
from realm_runtime.drive.options import DriveOptions
from realm_runtime.effects.worker import AutoWorker
from realm_runtime.engine import Engine
from realm_runtime.interpreter.events import Actor, DriveStarted, Warned
from realm_runtime.origin import Origin
from realm_runtime.projects import Project
from realm_runtime.report.health import obstacles
from realm_runtime.telemetry import traced


async def drive(
    engine: Engine,
    run_id: str,
    actor: Actor,
    options: DriveOptions,
    stand_ins: Mapping[str, Worker] | None = None,
) -> list[Diagnostic]:
    """Returns what the drive could not do, and what is in the run's way."""
    with engine.read(run_id) as run:
        plan, origin, is_open = run.plan, engine.origin_of(run), not run.ending

    def load_project() -> Project:
        project = engine.projects.load(plan, origin)
        _note_changed_code(
            engine, run_id, origin, engine.projects.fingerprint(plan, origin), options
        )
        return project

    folder, redactor = Path(origin.folder or "."), engine.redactor_of(run_id)
    async with AsyncExitStack() as stack:
        observer = stack.enter_context(traced(engine.environ, run, options.observer))
        options = replace(options, observer=observer)
        servers = await stack.enter_async_context(
            ToolServers(
                plan.servers,
                folder,
                engine.environ,
                redactor,
                options.on_server_stderr,
                pinned_as=plan.id,
            )
        )
        workers: dict[str, Worker] = dict.fromkeys(
            ("auto", "finalizer"), AutoWorker(load_project, servers)
        )
        if options.agent and is_open:
            from realm_runtime.agent.aliases import bound_models
            from realm_runtime.agent.worker import AgentWorker

            models = bound_models(plan, options.agent, lambda: load_project().models)
            aliases = dict(options.agent.aliases) or None
            began = DriveStarted(model=asdict(options.agent.model), aliases=aliases, actor=actor)
            with engine.edit(run_id) as edit:
                if not edit.run.ending and began != edit.run.last_drive:
                    edit.do(began)
            workers["agent"] = agent = AgentWorker(options.agent, models, servers, engine.environ)
            stack.push_async_callback(agent.aclose)
        reasons = await Driver(
            engine, run_id, actor, {**workers, **(stand_ins or {})}, options
        ).drive()
    with engine.read(run_id) as run:
        return [*reasons, *obstacles(run, engine.live_fences(run_id))]


def _note_changed_code(
    engine: Engine, run_id: str, origin: Origin, hashes: dict[str, str], options: DriveOptions
) -> None:
    changed = sorted({path for path, _ in set(hashes.items()) ^ set(origin.code)})
    if not changed:
        return
    warning = Diagnostic(
        Code.PROJECT_CODE_CHANGED,
        f"The project's code has changed since the run began: {', '.join(changed[:10])}.",
        "The run goes on with the new code.",
        "warn",
        details={"code": {path: hashes.get(path) for path in changed}},
    )
    with engine.edit(run_id) as edit:
        event = Warned(warning=warning.to_json())
        if all(entry.event != event for entry in edit.run.entries):
            edit.do(event)
    options.observer(edit.run, edit.entries)
