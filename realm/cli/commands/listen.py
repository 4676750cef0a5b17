import asyncio
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from realm import AgentOptions, RealmError, Workflow
from realm.cli import options as opt
from realm.cli import server_flags
from realm.cli.console import daemon
from realm.cli.console.terminal import tell
from realm.cli.env_files import tell_unread
from realm.cli.model_flags import ModelFlags, with_model_flags
from realm.cli.triggered import triggered_workflows
from realm.listen.app import Limits, Webhooks
from realm.listen.hooks import mounted
from realm.web.serving import Listener
from realm_compiler.files.origin import Origin
from realm_grammar.limits import MIB
from realm_runtime.codes import Code
from realm_runtime.dispatch import temporal_dispatcher
from realm_runtime.dispatch.chores import Chores
from realm_runtime.dispatch.local import LocalDispatcher
from realm_runtime.dispatch.runner import log
from realm_runtime.dispatch.schedules import Schedule
from realm_runtime.drive.courier import services_of
from realm_runtime.drive.runtime import Runtime
from realm_runtime.engine import SEMANTICS_VERSION
from realm_runtime.projects import Project
from realm_runtime.system import clock, settings


@with_model_flags
def main(
    flags: ModelFlags,
    workflows: Annotated[
        list[Path] | None, typer.Argument(help="Workflow files or folders. Default: this folder.")
    ] = None,
    host: server_flags.Host = "127.0.0.1",
    port: server_flags.Port = 3000,
    max_body_bytes: server_flags.MaxBodyBytes = 25 * MIB,
    body_timeout_ms: Annotated[
        int, typer.Option(min=1, help="The time for a body to arrive.")
    ] = 30_000,
    max_concurrent: Annotated[
        int, typer.Option(min=1, help="Requests to handle at once. The others wait.")
    ] = 20,
    concurrency: server_flags.Runs = 8,
    project: opt.Project = None,
    all_runs: server_flags.AllRuns = False,
    replace: opt.Replace = False,
    shutdown_drain: server_flags.ShutdownDrain = 0,
    shutdown_grace: server_flags.Grace = None,
    log_level: server_flags.LogLevel = "info",
) -> int:
    daemon.start_logging(log_level)
    grace = server_flags.grace_seconds(shutdown_grace)
    projects = opt.projects(project)
    served = triggered_workflows(workflows or [Path()])
    hooks = mounted(served, projects)
    by_workflow = {each.plan.id: projects.of(each.origin) for each in served}
    projects.deployed = list(dict.fromkeys(it.root for it in by_workflow.values() if it.root))
    agent, engine = flags.agent_options(next(iter(by_workflow.values()))), Runtime(projects)
    remote = temporal_dispatcher(engine)
    for workflow in served:
        services_of(by_workflow[workflow.plan.id])
        if remote is None:
            _require_runnable(engine, workflow, agent)
    listener, actor = (
        Listener(host, port, shutdown_drain, grace),
        settings.actor(engine.environ, "listen"),
    )
    for workflow in served:
        tell_unread(workflow.plan, home := by_workflow[workflow.plan.id])
        _register(engine, workflow, replace)
        engine.courier.watch(home.origin)
    for risk in (risk for hook in hooks.values() for risk in hook.risks()):
        log.warning("%s", risk)
    schedules = {
        each.plan.id: Schedule(engine, each.plan, each.origin, actor)
        for each in served
        if each.plan.schedule
    }
    tell(f"Realm is listening at {listener.url} for {', '.join(hooks) or '/health'}")
    for name, schedule in schedules.items():
        tell(f"The next tick of '{name}' is at {clock.to_text(schedule.next_at)}")
    limits = Limits(max_body_bytes, body_timeout_ms / 1000, max_concurrent)

    async def serve() -> bool:
        is_ours = partial(_is_ours, engine, by_workflow, all_runs)
        local = LocalDispatcher(daemon.runner(engine, "listen", agent, concurrency), is_ours)
        awaiting = [each.plan.id for each in served if each.plan.awaited_events]
        chores = Chores(engine, remote or local, [*schedules.values()], awaiting, is_ours)
        webhooks, stop = Webhooks(engine, actor, hooks, remote or local, limits), asyncio.Event()
        endless = [engine.courier.serve(), chores.serve(), *([remote.serve()] if remote else [])]
        tasks = list(map(asyncio.create_task, endless))
        driving = stop.wait() if remote else local.work(stop, grace, webhooks.is_crowded)
        working = asyncio.create_task(driving)
        is_clean = await listener.serve(webhooks, on_closing=stop.set)
        await working
        for task in tasks:
            task.cancel()
        return is_clean

    return daemon.exit_soon(0 if asyncio.run(serve()) else 1)


def _register(engine: Runtime, workflow: Workflow, replace: bool) -> None:
    """A listener starts runs from its own files, so it can do without the id."""
    try:
        engine.register(workflow.plan, workflow.origin, replace_other=replace)
    except RealmError as error:
        if error.code != Code.PROJECT_MISMATCH:
            raise
        log.warning(
            "%s That is left as it is. To take the id over, pass --replace",
            error.diagnostic.message,
        )


def _is_ours(
    engine: Runtime, by_workflow: Mapping[str, Project], all_runs: bool, run_id: str
) -> bool:
    """Another environment of the same project has its own --env-file, and its own listener."""
    start = engine.start_of(run_id)
    if all_runs or start is None or start.workflow_id not in by_workflow:
        return all_runs
    home, theirs = by_workflow[start.workflow_id].origin, Origin.from_json(start.origin)
    is_earlier = start.semantics_version < SEMANTICS_VERSION  # It recorded no file.
    return home.is_of(theirs) and (is_earlier or home.has_environment_of(theirs))


def _require_runnable(engine: Runtime, workflow: Workflow, agent: AgentOptions) -> None:
    """A listener that could drive nothing should say so now, and not after each 202."""
    plan = workflow.plan
    engine.preflight(plan, workflow.origin, agent, is_unattended=True)
    for path, part in plan.parts.items():
        project = engine.projects.load(plan, engine.projects.of(workflow.origin), path)
        handlers = set(part.handlers.values()) - set(project.handlers)
        adapters = {each.adapter for each in map(plan.service_of, part.step_list) if each}
        for name in sorted(handlers | (adapters - set(project.adapters))):
            message = "Runs of '%s' will stop where they need '%s', which is not registered"
            log.warning(message, plan.id, name)
