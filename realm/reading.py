"""The half of the Python API that changes no run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from realm.awaiting import awaitable
from realm.events import Events
from realm.records.state import record_json
from realm.results import FINAL_PHASES, Run, RunSummary
from realm.workflows import Workflow
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.drive.runtime import Runtime
from realm_runtime.engine import Summary
from realm_runtime.projects import Project
from realm_runtime.projects.fingerprint import fingerprint
from realm_runtime.system import clock
from realm_runtime.verify.bundle import verify
from realm_runtime.views import Finding, RunView, Spending
from realm_runtime.views.bills import By, bill

_DOUBTS_LISTED_FOR = timedelta(days=7)
"""Of work that the end of its run cut off. A dismissal ends that sooner."""


class Reader:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def workflow(self, workflow_id: str) -> Workflow:
        found = self.runtime.registry.get(workflow_id)
        return Workflow(found.plan, found.origin, is_checked=found.is_checked)

    def workflows(self) -> tuple[list[Workflow], list[Diagnostic]]:
        """The registered workflows by id, and a diagnostic for each that cannot be read."""
        readable, unreadable = self.runtime.registry.everything()
        workflows = [Workflow(it.plan, it.origin, is_checked=it.is_checked) for it in readable]
        return workflows, unreadable

    def unused_plans(self, idle_for: timedelta) -> list[str]:
        """The ids of agent-made workflows that were neither sent nor run for this long."""
        engine, since = self.runtime, clock.now() - _ms(idle_for)
        return [
            found.plan.id
            for found in engine.registry.everything()[0]
            if found.plan.origin == "agent"
            and found.registered_at <= since
            and all(r.updated_at <= since for r in engine.runs(workflow_id=found.plan.id, limit=1))
        ]

    def view(self, run_id: str) -> RunView:
        """What Realm's own surfaces render. Unlike `state`, its shape is not promised to stay."""
        return self.runtime.view(self.runtime.resolve(run_id))

    def project_of(self, run_id: str) -> Project:
        """Like `view`, it is for Realm's own surfaces."""
        with self.runtime.read(self.runtime.resolve(run_id)) as run:
            return self.runtime.project_of(run)

    def state(self, run_id: str) -> Run:
        return Run.of(self.view(run_id))

    def plan_of(self, run_id: str) -> Plan:
        """The plan to which a run is pinned."""
        return self.view(run_id).plan

    def version_of(self, run_id: str) -> int:
        """It rises with each write to the run."""
        return self.view(run_id).version

    def prompts_of(self, run_id: str) -> dict[str, str]:
        """The prompt of each agent step that is ready, or that was answered with no claim."""
        return {str(work): text for work, text in self.view(run_id).outside_prompts.items()}

    def inspect(self, run_id: str) -> JsonObject:
        """The whole record, as `realm run inspect --json` prints it."""
        record: JsonObject = thaw(record_json(self.view(run_id)))
        return record

    def script_of(self, run_id: str) -> JsonObject:
        """The run's model turns, redacted, in the form that the provider `script` replays."""
        from realm_runtime.workers.agent.recording import script_of

        with self.runtime.read(self.runtime.resolve(run_id)) as run:
            return script_of(run, self.runtime.redactor_for(run))

    def export(self, run_id: str) -> JsonObject:
        """The run's plan and events as one self-contained value."""
        return self.runtime.export(self.runtime.resolve(run_id))

    def verify(self, run_id: str) -> None:
        """Raises RealmError unless the record is whole and tells a possible history."""
        verify(self.export(run_id))

    def check(self) -> list[Diagnostic]:
        """Every fault of the database, the registrations and the runs' records."""
        hint = "Restore a backup with: realm db restore FILE"
        faults = [
            Diagnostic(Code.ENGINE_STORE_FAILED, line, hint) for line in self.runtime.damage()
        ]
        for run in self.runs(evals=True):
            try:
                self.verify(run.run_id)
            except RealmError as error:
                if error.code != Code.STATE_RUN_NOT_FOUND:
                    fault = error.diagnostic
                    faults.append(replace(fault, message=f"Run {run.run_id}: {fault.message}"))
        return faults + self.workflows()[1]

    def drift(self, run_id: str) -> dict[str, str]:
        """Each file of the project's code when the run began: `same`, `DIFFERS` or `MISSING`."""
        view = self.view(run_id)
        project = self.project_of(run_id)
        now = fingerprint(view.plan, project)
        return {
            path: "MISSING" if path not in now else "same" if now[path] == then else "DIFFERS"
            for path, then in project.origin.code
        }

    def run_with_key(self, workflow_id: str, idempotency_key: str) -> str | None:
        return self.runtime.run_with_key(workflow_id, idempotency_key)

    def runs(
        self,
        *,
        workflow_id: str | None = None,
        phase: str | Sequence[str] | None = None,
        limit: int | None = None,
        offset: int = 0,
        since: timedelta | None = None,
        evals: bool = False,
        find: str = "",
    ) -> list[RunSummary]:
        """List runs, latest change first. `find` searches keys, params, outputs and ids."""
        phases = [phase] if isinstance(phase, str) else phase or ()
        rows = self.runtime.runs(
            workflow_id=workflow_id,
            phases=phases,
            limit=limit,
            offset=offset,
            since=_ago(since),
            with_evals=evals,
            find=find,
        )
        return self._summaries(rows)

    def _summaries(self, rows: Sequence[Summary]) -> list[RunSummary]:
        labels = self.runtime.labels([row.run_id for row in rows])
        return [RunSummary.of(row, labels[row.run_id]) for row in rows]

    def cost(self, *, since: timedelta | None = None, by: By = "workflow") -> list[JsonObject]:
        """Give the rows of `realm cost`."""
        return bill(self.runtime.replies(_ago(since)), by)

    def costs_of(self, run_ids: Sequence[str]) -> dict[str, JsonObject]:
        """Give each run's cost. The ids must be whole."""
        spent = {run_id: Spending() for run_id in run_ids}
        for run_id, _, entry in self.runtime.replies(run_ids=run_ids):
            spent[run_id].add([entry])
        return {run_id: each.to_json() for run_id, each in spent.items()}

    def events(self, run_id: str, *, follow: bool = True) -> Events:
        """What has happened and, if it is to `follow`, what happens until the run is over."""
        return Events(self.runtime, run_id, follow)

    def stuck_runs(
        self, idle_for: timedelta, workflow_id: str | None = None, find: str = ""
    ) -> list[RunSummary]:
        stuck = []
        since = clock.now() - _ms(_DOUBTS_LISTED_FOR)
        rows = self.runtime.runs(workflow_id=workflow_id, unfinished=True, find=find)
        ended = self.runtime.runs(
            workflow_id=workflow_id,
            phases=["aborted", "abandoned", "failed"],
            since=since,
            find=find,
        )
        for row in dict.fromkeys([*rows, *ended]):
            try:
                view = self.runtime.view(row.run_id)
                findings = view.findings(_ms(idle_for))
                was_cut = view.halt or view.phase == "abandoned"
                if was_cut and not (view.revised or view.dismissal):
                    findings += (each for each in view.remarks if each.kind == "failed_in_doubt")
            except RealmError as error:
                findings = [Finding("record_unreadable", error.diagnostic.message)]
            if findings:
                label = self.runtime.labels([row.run_id])[row.run_id]
                stuck.append(RunSummary.of(row, label, findings))
        return stuck

    def unfinished_runs(self, workflow_id: str | None, idle_for: timedelta) -> list[RunSummary]:
        """Open runs, and ended ones that owe finalizers."""
        return self._unchanged(
            self.runtime.runs(workflow_id=workflow_id, unfinished=True), idle_for
        )

    def idle_runs(self, idle_for: timedelta) -> list[RunSummary]:
        """Open runs that are neither waiting nor being worked on."""
        quiet = self._unchanged(self.runtime.runs(phases=["running"]), idle_for)
        return [run for run in quiet if not self._is_busy(run.run_id)]

    def _is_busy(self, run_id: str) -> bool:
        with suppress(RealmError):
            return bool(self.runtime.live_fences(run_id) or self.view(run_id).waits)
        return False

    def old_runs(self, age: timedelta, workflow_id: str | None = None) -> list[RunSummary]:
        ended = self.runtime.runs(workflow_id=workflow_id, phases=FINAL_PHASES)
        return self._unchanged([row for row in ended if not row.unfinished], age)

    def _unchanged(self, rows: Sequence[Summary], duration: timedelta) -> list[RunSummary]:
        since = clock.now() - _ms(duration)
        return self._summaries([row for row in rows if row.updated_at <= since])

    workflow_async = awaitable(workflow)
    workflows_async = awaitable(workflows)
    unused_plans_async = awaitable(unused_plans)
    view_async = awaitable(view)
    project_of_async = awaitable(project_of)
    state_async = awaitable(state)
    plan_of_async = awaitable(plan_of)
    version_of_async = awaitable(version_of)
    prompts_of_async = awaitable(prompts_of)
    inspect_async = awaitable(inspect)
    script_of_async = awaitable(script_of)
    export_async = awaitable(export)
    verify_async = awaitable(verify)
    check_async = awaitable(check)
    drift_async = awaitable(drift)
    run_with_key_async = awaitable(run_with_key)
    runs_async = awaitable(runs)
    cost_async = awaitable(cost)
    costs_of_async = awaitable(costs_of)
    stuck_runs_async = awaitable(stuck_runs)
    unfinished_runs_async = awaitable(unfinished_runs)
    idle_runs_async = awaitable(idle_runs)
    old_runs_async = awaitable(old_runs)


def _ago(age: timedelta | None) -> int:
    return 0 if age is None else max(clock.now() - _ms(age), 0)


def _ms(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)
