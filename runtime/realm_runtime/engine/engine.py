"""Starts, reads and writes runs, one transaction at a time."""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_compiler.project import MANIFEST
from realm_compiler.schemas import with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.audit.bundle import bundle_of
from realm_runtime.audit.verdicts import exposure, judge_params, judge_recorded_params
from realm_runtime.codes import Code
from realm_runtime.engine.listing import Listing
from realm_runtime.engine.misspelt_params import misspelt_params
from realm_runtime.engine.pinning import differing
from realm_runtime.engine.reuse import Inheritance, filled_in, params_as_given, refused
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import Revise
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Actor,
    Entry,
    Interrupted,
    Pinned,
    RedoDecided,
    RunStarted,
    StepClaimed,
    Warned,
    WorkEvent,
)
from realm_runtime.interpreter.idempotency import Idempotency, Started
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project, Projects
from realm_runtime.projects.fingerprint import fingerprint, programs
from realm_runtime.projects.pins import pins_of
from realm_runtime.projects.unset import require_name
from realm_runtime.redaction import Redactor
from realm_runtime.redaction.sources import hides_settings
from realm_runtime.reuse.restored import RESTORED, was_restored
from realm_runtime.store.database import BUSY_SECONDS, Database, busy
from realm_runtime.store.leases import Leases
from realm_runtime.store.logs import Logs
from realm_runtime.store.opening import open_store
from realm_runtime.store.outbox import Outbox, Queue
from realm_runtime.store.patience import patiently
from realm_runtime.store.registry import Registry
from realm_runtime.store.runs import Folded, Runs
from realm_runtime.store.shelves import Shelf
from realm_runtime.system import clock, settings
from realm_runtime.views import RunView
from realm_runtime.views.hints import with_command

_TURNS = 256


