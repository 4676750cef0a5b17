"""`realm worker` and `realm listen`: setting them up, and stopping them."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from realm import AgentOptions, DriveOptions, Workflow
from realm.cli.terminal import printable, tell
from realm.cli.triggered import triggered_workflows
from realm.listen.app import Limits, Webhooks
from realm.listen.hooks import mounted
from realm.web.serving import Listener
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_VALUE_BYTES, MIB
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.dispatch import temporal_dispatcher
from realm_runtime.dispatch.local import LocalDispatcher
from realm_runtime.dispatch.runner import Runner, log
from realm_runtime.engine import Engine
from realm_runtime.models import check_choice
from realm_runtime.projects import Projects
from realm_runtime.system import settings
from realm_runtime.workers.agent.aliases import bound_models


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def start_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(level.upper())
    log.propagate = False


def work(agent: AgentOptions, most_runs: int, project: Path, grace_seconds: float) -> int:
    environ = dict(os.environ)
    if not environ.get("REALM_TEMPORAL_ADDRESS"):
        hint = (
            "Set it to Temporal's HOST:PORT. On one machine, use `realm agent` or `realm listen`."
        )
        raise RealmError(Diagnostic(Code.USAGE, "REALM_TEMPORAL_ADDRESS is not set.", hint))
    if agent.model.model or agent.model.script or agent.model.module:
        check_choice(agent.model, environ)
    if not environ.get("REALM_DATABASE_URL"):
        log.warning("REALM_DATABASE_URL is not set, so only this machine's runs can be driven")
    engine = _engine_once_available(environ, project)
    runner, dispatcher = _runner(engine, "worker", agent, most_runs), temporal_dispatcher(engine)
    assert dispatcher is not None

    async def until_signalled() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await dispatcher.work(runner, stop, grace_seconds)

    with closing(engine):
        asyncio.run(until_signalled())
    return _exit_soon(0)


def _engine_once_available(environ: dict[str, str], project: Path) -> Engine:
    while True:
        try:
            return Engine(environ, Projects(environ, project), local_project=project)
        except RealmError as error:
            if Is.RETRYABLE not in classes_of(error.code):
                raise
            log.warning("%s", error)
            time.sleep(1)


def listen(
    paths: Sequence[Path],
    agent: AgentOptions,
    most_runs: int,
    project: Path,
    bind: Callable[[], Listener],
    limits: Limits,
    grace_seconds: float,
) -> int:
    environ = dict(os.environ)
    hooks = mounted(triggered_workflows(paths), environ)
    engine = Engine(environ, Projects(environ, project))
    remote = temporal_dispatcher(engine)
    for hook in hooks.values() if remote is None else ():
        _require_runnable(engine, hook.workflow, agent)
    listener = bind()
    for path, hook in hooks.items():
        plan = hook.workflow.plan
        engine.registry.put(plan, engine.with_code(plan, hook.workflow.origin))
        if hook.trigger.auth.mode == "none":
            log.warning("%s has 'mode: none', so anyone who reaches it can start a run", path)
        if hook.trigger.auth.mode == "github" and "body" in hook.trigger.params_map.values():
            log.warning(
                "%s takes the whole body as a param, so an event over %d MiB is refused and lost. "
                "Have 'params_map' take only what the run needs",
                path,
                MAX_VALUE_BYTES // MIB,
            )
    tell(f"Realm is listening at {listener.url} for {', '.join(hooks)}")
    actor = settings.actor(environ, "listen")

    async def serve() -> bool:
        if remote:
            handing_over = asyncio.create_task(remote.serve())
            is_clean = await listener.serve(Webhooks(engine, actor, hooks, remote, limits))
            handing_over.cancel()
            return is_clean
        ids = {hook.workflow.plan.id for hook in hooks.values()}
        local = LocalDispatcher(_runner(engine, "listen", agent, most_runs), ids)
        webhooks = Webhooks(engine, actor, hooks, local, limits)
        stop = asyncio.Event()
        working = asyncio.create_task(local.work(stop, grace_seconds, webhooks.is_crowded))
        is_clean = await listener.serve(webhooks, on_closing=stop.set)
        await working
        return is_clean

    return _exit_soon(0 if asyncio.run(serve()) else 1)


def _exit_soon(status: int) -> int:
    """Python waits for every thread at exit, even that of a handler which never returns."""
    timer = threading.Timer(1, os._exit, [status])
    timer.daemon = True
    timer.start()
    return status


def _require_runnable(engine: Engine, workflow: Workflow, agent: AgentOptions) -> None:
    """A listener that could drive nothing should say so now, and not after each 202."""
    project = engine.projects.load(workflow.plan, workflow.origin)
    for model in bound_models(workflow.plan, agent, lambda: project.models).values():
        check_choice(model, engine.environ)
    plan = workflow.plan
    handlers = {step.handler for step in plan.step_list if step.handler}
    adapters = {
        plan.services[step.uses_service].adapter for step in plan.step_list if step.uses_service
    }
    for name in sorted((handlers - set(project.handlers)) | (adapters - set(project.adapters))):
        log.warning(
            "Runs of '%s' will stop where they need '%s', which is not registered", plan.id, name
        )


def _runner(engine: Engine, channel: str, agent: AgentOptions, most_runs: int) -> Runner:
    options = DriveOptions(agent, on_server_stderr=lambda id, line: log.info("[%s] %s", id, line))
    return Runner(engine, settings.actor(engine.environ, channel), options, most_runs)
