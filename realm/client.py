"""The Python API's handle on a store."""

import asyncio
import os
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from realm.reading import Reader
from realm.results import Run
from realm.workflows import Workflow
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.session import drive
from realm_runtime.engine import Engine
from realm_runtime.interpreter import commands
from realm_runtime.interpreter.decisions import find_work
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.idempotency import Idempotency
from realm_runtime.projects import Project, Projects
from realm_runtime.store.outbox import Queue
from realm_runtime.system import settings
from realm_runtime.system.threads import in_thread
from realm_runtime.workers.agent.options import AgentOptions

Result = TypeVar("Result")
AnyPath: TypeAlias = str | os.PathLike[str]


class Realm(Reader):
    """Starts, moves and reads runs. Wherever a run's id is taken, a unique prefix is enough.

    Every refusal is raised as a RealmError. With `advance`, a call goes on to run the auto steps
    that become ready.
    """

    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        project: AnyPath | None = None,
        extensions_module: AnyPath | None = None,
        channel: str = "python",
    ) -> None:
        """`home` defaults to $REALM_HOME, then ~/.realm. `channel` is named on the record."""
        variables = dict(os.environ if environ is None else environ)
        if home is not None:
            variables["REALM_HOME"] = os.fspath(home)
        self._actor = settings.actor(variables, channel)
        folder, module = (
            Path(path).absolute() if path else None for path in (project, extensions_module)
        )
        super().__init__(Engine(variables, Projects(variables, folder, module)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.close()

    def register(self, workflow: Workflow) -> None:
        """Store a workflow under its id. Open runs keep the plan that they began with."""
        engine = self._engine
        engine.registry.put(workflow.plan, engine.with_code(workflow.plan, workflow.origin))

    def unregister(self, workflow_id: str) -> None:
        """Its runs stay readable, and open ones can still finish."""
        self._engine.registry.remove(workflow_id)

    def load_project(self, workflow: Workflow) -> Project:
        """Load a workflow's code and secrets now, to learn of their faults before a run exists."""
        return self._engine.projects.load(workflow.plan, workflow.origin)

    def start(
        self,
        workflow: Workflow | str,
        params: JsonObject | None = None,
        *,
        idempotency_key: str | None = None,
        advance: bool = True,
    ) -> Run:
        """Start a run of a workflow or a registered id, or return the run that has the key."""
        if isinstance(workflow, str):
            workflow = self.workflow(workflow)
        if advance:
            self.load_project(workflow)
        run = self._start(workflow, params, idempotency_key, queue=None)
        if not (advance and run.owed):
            return run
        return replace(self.drive(run.run_id), warnings=run.warnings, deduped=run.deduped)

    def dispatch(
        self,
        workflow: Workflow | str,
        params: JsonObject | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Run:
        """Start a run and execute nothing. If Temporal is configured, the workers take it."""
        from realm_runtime.dispatch import temporal_dispatcher

        if (dispatcher := temporal_dispatcher(self._engine)) is None:
            return self.start(workflow, params, idempotency_key=idempotency_key, advance=False)

        async def hand_over() -> Run:
            await dispatcher.require_ready()
            run = self._start(workflow, params, idempotency_key, dispatcher.queue)
            with suppress(RealmError):  # It is stored, so a worker's sweep finds it.
                await dispatcher.wake(run.run_id)
            return run

        return run_to_end(hand_over())

    def submit(self, run_id: str, step: str, answer: JsonObject, *, advance: bool = True) -> Run:
        """Answer an agent step."""
        run_id = self._engine.resolve(run_id)
        self._engine.submit(run_id, step, answer, self._actor)
        return self._after(run_id, advance)

    def respond(
        self,
        run_id: str,
        gate: str | None,
        choice: str,
        *,
        note: str | None = None,
        by: str | None = None,
        advance: bool = True,
    ) -> Run:
        """Answer a gate, named by its id or its step. With None, just one must be open."""
        actor = settings.actor(self._engine.environ, self._actor["channel"], by)
        with self._engine.read(self._engine.resolve(run_id)) as run:
            ids = {each.opened.step: gate_id for gate_id, each in run.gates.items()}
            if gate is None and len(candidates := run.open_gates or ids) == 1:
                gate = next(iter(candidates))
        gate_id = ids.get(gate or "", gate or "")
        self._engine.do(run.run_id, commands.Respond(gate_id, choice, actor, note))
        return self._after(run.run_id, advance)

    def drive(self, run_id: str, agent: AgentOptions | None = None, *, concurrency: int = 4) -> Run:
        """Do all the work that can be done: auto steps and, given `agent`, agent steps."""
        return run_to_end(self.drive_async(run_id, DriveOptions(agent, concurrency)))

    async def drive_async(self, run_id: str, options: DriveOptions) -> Run:
        """`drive` for a running event loop. Cancelling it leaves the run open."""
        run_id = await in_thread(lambda: self._engine.resolve(run_id))
        stops = await drive(self._engine, run_id, self._actor, options)
        run: Run = await in_thread(lambda: self._snapshot(run_id, stops))
        return run

    def abandon(
        self, run_id: str, reason: str = "Abandoned on request.", *, swept: bool = False
    ) -> Run:
        """End an open run without its finalizers."""
        arm = "cleanup_sweep" if swept else "abandon_requested"
        return self._do(run_id, commands.Abandon(reason, self._actor, arm))

    def resume(self, run_id: str, from_step: str) -> Run:
        """Reopen a failed or abandoned run. Completed steps are kept, and nothing is executed."""
        return self._do(run_id, commands.Resume(self._work(run_id, from_step).step, self._actor))

    def reclaim(self, run_id: str, step: str) -> Run:
        """Free a step's claim, so that it runs again, whatever its holder has done."""
        return self._do(run_id, commands.Reclaim(self._work(run_id, step), self._actor))

    def settle(
        self,
        run_id: str,
        step: str,
        output: JsonObject | None = None,
        *,
        failed: str | None = None,
        by: str | None = None,
    ) -> Run:
        """Record what became of an interrupted or stopped step: its output, or why it failed."""
        run_id = self._engine.resolve(run_id)
        actor = settings.actor(self._engine.environ, self._actor["channel"], by)
        self._engine.settle(run_id, step, output, failed, actor)
        return self._snapshot(run_id)

    def restart(self, run_id: str, step: str) -> Run:
        """Drop a stopped agent step's conversation. Its tool calls may then be made again."""
        return self._do(run_id, commands.Restart(self._work(run_id, step), self._actor))

    def void_finalizer(self, run_id: str, step: str) -> Run:
        with self._engine.read(self._engine.resolve(run_id)) as run:
            claim = run.claims.get(Work(step))
            if claim and claim.fence in self._engine.live_fences(run.run_id):
                message, hint = f"The finalizer '{step}' is running.", "Let it finish."
                raise RealmError(Diagnostic(Code.STATE_STEP_ALREADY_CLAIMED, message, hint))
        return self._do(run_id, commands.Void(step, self._actor))

    def purge(self, run_id: str, *, dry_run: bool = False) -> str:
        """Delete an ended run for good, and return its whole id."""
        run_id = self._engine.resolve(run_id)
        self._engine.purge(run_id, dry_run=dry_run)
        return run_id

    def _start(
        self,
        workflow: Workflow | str,
        params: JsonObject | None,
        key: str | None,
        queue: Queue | None,
    ) -> Run:
        found = self.workflow(workflow) if isinstance(workflow, str) else workflow
        started = self._engine.start(
            found.plan,
            found.origin,
            {} if params is None else params,
            self._actor,
            Idempotency(key) if key else None,
            queue=queue,
        )
        return replace(
            self._snapshot(started.run_id), warnings=started.warnings, deduped=started.deduped
        )

    def _work(self, run_id: str, name: str) -> Work:
        with self._engine.read(self._engine.resolve(run_id)) as run:
            return find_work(run, name)

    def _do(self, run_id: str, command: commands.Command) -> Run:
        run_id = self._engine.resolve(run_id)
        self._engine.do(run_id, command)
        return self._snapshot(run_id)

    def _after(self, run_id: str, advance: bool) -> Run:
        run = self._snapshot(run_id)
        return self.drive(run_id) if advance and run.owed else run


def run_to_end(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine from plain code, even where a loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, coroutine).result()
    return asyncio.run(coroutine)
