"""The half of the Python API that changes no run."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from realm.results import Run, RunSummary
from realm.workflows import Workflow
from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, thaw
from realm_runtime.audit.bundle import bundle_of, verify
from realm_runtime.engine import Engine, housekeeping
from realm_runtime.interpreter.events import Produced
from realm_runtime.interpreter.prompts import Prompt, prompt_for
from realm_runtime.system import clock
from realm_runtime.views.cost import cost_of
from realm_runtime.views.evidence import evidence_of
from realm_runtime.views.health import obstacles
from realm_runtime.views.moves import next_moves
from realm_runtime.views.next_actions import ready_for_agent
from realm_runtime.views.state import state_of


class Reader:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def workflow(self, workflow_id: str) -> Workflow:
        registration = self._engine.registry.get(workflow_id)
        return Workflow(registration.plan, registration.origin)

    def workflows(self) -> tuple[list[Workflow], list[Diagnostic]]:
        """The registered workflows by id, and a diagnostic for each that cannot be read."""
        readable, unreadable = self._engine.registry.everything()
        return [Workflow(found.plan, found.origin) for found in readable], unreadable

    def unused_plans(self, idle_for: timedelta) -> list[str]:
        """The ids of agent-made workflows that were neither sent nor run for this long."""
        engine, since = self._engine, clock.now() - _ms(idle_for)
        return [
            found.plan.id
            for found in engine.registry.everything()[0]
            if found.plan.origin == "agent"
            and found.registered_at <= since
            and all(r.updated_at <= since for r in engine.runs(workflow_id=found.plan.id, limit=1))
        ]

    def state(self, run_id: str) -> Run:
        return self._snapshot(self._engine.resolve(run_id))

    def plan_of(self, run_id: str) -> Plan:
        """The plan to which a run is pinned."""
        with self._engine.read(self._engine.resolve(run_id)) as run:
            return run.plan

    def version_of(self, run_id: str) -> int:
        """It rises with each write to the run."""
        with self._engine.read(self._engine.resolve(run_id)) as run:
            return run.last.version

    def prompts_of(self, run_id: str) -> dict[str, str]:
        """The prompt of each agent step that is ready, or that was answered with no claim."""
        with self._engine.read(self._engine.resolve(run_id)) as run:
            events = (entry.event for entry in run.entries)
            answered = [
                e.work for e in events if isinstance(e, Produced) and e.actor and not e.fence
            ]
            secrets = self._engine.redactor_for(run)
            prompts = {
                w: prompt_for(run, w, run.last.at, secrets)
                for w in (*answered, *ready_for_agent(run))
            }
        return {str(work): each.text for work, each in prompts.items() if isinstance(each, Prompt)}

    def inspect(self, run_id: str) -> JsonObject:
        """The whole record, as `realm run inspect --json` prints it."""
        engine = self._engine
        with engine.read(engine.resolve(run_id)) as run:
            evidence, live = evidence_of(run), engine.live_fences(run.run_id)
            record: JsonObject = thaw(
                state_of(run, evidence, live, engine.redactor_for(run))
                | {
                    "model": run.last_drive and run.last_drive.model,
                    "model_aliases": run.last_drive and run.last_drive.aliases,
                    "limits": run.last_drive and run.last_drive.limits,
                    "next_moves": [move.to_json() for move in next_moves(run, live)],
                    "cost": cost_of(run.entries),
                    "evidence": evidence.finished,
                    "unfinished": evidence.unfinished,
                }
            )
        return record

    def script_of(self, run_id: str) -> JsonObject:
        """The run's model turns, redacted, in the form that the provider `script` replays."""
        from realm_runtime.workers.agent.recording import script_of

        with self._engine.read(self._engine.resolve(run_id)) as run:
            return script_of(run, self._engine.redactor_for(run))

    def export(self, run_id: str) -> JsonObject:
        """The run's plan and events as one self-contained value."""
        return bundle_of(self._engine, self._engine.resolve(run_id))

    def verify(self, run_id: str) -> None:
        """Raises RealmError unless the record is whole and tells a possible history."""
        verify(self.export(run_id))

    def check(self) -> list[Diagnostic]:
        """Every fault of the database, the registrations and the runs' records."""
        hint = "Restore a backup with: realm db restore FILE"
        faults = [Diagnostic("ENGINE_STORE_FAILED", line, hint) for line in self._engine.damage()]
        for run in self.runs():
            try:
                self.verify(run.run_id)
            except RealmError as error:
                if error.code != "STATE_RUN_NOT_FOUND":
                    fault = error.diagnostic
                    faults.append(replace(fault, message=f"Run {run.run_id}: {fault.message}"))
        return faults + self.workflows()[1]

    def drift(self, run_id: str) -> dict[str, str]:
        """Each file of the project's code when the run began: `same`, `DIFFERS` or `MISSING`."""
        with self._engine.read(self._engine.resolve(run_id)) as run:
            origin = Origin.from_json(run.start.origin)
        now = self._engine.projects.fingerprint(run.plan, origin)
        return {
            path: "MISSING" if path not in now else "same" if now[path] == then else "DIFFERS"
            for path, then in origin.code
        }

    def run_with_key(self, workflow_id: str, idempotency_key: str) -> str | None:
        return self._engine.run_with_key(workflow_id, idempotency_key)

    def runs(
        self,
        *,
        workflow_id: str | None = None,
        phase: str | Sequence[str] | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[RunSummary]:
        """Runs, latest change first."""
        rows = self._engine.runs(
            workflow_id=workflow_id,
            phases=[phase] if isinstance(phase, str) else phase or (),
            limit=limit,
            offset=offset,
        )
        return [RunSummary.of(row) for row in rows]

    def stuck_runs(self, idle_for: timedelta, workflow_id: str | None = None) -> list[RunSummary]:
        found = housekeeping.stuck(self._engine, _ms(idle_for), workflow_id)
        return [RunSummary.of(row, findings) for row, findings in found]

    def unfinished_runs(self, workflow_id: str | None, idle_for: timedelta) -> list[RunSummary]:
        """Open runs, and ended ones that owe finalizers."""
        since = clock.now() - _ms(idle_for)
        rows = self._engine.runs(workflow_id=workflow_id, unfinished=True)
        return [RunSummary.of(row) for row in rows if row.updated_at <= since]

    def idle_runs(self, idle_for: timedelta) -> list[RunSummary]:
        return list(map(RunSummary.of, housekeeping.idle(self._engine, _ms(idle_for))))

    def old_runs(self, age: timedelta, workflow_id: str | None = None) -> list[RunSummary]:
        rows = housekeeping.ended_before(self._engine, _ms(age), workflow_id)
        return list(map(RunSummary.of, rows))

    def _snapshot(self, run_id: str, stops: Sequence[Diagnostic] | None = None) -> Run:
        engine = self._engine
        with engine.read(run_id) as run:
            live = engine.live_fences(run_id)
            stops = obstacles(run, live) if stops is None else stops
            return Run.of(run, engine.redactor_for(run), stops, live)


def _ms(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)
