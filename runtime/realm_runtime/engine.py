"""Joins the interpreter to the store. Every surface reads and changes runs through here."""

import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime import clock, settings
from realm_runtime.codes import Code
from realm_runtime.edit import Edit
from realm_runtime.interpreter.answers import refusal_as_recorded
from realm_runtime.interpreter.commands import Answer, Command
from realm_runtime.interpreter.decisions import find_work
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Actor,
    Entry,
    RunStarted,
    StepClaimed,
    Warned,
    WorkEvent,
)
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.verdicts import exposure, judge_answer, judge_params
from realm_runtime.origin import Origin
from realm_runtime.projects import DeclaredSecrets, Projects
from realm_runtime.redaction import Redactor
from realm_runtime.redaction.environment import environment_secrets
from realm_runtime.store.database import BUSY_SECONDS, Database, busy
from realm_runtime.store.leases import Leases
from realm_runtime.store.logs import Logs, Summary
from realm_runtime.store.registry import Registry
from realm_runtime.store.runs import Runs
from realm_runtime.store.sqlite import Sqlite


class Engine:
    """Safe to share among threads. Many processes may each have one on the same store."""

    def __init__(
        self,
        environ: Mapping[str, str],
        projects: Projects | None = None,
        database: Database | None = None,
    ) -> None:
        self.environ = environ
        self.projects = projects or Projects(environ)
        self._redactors = lru_cache(32)(self._redactor_with)
        self.lease_seconds = settings.lease_seconds(environ)
        if environ.get("REALM_DATABASE_URL"):
            message = "REALM_DATABASE_URL is set, but this version stores runs only in SQLite."
            raise RealmError(Diagnostic(Code.VALIDATION_SETTING_INVALID, message, "Unset it."))
        home = settings.home(environ)
        self.registry = Registry(home / "workflows")
        self._database = database or Sqlite(home / "realm.db")
        self._logs = Logs(self._database)
        self._runs = Runs(self._logs)
        self._leases = Leases(self._database, self.lease_seconds)
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def redactor(self, origin: Origin) -> Redactor:
        """Hides the environment's values, and the secrets that the project declares."""
        return self._redactors(self.projects.secrets(origin))

    def redactor_of(self, run_id: str) -> Redactor:
        with self.read(run_id) as run:
            return self.redactor_for(run)

    def redactor_for(self, run: RunState) -> Redactor:
        return self.redactor(Origin.from_json(run.start.origin))

    def _redactor_with(self, declared: DeclaredSecrets) -> Redactor:
        return Redactor(
            environment_secrets(self.environ, declared.not_secret), dict(declared.values)
        )

    def with_code(self, plan: Plan, origin: Origin) -> Origin:
        return replace(origin, code=tuple(self.projects.fingerprint(plan, origin).items()))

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
        if refusal := judge_params(plan, params):
            raise RealmError(refusal)
        exposed = exposure(self.redactor(origin), params, "The run's params")
        run_id, origin_json = str(uuid.uuid4()), self.with_code(plan, origin).to_json()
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
                origin=origin_json,
                actor=actor,
                idempotency_key=key.key if key else None,
                rerun_of=earlier,
                parent_run_id=parent_run_id,
            )
            run = RunState(plan, Entry(0, 0, clock.now(), started))
            edit = Edit(run, 0, run.last.at, live_fences=set)
            edit.follow_consequences()
            if exposed:
                edit.do(Warned(warning=exposed.to_json()))
            self._runs.create(run)
            entries = tuple(run.entries)
            if key:
                self._logs.give_key(plan.id, key.key, run_id)
        return Started(
            run_id,
            rerun_of=earlier,
            warnings=(exposed.message,) if exposed else (),
            entries=entries,
        )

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
        """One command in a write of its own. An expiry that it meets is kept if it is refused."""
        refusal = None
        with self.edit(run_id) as edit:
            edit.catch_up_with_time()
            try:
                edit.do(command)
            except RealmError as error:
                refusal = error
        if refusal:
            raise refusal
        return edit.entries

    def submit(
        self, run_id: str, step: str, answer: Json, actor: Actor, trace: Sequence[JsonObject] = ()
    ) -> list[Entry]:
        """Answer an agent step. A refusal by its schema is recorded, and then raised."""
        with self.read(run_id) as run:
            work = find_work(run, step)
            secrets, noted = self.redactor_for(run), list(run.traces.get(work, ()))
        verdict = judge_answer(run.plan.steps[work.step], answer, secrets, trace, noted)
        entries = self.do(run_id, Answer(work, verdict, actor))
        if verdict.refusal:
            with self.read(run_id) as run:
                if refusal := refusal_as_recorded(run, work, verdict.refusal):
                    raise RealmError(refusal)
        return entries

    def resolve(self, prefix: str) -> str:
        with self._turn():
            return self._logs.resolve(prefix)

    def runs(
        self,
        *,
        workflow_id: str | None = None,
        phases: Sequence[str] = (),
        unfinished: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Summary]:
        with self._turn():
            return self._logs.latest(
                workflow_id=workflow_id,
                phases=phases,
                unfinished=unfinished,
                limit=limit,
                offset=offset,
            )

    def live_fences(self, run_id: str) -> set[int]:
        with self._turn():
            return self._leases.live(run_id)

    def renew(self, held: Iterable[tuple[str, int]]) -> None:
        with self._transaction(lock="leases"):
            self._leases.renew(held)

    def surrender(self, run_id: str, fences: Iterable[int]) -> None:
        """Let leases lapse now, though this process lives on."""
        with self._transaction(lock=run_id):
            for fence in fences:
                self._leases.drop(run_id, fence)

    def purge(self, run_id: str, *, dry_run: bool) -> None:
        """Delete an ended run and free its idempotency key."""
        with self._transaction(lock=run_id):
            if self._logs.summary(run_id).unfinished:
                message = f"Run '{run_id}' is open or owes finalizers, so it is kept."
                raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "End it first."))
            if not dry_run:
                self._logs.delete(run_id)
                self._runs.forget(run_id)

    def run_with_key(self, workflow_id: str, key: str) -> str | None:
        with self._turn():
            return self._logs.run_with_key(workflow_id, Idempotency(key).key)

    def stored_texts(self, run_id: str) -> tuple[Summary, str, list[str]]:
        """A run's row, its plan and its events, unread and from one snapshot."""
        with self._transaction(lock=None):
            summary = self._logs.summary(run_id)
            return summary, self._logs.plan_text(summary.plan_digest), self._logs.events(run_id)

    def damage(self) -> list[str]:
        with self._turn():
            return self._database.damage()

    def _update_leases(self, run: RunState, entries: Sequence[Entry]) -> None:
        for entry in entries:
            event = entry.event
            if isinstance(event, WorkEvent) and event.fence is not None:
                if not run.holds(event.work, event.fence):
                    self._leases.drop(run.run_id, event.fence)
                elif isinstance(event, StepClaimed):
                    self._leases.grant(run.run_id, event.fence)

    @contextmanager
    def _transaction(self, lock: str | None) -> Iterator[None]:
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
