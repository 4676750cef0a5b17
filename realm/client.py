"""The Python API's handle on a store."""

import asyncio
import os
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from os import PathLike
from typing import Any, Self, TypeVar

from realm.results import Run, RunSummary
from realm.workflows import Workflow
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import JsonObject, thaw
from realm_runtime import clock, settings
from realm_runtime.agent.options import AgentOptions
from realm_runtime.drive.session import DriveOptions, drive
from realm_runtime.engine import Engine
from realm_runtime.report.cost import cost_of
from realm_runtime.report.evidence import evidence_of
from realm_runtime.report.state import state_of

Result = TypeVar("Result")


class Realm:
    """Starts, moves and reads runs. Wherever a run's id is taken, a unique prefix is enough.

    Every refusal is raised as a RealmError.
    """

    def __init__(
        self,
        home: str | PathLike[str] | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        channel: str = "python",
    ) -> None:
        """`home` defaults to $REALM_HOME, then ~/.realm. `channel` is named on the record."""
        variables = dict(os.environ if environ is None else environ)
        if home is not None:
            variables["REALM_HOME"] = os.fspath(home)
        self._actor = settings.actor(variables, channel)
        self._engine = Engine(variables)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.close()

    def register(self, workflow: Workflow) -> None:
        """Store a workflow under its id. Open runs keep the plan that they began with."""
        self._engine.registry.put(workflow.plan, workflow.origin)

    def unregister(self, workflow_id: str) -> None:
        """Its runs stay readable, and open ones can still finish."""
        self._engine.registry.remove(workflow_id)

    def unused_plans(self, idle_for: timedelta) -> list[str]:
        """The ids of agent-made workflows that were neither sent nor run for this long."""
        engine = self._engine
        since = clock.now() - idle_for // timedelta(milliseconds=1)
        return [
            found.plan.id
            for found in engine.registry.everything()[0]
            if found.plan.origin == "agent"
            and found.registered_at <= since
            and all(r.updated_at <= since for r in engine.runs(workflow_id=found.plan.id, limit=1))
        ]

    def workflow(self, workflow_id: str) -> Workflow:
        registration = self._engine.registry.get(workflow_id)
        return Workflow(registration.plan, registration.origin)

    def workflows(self) -> tuple[list[Workflow], list[Diagnostic]]:
        """The registered workflows by id, and a diagnostic for each that cannot be read."""
        readable, unreadable = self._engine.registry.everything()
        return [Workflow(found.plan, found.origin) for found in readable], unreadable

    def start(
        self, workflow: Workflow | str, params: JsonObject | None = None, *, advance: bool = True
    ) -> Run:
        """Start a run of a workflow, or of a registered id, and run its ready auto steps."""
        if isinstance(workflow, str):
            workflow = self.workflow(workflow)
        params = {} if params is None else params
        run_id = self._engine.start(workflow.plan, workflow.origin, params, self._actor).run_id
        return self.drive(run_id) if advance else self._snapshot(run_id)

    def submit(self, run_id: str, step: str, answer: JsonObject) -> Run:
        """Answer an agent step, and run the auto steps that become ready."""
        run_id = self._engine.resolve(run_id)
        self._engine.submit(run_id, step, answer, self._actor)
        return self.drive(run_id)

    def drive(self, run_id: str, agent: AgentOptions | None = None, *, concurrency: int = 4) -> Run:
        """Do all the work that can be done: auto steps and, given `agent`, agent steps."""
        return run_to_end(self.drive_async(run_id, DriveOptions(agent, concurrency)))

    async def drive_async(self, run_id: str, options: DriveOptions) -> Run:
        """`drive` for a running event loop. Cancelling it leaves the run open."""
        run_id = self._engine.resolve(run_id)
        stops = await drive(self._engine, run_id, self._actor, options)
        return self._snapshot(run_id, tuple(stops))

    def state(self, run_id: str) -> Run:
        return self._snapshot(self._engine.resolve(run_id))

    def plan_of(self, run_id: str) -> Plan:
        """The plan to which a run is pinned."""
        with self._engine.read(self._engine.resolve(run_id)) as run:
            return run.plan

    def inspect(self, run_id: str) -> JsonObject:
        """The whole record, as `realm run inspect --json` prints it."""
        engine = self._engine
        with engine.read(engine.resolve(run_id)) as run:
            evidence = evidence_of(run)
            record: JsonObject = thaw(
                state_of(run, evidence, engine.live_fences(run.run_id), engine.redactor)
                | {
                    "model": run.model,
                    "cost": cost_of(run.entries),
                    "evidence": evidence.finished,
                    "unfinished": evidence.unfinished,
                }
            )
        return record

    def runs(
        self,
        *,
        workflow_id: str | None = None,
        phase: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[RunSummary]:
        """Runs, latest change first."""
        rows = self._engine.runs(
            workflow_id=workflow_id, phases=[phase] if phase else [], limit=limit, offset=offset
        )
        return [RunSummary.of(row) for row in rows]

    def _snapshot(self, run_id: str, stops: tuple[Diagnostic, ...] = ()) -> Run:
        with self._engine.read(run_id) as run:
            return Run.of(run, self._engine.redactor, stops)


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
