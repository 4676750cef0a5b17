"""Joins the interpreter to the store. Every surface reads and changes runs through here."""

import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.answers import refusal_as_recorded
from realm_runtime.interpreter.commands import Answer, Command, Resume, Settle
from realm_runtime.interpreter.decisions import find_work
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Actor,
    Entry,
    Interrupted,
    RunStarted,
    StepClaimed,
    StepFailed,
    Warned,
    Work,
    WorkEvent,
)
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.interpreter.prompts import Prompt, prompt_for
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.verdicts import exposure, judge_answer, judge_params, judge_word
from realm_runtime.projects import DeclaredSecrets, Projects
from realm_runtime.redaction import Redactor
from realm_runtime.redaction.sources import hides_settings, redactor_from
from realm_runtime.store.database import BUSY_SECONDS, Database, busy
from realm_runtime.store.leases import Leases
from realm_runtime.store.logs import Logs, Summary
from realm_runtime.store.opening import open_store
from realm_runtime.store.outbox import Outbox, Queue
from realm_runtime.store.patience import patiently
from realm_runtime.store.registry import Registry
from realm_runtime.store.runs import Folded, Runs
from realm_runtime.store.shelves import Shelf
from realm_runtime.system import clock, settings

_TURNS = 256


class Engine:
    """Safe to share among threads. Many processes may each have one on the same store."""

    def __init__(
        self,
        environ: Mapping[str, str],
        projects: Projects | None = None,
        *,
        store: tuple[Database, Shelf] | None = None,
        local_project: Path | None = None,
    ) -> None:
        """With `local_project`, code is looked for there, and not where a run was started."""
        self.environ = environ
        self.projects = projects or Projects(environ)
        self.lease_seconds = settings.lease_seconds(environ)
        hides_settings(environ)  # A wrong value is refused now, not while an error is reported.
        self._database, shelf = store or open_store(environ)
        self.registry = Registry(shelf)
        self.outbox = Outbox(self._database)
        self._logs = Logs(self._database)
        self._runs = Runs(self._logs)
        self._leases = Leases(self._database, self.lease_seconds)
        self._local_project = local_project
        self._redactors = lru_cache(32)(self._redactor_with)
        self._clock = clock.SteadyClock()
        self._turns = [threading.RLock() for _ in range(_TURNS)]

    def close(self) -> None:
        self._database.close()

    def time_of(self, run: RunState) -> int:
        """Now, by the clock that the run's waits and deadlines follow."""
        return self._clock.read(run.run_id, run.last.at)

    def origin_of(self, run: RunState) -> Origin:
        origin = Origin.from_json(run.start.origin)
        return origin.moved_to(self._local_project) if self._local_project else origin

    def redactor(self, origin: Origin) -> Redactor:
        """Hides the environment's secrets, and those that the project declares."""
        return self._redactors(self.projects.secrets(origin))

    def redactor_of(self, run_id: str) -> Redactor:
        with self.read(run_id) as run:
            return self.redactor_for(run)

    def redactor_for(self, run: RunState) -> Redactor:
        return self.redactor(self.origin_of(run))

    def _redactor_with(self, declared: DeclaredSecrets) -> Redactor:
        return redactor_from(self.environ, dict(declared.values), declared.not_secret)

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
        queue: Queue | None = None,
        hidden: Sequence[str] = (),
    ) -> Started:
        """Create a run pinned to this plan, unless its key finds one. No step is executed.

        `hidden` names the variables whose values the caller took out of the params.
        """
        if refusal := judge_params(plan, params):
            raise RealmError(refusal)
        exposed = exposure(self.redactor(origin), params, "The run's params")
        while True:
            earlier = self._logs.run_with_key(plan.id, key.key) if key else None
            if key and earlier:
                with self.read(earlier) as run:
                    if match := key.match(run, plan, params):
                        return match
            started = RunStarted(
                format_version=FORMAT_VERSION,
                semantics_version=SEMANTICS_VERSION,
                run_id=str(uuid.uuid4()),
                workflow_id=plan.id,
                plan_digest=plan.digest,
                params=thaw(params),
                origin=self.with_code(plan, origin).to_json(),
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
            if hidden:
                edit.do(Warned(warning=marks.hidden(None, "the run's params", hidden).to_json()))
            warnings, entries = (exposed.message,) if exposed else (), tuple(run.entries)
            if self._created(run, queue):
                return Started(run.run_id, False, earlier, warnings, entries)

    def _created(self, run: RunState, queue: Queue | None) -> bool:
        """False if another start has taken the run's key in the meantime."""
        workflow_id, key = run.plan.id, run.start.idempotency_key
        with self._sure_write(f"{workflow_id}/{key}" if key else run.run_id) as written:
            if key and self._logs.run_with_key(workflow_id, key) != run.start.rerun_of:
                return False
            written.append(self._runs.create(run))
            if key:
                self._logs.give_key(workflow_id, key, run.run_id)
            if queue:
                self.outbox.add(run.run_id, queue)
        return True

    @contextmanager
    def read(self, run_id: str) -> Iterator[RunState]:
        """The run as it is now. The state is shared: use it only inside the block."""
        with self._turn(run_id):
            with self._database.transaction(lock=None):
                run = self._runs.load(run_id).run
            yield run

    @contextmanager
    def edit(self, run_id: str) -> Iterator[Edit]:
        """One durable write. Other writers wait, so nothing slow belongs inside the block."""
        edit = None
        with self._turn(run_id):
            try:
                with self._sure_write(run_id) as written:
                    folded = self._runs.load(run_id)
                    run = folded.run
                    edit = Edit(
                        run,
                        run.last.version + 1,
                        self.time_of(run),
                        lambda: self._leases.live(run_id),
                        lambda: self._leases.own(run_id),
                    )
                    yield edit
                    if edit.entries:
                        self._runs.append(folded, edit.entries)
                        self._update_leases(run, edit.entries)
                        written.append(folded)
            except BaseException:
                if edit and edit.entries:
                    self._runs.forget(run_id)
                raise

    def do(self, run_id: str, command: Command, *notes: Warned) -> list[Entry]:
        """One command in a write of its own. An expiry that it meets is kept if it is refused."""
        refusal = None
        with self.edit(run_id) as edit:
            edit.catch_up_with_time()
            try:
                for each in (command, *notes):
                    edit.do(each)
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
            # Whoever answers was shown the prompt, and may have copied a mark from it.
            altered = _hidden_in_prompt(run, work, secrets)
        verdict = judge_answer(run.plan.steps[work.step], answer, secrets, trace, noted)
        entries = self.do(run_id, Answer(work, verdict, actor), *altered)
        if verdict.refusal:
            with self.read(run_id) as run:
                if refusal := refusal_as_recorded(run, work, verdict.refusal):
                    raise RealmError(refusal)
        for event in (entry.event for entry in entries):
            if isinstance(event, StepFailed) and event.work == work:
                raise RealmError(replace(Diagnostic.from_json(event.error), step=step))
        return entries

    def settle(
        self, run_id: str, step: str, output: Json, failure: str | None, actor: Actor
    ) -> None:
        """Take an operator's word on work that was interrupted, stopped, or failed in doubt."""
        with self.read(run_id) as run:
            work, secrets = find_work(run, step), self.redactor_for(run)
        if refusal := judge_word(run.plan.steps[work.step], output, failure):
            raise RealmError(secrets.diagnostic(refusal))
        exposed = exposure(secrets, [output, failure], f"The word on step '{work}'")
        with self.edit(run_id) as edit:
            edit.catch_up_with_time()
            end = edit.run.settled.get(work)
            if end and end.may_have_acted and edit.run.phase == "failed" and failure is None:
                edit.do(Resume(work.step, actor, to_settle=work))
            edit.do(Settle(work, actor, thaw(output), failure))
            if exposed:
                edit.do(Warned(warning=exposed.to_json()))

    def resolve(self, prefix: str) -> str:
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
        return self._logs.latest(
            workflow_id=workflow_id,
            phases=phases,
            unfinished=unfinished,
            limit=limit,
            offset=offset,
        )

    def live_fences(self, run_id: str) -> set[int]:
        return self._leases.live(run_id)

    def renew(self, run_id: str, fences: Iterable[int]) -> None:
        with self._database.transaction(lock=run_id):
            self._leases.renew(run_id, fences)

    def surrender(self, run_id: str, fences: Iterable[int]) -> None:
        """Let leases lapse now, though this process lives on."""
        with self._database.transaction(lock=run_id):
            for fence in self._leases.own(run_id).intersection(fences):
                self._leases.drop(run_id, fence)

    def purge(self, run_id: str, *, dry_run: bool) -> None:
        """Delete an ended run and free its idempotency key."""
        with self._database.transaction(lock=run_id):
            if self._logs.summary(run_id).unfinished:
                message = f"Run '{run_id}' is open or owes finalizers, so it is kept."
                raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "End it first."))
            if not dry_run:
                self._logs.delete(run_id)
                self._runs.forget(run_id)

    def run_with_key(self, workflow_id: str, key: str) -> str | None:
        return self._logs.run_with_key(workflow_id, Idempotency(key).key)

    def stored_texts(self, run_id: str) -> tuple[Summary, str, list[str]]:
        """A run's row, its plan and its events, unread and from one snapshot."""
        with self._database.transaction(lock=None):
            summary = self._logs.summary(run_id)
            return summary, self._logs.plan_text(summary.plan_digest), self._logs.events(run_id)

    def damage(self) -> list[str]:
        return self._database.damage()

    @contextmanager
    def _sure_write(self, lock: str) -> Iterator[list[Folded]]:
        """If the connection is lost during the commit, the logs tell whether it went through."""
        written: list[Folded] = []

        def is_stored() -> bool:
            with self._database.transaction(lock):
                heads = ((each.run.run_id, each.run.last.seq, each.head_hash) for each in written)
                return all(self._logs.has_event(*head) for head in heads)

        try:
            with self._database.transaction(lock):
                yield written
        except RealmError as error:
            if not error.diagnostic.details.get("in_doubt"):
                raise
            try:
                if not written or patiently(is_stored):
                    return
            except RealmError:
                raise error from None
            hint, details = "Nothing was written. Retry in a moment.", {"retryable": True}
            raise RealmError(replace(error.diagnostic, hint=hint, details=details)) from None

    def _update_leases(self, run: RunState, entries: Sequence[Entry]) -> None:
        for entry in entries:
            event = entry.event
            if isinstance(event, WorkEvent) and event.fence is not None:
                if isinstance(event, Interrupted) or not run.holds(event.work, event.fence):
                    self._leases.drop(run.run_id, event.fence)
                elif isinstance(event, StepClaimed):
                    self._leases.grant(run.run_id, event.fence)

    def lock_of(self, run_id: str) -> "threading.RLock":
        """Whoever holds it may look at the run's shared state."""
        return self._turns[hash(run_id) % _TURNS]

    @contextmanager
    def _turn(self, run_id: str) -> Iterator[None]:
        """This thread's turn at a run's state. It is always taken before the database's."""
        lock = self.lock_of(run_id)
        if not lock.acquire(timeout=2 * BUSY_SECONDS):
            raise busy()
        try:
            yield
        finally:
            lock.release()


def _hidden_in_prompt(run: RunState, work: Work, secrets: Redactor) -> list[Warned]:
    step = run.plan.steps[work.step]
    if run.plan.origin == "agent" or step.execution != "agent" or work not in run.ready:
        return []
    names = secrets.names_in([run.plan.profiles.get(step.agent_profile), step.instructions])
    if isinstance(prompt := prompt_for(run, work, run.last.at, secrets), Prompt):
        names += (name for each in prompt.warnings for name in each.details.get("variables", ()))
    warning = marks.hidden(work.step, "its prompt", set(names))
    return [Warned(warning=warning.to_json())] if names else []
