"""The engine shows runs as views, and registers workflows.

It builds on `Starting`, `Keys`, `Transactions` and `Listing`, each of which knows only those named
after it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.engine.remembering import owner_of
from realm_runtime.engine.starting import Starting
from realm_runtime.interpreter.events import (
    Entry,
)
from realm_runtime.interpreter.once import key_hash
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project, Projects
from realm_runtime.redaction import Redactor
from realm_runtime.store.database import Database
from realm_runtime.store.logs import storable
from realm_runtime.store.registry_backends import RegistryBackend
from realm_runtime.views import RunView


class Engine(Starting):
    """Threads may share an engine, and many processes may each have one on the same store."""

    def __init__(
        self, projects: Projects, *, store: tuple[Database, RegistryBackend] | None = None
    ) -> None:
        super().__init__(projects, store=store)
        self._redactors = WeakKeyDictionary[RunState, tuple[Redactor, Redactor]]()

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

    def forget(
        self, workflow_id: str, origin: Origin, key: str | None, *, is_sure: bool
    ) -> tuple[int, bool]:
        """Clear what a workflow remembers, or one key of it. See `Memory.forget`.

        Unless the caller `is_sure` of the folder, the only one below with this id is meant.
        """
        memory = self._remembering.memory
        meant = owner_of(storable(workflow_id), self.projects.of(origin).origin)
        known = memory.owners(meant.workflow_id)
        alike = [
            each
            for each in known
            if each.environment == meant.environment
            and Path(each.project).is_relative_to(meant.project)
        ]
        if meant not in known and len(alike) == 1 and not is_sure:
            meant = alike[0]
        if meant not in known and (known or not is_sure):
            places = " and in ".join(" with ".join(filter(None, each[1:])) for each in known)
            message = f"The workflow '{workflow_id}' remembers nothing{' here' if known else ''}."
            hint = (
                f"It does in {places}. Name its file, and its --env-file."
                if known
                else "Check its id."
            )
            raise RealmError(Diagnostic(Code.STATE_WORKFLOW_NOT_FOUND, message, hint))
        with self._database.transaction(lock="memory"):
            return memory.forget(meant, None if key is None else key_hash(key))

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
