"""Joins the interpreter to the store. Every surface reads and changes runs through here."""

import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime import clock, settings
from realm_runtime.abilities import require_executable
from realm_runtime.codes import Code
from realm_runtime.edit import Edit
from realm_runtime.interpreter.commands import Answer, Command, find_work, refusal_as_recorded
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Actor,
    Entry,
    RunStarted,
    StepClaimed,
    WorkEvent,
)
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.verdicts import judge_answer, judge_params
from realm_runtime.origin import Origin
from realm_runtime.redaction import Redactor
from realm_runtime.store.database import BUSY_SECONDS, busy
from realm_runtime.store.leases import Leases
from realm_runtime.store.logs import Logs, Summary
from realm_runtime.store.registry import Registry
from realm_runtime.store.runs import Runs
from realm_runtime.store.sqlite import Sqlite


class Engine:
    """Safe to share among threads. Many processes may each have one on the same store."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.lease_seconds = settings.lease_seconds(environ)
        if environ.get("REALM_DATABASE_URL"):
            message = "REALM_DATABASE_URL is set, but this version stores runs only in SQLite."
            raise RealmError(Diagnostic(Code.VALIDATION_SETTING_INVALID, message, "Unset it."))
        home = settings.home(environ)
        self.registry = Registry(home / "workflows")
        self._database = Sqlite(home / "realm.db")
        self._logs = Logs(self._database)
        self._runs = Runs(self._logs)
        self._leases = Leases(self._database, self.lease_seconds)
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_environment(self.environ)

    def start(
        self,
        plan: Plan,
        origin: Origin,
        params: Json,
        actor: Actor,
        key: Idempotency | None = None,
        parent_run_id: str | None = None,
    ) -> Started:
        """Create a run pinned to this plan, unless its key finds one. No step is executed."""
        require_executable(plan)
        if refusal := judge_params(plan, params):
            raise RealmError(refusal)
        run_id = str(uuid.uuid4())
        with self._transaction(lock=f"{plan.id}/{key.key}" if key else run_id):
            earlier = self._logs.run_with_key(plan.id, key.key) if key else None
            if key and earlier and (match := key.match(self._runs.load(earlier), params)):
                return match
            started = RunStarted(
                format_version=FORMAT_VERSION,
                semantics_version=SEMANTICS_VERSION,
                run_id=run_id,
                workflow_id=plan.id,
                plan_digest=plan.digest,
                params=thaw(params),
                origin=origin.to_json(),
                actor=actor,
                idempotency_key=key.key if key else None,
                rerun_of=earlier,
                parent_run_id=parent_run_id,
            )
            run = RunState(plan, Entry(0, 0, clock.now(), started))
            Edit(run, 0, run.last.at, live_fences=set).follow_consequences()
            self._runs.create(run)
            if key:
                self._logs.give_key(plan.id, key.key, run_id)
        return Started(run_id, rerun_of=earlier)

    @contextmanager
    def read(self, run_id: str) -> Iterator[RunState]:
        """The run as it is now. The state is shared: use it only inside the block."""
        with self._turn():
            with self._database.transaction(lock=None):
                run = self._runs.load(run_id)
            yield run

    @contextmanager
    def edit(self, run_id: str) -> Iterator[Edit]:
        """One durable write. Other writers wait, so nothing slow belongs inside the block."""
        edit = None
        with self._turn():
            try:
                with self._database.transaction(lock=run_id):
                    run = self._runs.load(run_id)
                    at = max(clock.now(), run.last.at)
                    edit = Edit(run, run.last.version + 1, at, lambda: self._leases.live(run_id))
                    yield edit
                    if edit.entries:
                        self._runs.append(run, edit.entries)
                        self._update_leases(run, edit.entries)
            except BaseException:
                if edit and edit.entries:
                    self._runs.forget(run_id)
                raise

    def do(self, run_id: str, command: Command) -> list[Entry]:
        """One command in a write of its own."""
        with self.edit(run_id) as edit:
            edit.release_lapsed()
            return edit.do(command)

    def submit(
        self, run_id: str, step: str, answer: Json, actor: Actor, trace: Sequence[JsonObject] = ()
    ) -> list[Entry]:
        """Answer an agent step. A refusal by its schema is recorded, and then raised."""
        with self.read(run_id) as run:
            work = find_work(run.plan, step)
        verdict = judge_answer(run.plan.steps[work.step], answer, self.redactor.value, trace)
        with self.edit(run_id) as edit:
            edit.release_lapsed()
            edit.do(Answer(work, verdict, actor))
            refusal = verdict.refusal and refusal_as_recorded(edit.run, work, verdict.refusal)
        if refusal:
            raise RealmError(refusal)
        return edit.entries

    def resolve(self, prefix: str) -> str:
        with self._turn():
            return self._logs.resolve(prefix)

    def runs(
        self,
        *,
        workflow_id: str | None = None,
        phases: Sequence[str] = (),
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Summary]:
        with self._turn():
            return self._logs.latest(
                workflow_id=workflow_id, phases=phases, limit=limit, offset=offset
            )

    def live_fences(self, run_id: str) -> set[int]:
        with self._turn():
            return self._leases.live(run_id)

    def renew(self, held: Iterable[tuple[str, int]]) -> None:
        with self._transaction(lock="leases"):
            self._leases.renew(held)

    def _update_leases(self, run: RunState, entries: Sequence[Entry]) -> None:
        for entry in entries:
            event = entry.event
            if isinstance(event, WorkEvent) and event.fence is not None:
                if not run.holds(event.work, event.fence):
                    self._leases.drop(run.run_id, event.fence)
                elif isinstance(event, StepClaimed):
                    self._leases.grant(run.run_id, event.fence)

    @contextmanager
    def _transaction(self, lock: str) -> Iterator[None]:
        with self._turn(), self._database.transaction(lock):
            yield

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """This thread's turn at the connection and the states."""
        if not self._lock.acquire(timeout=2 * BUSY_SECONDS):
            raise busy()
        try:
            yield
        finally:
            self._lock.release()
