"""Runs are read and written here, one transaction at a time, with their leases."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from realm_compiler.files.origin import Origin
from realm_compiler.files.project import MANIFEST
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine.listing import Listing
from realm_runtime.engine.mailbox import Mailbox
from realm_runtime.engine.notifying import Notifying
from realm_runtime.engine.remembering import Remembering
from realm_runtime.interpreter.commands import Command
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import (
    SEMANTICS_VERSION,
    BatchChanged,
    BatchOpened,
    Entry,
    Interrupted,
    StepClaimed,
    WorkEvent,
)
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project, Projects
from realm_runtime.redaction.sources import hides_settings
from realm_runtime.store.database import BUSY_SECONDS, Database, busy
from realm_runtime.store.inbox import Inbox
from realm_runtime.store.leases import Leases
from realm_runtime.store.logs import Logs
from realm_runtime.store.notices import Notices
from realm_runtime.store.opening import open_store
from realm_runtime.store.outbox import Outbox
from realm_runtime.store.registry import Registry
from realm_runtime.store.registry_backends import RegistryBackend
from realm_runtime.store.retry import with_retries
from realm_runtime.store.runs import Folded, Runs
from realm_runtime.store.schedules import Schedules
from realm_runtime.system import clock, settings
from realm_runtime.verify.bundle import bundle_of
from realm_runtime.views.hints import with_command

_LOCKS = 256


class _HintedEdit(Edit):
    """Its refusals name the command or the tool that their hints call for."""

    def do(self, command: Command) -> list[Entry]:
        try:
            return super().do(command)
        except RealmError as error:
            raise RealmError(
                *(with_command(d, self.run.run_id) for d in error.diagnostics)
            ) from None


class Transactions(Listing):
    def __init__(
        self, projects: Projects, *, store: tuple[Database, RegistryBackend] | None = None
    ) -> None:
        self.projects = projects
        self.environ = environ = projects.environ
        self.lease_seconds = settings.lease_seconds(environ)
        hides_settings(environ)  # A wrong value is refused now, not while an error is reported.
        self._database, backend = store or open_store(environ)
        self.registry = Registry(backend)
        self.outbox = Outbox(self._database)
        self._logs = Logs(self._database)
        self._runs = Runs(self._database)
        self._remembering = Remembering(self._database)
        self.inbox, self.schedules = Inbox(self._database), Schedules(self._database)
        self.notifying = Notifying(Notices(self._database), self.project_of)
        self._leases = Leases(self._database, self.lease_seconds)
        self._clock = clock.SteadyClock()
        self._locks = [threading.RLock() for _ in range(_LOCKS)]

    def close(self) -> None:
        self._database.close()

    def project_of(self, run: RunState) -> Project:
        origin = Origin.from_json(run.start.origin)
        # Earlier releases lent a run the current folder's realm.yaml, and did not record whose.
        is_earlier = run.start.semantics_version < SEMANTICS_VERSION
        may_be_lent = is_earlier and MANIFEST in dict(origin.code)
        return self.projects.of(replace(origin, is_bound=not may_be_lent))

    def writing(self, lock: str) -> AbstractContextManager[None]:
        """Make one durable write that changes no run."""
        return self._database.transaction(lock)

    def time_of(self, run: RunState) -> int:
        """Give the time by the clock that the run's waits and deadlines follow."""
        return self._clock.read(run.run_id, run.last.at)

    @contextmanager
    def read(self, run_id: str) -> Iterator[RunState]:
        """Yield the run as it is now. The state is shared: use it only inside the block."""
        with self.locked(run_id):
            with self._database.transaction(lock=None):
                run = self._runs.load(run_id).run
            yield run

    @contextmanager
    def edit(self, run_id: str) -> Iterator[Edit]:
        """Make one durable write. Other writers wait, so nothing slow belongs inside the block."""
        edit = None
        with self.locked(run_id):
            try:
                with self._sure_write(run_id) as written:
                    folded = self._runs.load(run_id)
                    run = folded.run
                    edit = _HintedEdit(
                        run,
                        run.last.version + 1,
                        self.time_of(run),
                        lambda: self._leases.live(run_id),
                        lambda: self._leases.own(run_id),
                        self._remembering.taken_by_others,
                    )
                    mailbox = Mailbox(self._database, edit)
                    edit.take_events = mailbox.take_events
                    yield edit
                    if edit.entries:
                        mailbox.follow()  # Every write takes the lock of events first.
                        self._runs.append(folded, edit.entries)
                        self._update_leases(run, edit.entries)
                        self._remembering.follow(run, edit.entries)
                        self.notifying.follow(run, edit.entries)
                        self.outbox.moved(run_id)
                        mailbox.close()
                        written.append(folded)
            except BaseException:
                if edit and edit.entries:
                    self._runs.forget(run_id)
                raise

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
                message = f"Run '{run_id}' is open or has pending finalizers, so it is kept."
                raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "End it first."))
            if not dry_run:
                if forget_key:
                    self._logs.forget_key(run_id)
                self._logs.delete(run_id)
                self._runs.forget(run_id)

    def export(self, run_id: str) -> JsonObject:
        """Give the record as it is stored, from one snapshot, whether or not it is whole."""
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
                if not written or with_retries(is_stored):
                    return
            except RealmError:
                raise error from None
            hint, details = "Nothing was written. Retry in a moment.", {"retryable": True}
            raise RealmError(replace(error.diagnostic, hint=hint, details=details)) from None

    def _update_leases(self, run: RunState, entries: Sequence[Entry]) -> None:
        for entry in entries:
            event = entry.event
            if isinstance(event, BatchOpened):  # Nobody else looks for it while it is being sent.
                self._leases.grant(run.run_id, entry.seq)
            elif isinstance(event, BatchChanged):
                self._leases.drop(run.run_id, event.batch)
            elif isinstance(event, WorkEvent) and event.fence is not None:
                if isinstance(event, Interrupted) or not run.holds(event.work, event.fence):
                    self._leases.drop(run.run_id, event.fence)
                elif isinstance(event, StepClaimed):
                    self._leases.grant(run.run_id, event.fence)

    def lock_of(self, run_id: str) -> "threading.RLock":
        """Whoever holds it may look at the run's shared state."""
        return self._locks[hash(run_id) % _LOCKS]

    @contextmanager
    def locked(self, run_id: str) -> Iterator[None]:
        """Take the run's lock, which always comes before the database's."""
        lock = self.lock_of(run_id)
        if not lock.acquire(timeout=2 * BUSY_SECONDS):
            raise busy()
        try:
            yield
        finally:
            lock.release()