class Engine(Listing):
    """Safe to share among threads. Many processes may each have one on the same store."""

    def __init__(self, projects: Projects, *, store: tuple[Database, Shelf] | None = None) -> None:
        self.projects = projects
        self.environ = environ = projects.environ
        self.lease_seconds = settings.lease_seconds(environ)
        hides_settings(environ)  # A wrong value is refused now, not while an error is reported.
        self._database, shelf = store or open_store(environ)
        self.registry = Registry(shelf)
        self.outbox = Outbox(self._database)
        self._logs = Logs(self._database)
        self._runs = Runs(self._logs)
        self._leases = Leases(self._database, self.lease_seconds)
        self._redactors = WeakKeyDictionary[RunState, tuple[Redactor, Redactor]]()
        self._clock = clock.SteadyClock()
        self._turns = [threading.RLock() for _ in range(_TURNS)]

    def close(self) -> None:
        self._database.close()

    def time_of(self, run: RunState) -> int:
        """Now, by the clock that the run's waits and deadlines follow."""
        return self._clock.read(run.run_id, run.last.at)

    def project_of(self, run: RunState) -> Project:
        origin = Origin.from_json(run.start.origin)
        # Earlier releases lent a run the current folder's realm.yaml, and did not record whose.
        may_be_lent = _is_earlier(run) and MANIFEST in dict(origin.code)
        return self.projects.of(replace(origin, is_bound=not may_be_lent))

    def redactor_for(self, run: RunState, project: Project | None = None) -> Redactor:
        """Hides the project's secrets, and those of the environment that are not the run's data."""
        whole = (project or self.project_of(run)).redactor
        if self._redactors.get(run, [None])[0] is not whole:
            own = whole.beside(lambda: [run.run_id, run.start.params, run.plan.to_json()])
            self._redactors[run] = whole, own
        return self._redactors[run][1]

    def register(self, plan: Plan, origin: Origin, *, replace_other: bool = False) -> None:
        """The id of an assistant's plan is its digest, so whoever sends that plan may take it."""
        origin = self.projects.own(origin)
        if plan.origin == "agent":
            origin = replace(origin, server=self._server, env_files=(), is_bound=False)
        elif not replace_other and (other := self.registry.holder_of(plan.id, besides=origin)):
            message = f"The workflow '{plan.id}' is registered by another project, {other}."
            hint = "Give this one another id, or take the id over with --replace."
            raise RealmError(Diagnostic(Code.PROJECT_MISMATCH, message, hint))
        self.registry.put(plan, origin)

    @property
    def _server(self) -> str | None:
        return self.reach.home.identity if self.reach else None

    @staticmethod
    def judge_params(plan: Plan, params: Json) -> Diagnostic | None:
        """Why `start` would refuse these params, if it would."""
        return misspelt_params(plan, params) or judge_params(plan, params)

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
        *,
        heir: Inheritance | None = None,
        is_eval: bool = False,
    ) -> Started:
        """Create a run pinned to this plan, unless its key finds one. No step is executed.

        `hidden` names the variables whose values the caller took out of the params.
        """
        plan, project = self.projects.bound(plan, origin)
        if heir:
            heir.require_of(project.origin)
        reuse = heir.asked if heir else None
        if heir and heir.marks.found_in(params):
            hidden = [*hidden, *heir.marks.variables]
        if misspelt := misspelt_params(plan, params):
            raise RealmError(misspelt)
        given, params = params, with_defaults(plan.params_schema, params)
        if refusal := judge_recorded_params(plan, params):
            raise RealmError(refusal)
        exposed = exposure(project.redactor, params, "The run's params")
        doubts = [exposed] if exposed else []
        is_restored = heir and heir.ends and self._is_restored(heir.ends[0])
        asked = key
        while True:
            key = asked and self._own_key(plan, project, asked)
            owner = self._logs.key_owner(plan.id, key.key) if key else None
            if key and owner and (found := self.find(plan, project, key, given)):
                return found
            earlier = owner.run_id if owner else None
            rerun_of = None if key and key.is_delivery else earlier
            edit = self.begin(
                plan,
                project,
                heir.pins if heir else {},
                params=thaw(params),
                actor=actor,
                idempotency_key=key.key if key else None,
                rerun_of=rerun_of,
                parent_run_id=parent_run_id,
                reuses=reuse.run_id if reuse else None,
                reruns_from=reuse.from_step if reuse else None,
                is_retry=bool(reuse and reuse.is_retry),
                continues=bool(reuse and reuse.continues),
                is_eval=is_eval,
                defaults=list(filled_in(given, params)) or None,
            )
            run = edit.run
            if heir:
                edit.do(heir.ledger)
            if is_restored:
                edit.do(RESTORED)
            if heir and heir.drive and not run.ending:
                edit.do(replace(heir.drive, actor=actor))
            if reuse and (reuse.redo or reuse.keep) and not run.ending:
                edit.do(RedoDecided(redo=[*reuse.redo], keep=[*reuse.keep], actor=actor))
            for doubt in doubts:
                edit.do(Warned(warning=doubt.to_json()))
            if hidden:
                edit.do(Warned(warning=marks.hidden(None, "the run's params", hidden).to_json()))
            warnings, entries = tuple(doubt.message for doubt in doubts), tuple(run.entries)
            if self._created(run, earlier, queue, heir.ends if heir else None):
                return Started(run.run_id, False, rerun_of, warnings, entries)

    def _is_restored(self, run_id: str) -> bool:
        with self.read(run_id) as run:
            return was_restored(run)

    def find(self, plan: Plan, project: Project, key: Idempotency, given: Json) -> Started | None:
        """The run that a start with this key and these params gives. Raises RealmError."""
        key = self._own_key(plan, project, key)
        owner = self._logs.key_owner(plan.id, key.key)
        if owner is None or key.has_lapsed(owner, clock.now()):
            return None
        if owner.is_purged:
            return key.match_purged(owner)
        with self.read(owner.run_id) as run:
            # An earlier release recorded no name, and its listener may since have moved.
            is_kept = key.is_delivery and _is_earlier(run)
            if not is_kept and (whose := self._why_foreign(run.start, project)):
                message = f"The idempotency key belongs to a run {whose}."
                hint = "Start with another key, or give one of the two workflows another id."
                raise RealmError(Diagnostic(Code.STATE_IDEMPOTENCY_KEY_MISMATCH, message, hint))
            # The workflow's defaults may have changed since, or be spelt out this time.
            is_same = given == params_as_given(run.start) or (
                with_defaults(plan.params_schema, given) == run.start.params
            )
            changed = differing(run.pinned_settings, pins_of(plan, project, with_fallbacks=False))
            other_setting = f"another value of {changed[0]}" if changed else None
            return key.match(run, plan, other_setting if is_same else "other params")

    def _why_foreign(self, start: RunStarted, project: Project) -> str | None:
        theirs = Origin.from_json(start.origin)
        if not theirs.is_of(project.origin):
            return f"of another project, {theirs.identity}"
        return None if self.reaches(start) else "that this server does not reach"

    def _own_key(self, plan: Plan, project: Project, key: Idempotency) -> Idempotency:
        """A sender may tell two projects or environments of one event, whose id neither chose."""
        ours = project.origin
        scope = [ours.name or "", *ours.moved_to(Path()).env_files]
        own = replace(key, key=f"{key.key} for {' '.join(scope)}")
        if not key.is_delivery or self._logs.key_owner(plan.id, own.key):
            return own if key.is_delivery else key
        owner = self._logs.key_owner(plan.id, key.key)
        if owner is None or owner.is_purged:
            return key
        with self.read(owner.run_id) as run:
            theirs, is_earlier = Origin.from_json(run.start.origin), _is_earlier(run)
        # Without names, another project may be this one in an earlier folder.
        is_other = (
            not ours.has_environment_of(theirs) if ours.is_of(theirs) else ours.name and theirs.name
        )
        return own if is_other and not is_earlier else key

    def begin(self, plan: Plan, project: Project, pins: Mapping[str, str], **facts: Any) -> Edit:
        """The first write of a run, which is not stored yet. `facts` are of its RunStarted."""
        require_name(project)
        origin = replace(project.origin, code=tuple(fingerprint(plan, project).items()))
        origin = replace(
            origin, server=self._server or (origin.server if origin.is_bound else None)
        )
        if not origin.is_bound and any(step.attachments for step in plan.step_list):
            here = self.projects.current_folder
            origin = replace(origin, started_in=str(here) if here else None)
        started = RunStarted(
            format_version=FORMAT_VERSION,
            semantics_version=SEMANTICS_VERSION,
            run_id=str(uuid.uuid4()),
            workflow_id=plan.id,
            plan_digest=plan.digest,
            origin=origin.to_json(),
            programs=(programs(plan, origin.path) if origin.folder else None) or None,
            **facts,
        )
        run = RunState(plan, Entry(0, 0, clock.now(), started))
        edit = Edit(run, 0, run.last.at, live_fences=set)
        edit.follow_consequences()
        # An assistant's run may be answered for long before anything drives it.
        if pinned := pins_of(plan, project, with_fallbacks=self.reach is not None) | dict(pins):
            edit.do(Pinned(settings=pinned))
        return edit

    def add(self, run: RunState) -> None:
        """Store a new run as part of an `edit` of another."""
        self._runs.create(run)

    def _created(
        self, run: RunState, earlier: str | None, queue: Queue | None, ends: tuple[str, int] | None
    ) -> bool:
        """False if another start has taken the run's key from `earlier` in the meantime."""
        workflow_id, key = run.plan.id, run.start.idempotency_key
        lock = f"{workflow_id}/{key}" if key else run.run_id
        with self._in_place_of(*ends, run) if ends else self._sure_write(lock) as written:
            owner = self._logs.key_owner(workflow_id, key) if key else None
            if owner and owner.run_id != earlier:
                if ends:
                    raise refused("Another start has just taken its key.", "Use that run.")
                return False
            written.append(self._runs.create(run))
            if key:
                self._logs.give_key(workflow_id, key, run.run_id)
            if queue:
                self.outbox.add(run.run_id, queue)
        return True

    @contextmanager
    def _in_place_of(self, run_id: str, seq: int, new: RunState) -> Iterator[list[Folded]]:
        """The write that creates a run ends its source, so that the two never both act."""
        with self.edit(run_id) as edit:
            if edit.run.last.seq != seq:
                raise refused(f"Run '{run_id}' moved on while it was being read.", "Try again.")
            reason = f"Run {new.run_id} took over its work."
            edit.do(Revise(new.run_id, reason, new.start.actor, is_reuse=True))
            yield []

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
            except BaseException as error:
                if edit and edit.entries:
                    self._runs.forget(run_id)
                if isinstance(error, RealmError):
                    named = tuple(with_command(each, run_id) for each in error.diagnostics)
                    error.diagnostics = error.args = named
                raise

    def view(
        self, run_id: str, written: Sequence[Entry] = (), reasons: Sequence[Diagnostic] = ()
    ) -> RunView:
        with self.read(run_id) as run:
            live, lock = self.live_fences(run_id), self.lock_of(run_id)
            will_wake = partial(self.outbox.will_wake, run_id)
            return RunView(run, lock, live, self.redactor_for(run), written, reasons, will_wake)

    def view_after(self, run_id: str, seq: int) -> RunView:
        """Its news is all that follows this entry."""
        with self.read(run_id) as run:
            return RunView(run, self.lock_of(run_id), (), Redactor({}), run.entries[seq + 1 :])

    def observer(
        self, first: RunView, watch: Callable[[RunView], None]
    ) -> Callable[[RunState, Sequence[Entry]], None]:
        """Shows `watch` a view after each write of a drive. It asks the store nothing."""
        lock = self.lock_of(first.run_id)
        return lambda run, written: watch(
            RunView(run, lock, {c.fence for c in run.claims.values()}, first.redactor, written)
        )

    def entries(self, run_id: str) -> tuple[Plan, list[Entry]]:
        with self.read(run_id) as run:
            return run.plan, list(run.entries)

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

    def purge(self, run_id: str, *, dry_run: bool, forget_key: bool = False) -> None:
        """Delete an ended run. Its idempotency key stays used, unless it is forgotten."""
        with self._database.transaction(lock=run_id):
            if self._logs.summary(run_id).unfinished:
                message = f"Run '{run_id}' is open or owes finalizers, so it is kept."
                raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "End it first."))
            if not dry_run:
                if forget_key:
                    self._logs.forget_key(run_id)
                self._logs.delete(run_id)
                self._runs.forget(run_id)

    def run_with_key(self, workflow_id: str, key: str) -> str | None:
        owner = self._logs.key_owner(workflow_id, Idempotency(key).key)
        return owner.run_id if owner and not owner.is_purged else None

    def export(self, run_id: str) -> JsonObject:
        """The record as it is stored, from one snapshot, whether or not it is whole."""
        with self._database.transaction(lock=None):
            summary = self._logs.summary(run_id)
            plan_text = self._logs.plan_text(summary.plan_digest)
            return bundle_of(summary, plan_text, self._logs.events(run_id))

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


def _is_earlier(run: RunState) -> bool:
    return run.start.semantics_version < SEMANTICS_VERSION
