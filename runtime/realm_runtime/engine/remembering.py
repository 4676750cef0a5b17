"""Keeps what a workflow remembers in step with its runs, in the writes that move them."""

import json
from collections.abc import Sequence
from pathlib import Path

from realm_compiler.files.origin import Origin
from realm_compiler.program.names import Work, unnumbered
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.edit import Holders
from realm_runtime.interpreter.maps import outputs_of
from realm_runtime.interpreter.once import is_kept, used_lists
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.state import RunState
from realm_runtime.store.database import Database
from realm_runtime.store.logs import Logs
from realm_runtime.store.memory import Memory, Owner


class KeysContested(RealmError):
    """Another run took a key between the look at it and the write. A new write will see that."""


def owner_of(workflow_id: str, origin: Origin) -> Owner:
    """Two files of one name have one id, so the folder within the project counts too."""
    within = origin.moved_to(Path())
    place = str(Path(origin.identity or "", within.folder or ""))
    return Owner(workflow_id, place, " ".join(within.env_files))


class Remembering:
    """An eval's runs neither read nor change what is remembered."""

    def __init__(self, database: Database) -> None:
        self.memory, self._logs = Memory(database), Logs(database)

    def taken_by_others(self, run: RunState, wanted: ev.KeysTaken) -> Holders:
        holders = {} if run.start.is_eval else self._held_by_others(run, wanted.step, wanted.keys)
        still_open = self.memory.open_among(set(holders.values()))
        return {key: holder if holder in still_open else None for key, holder in holders.items()}

    def follow(self, run: RunState, entries: Sequence[ev.Entry]) -> None:
        """Raises RealmError, which undoes the write."""
        if run.start.is_eval or not (run.keys or run.plan.reads_last_run):
            return
        for event in (entry.event for entry in entries):
            match event:
                case ev.KeysTaken():
                    if self._take(run, event.step):
                        message = "Another run is taking the same elements."
                        hint, details = "Nothing was written. Try again.", {"retryable": True}
                        raise KeysContested(
                            Diagnostic(Code.STATE_RUN_BUSY, message, hint, details=details)
                        )
                case ev.RunResumed():
                    if lost := sum(self._take(run, name) for name in run.keys):
                        message = f"Another run has since taken {lost} of this run's elements."
                        hint = "To go on would do them twice. Start a new run instead."
                        raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, hint))
                case ev.StepFailed() if event.step in run.keys and event.work not in run.acted:
                    failed = [key for key, n in run.keys[event.step].items() if n == event.index]
                    self.memory.free(owner_of_run(run), unnumbered(event.step), failed, run.run_id)
                case ev.RunEnded():
                    self._end(run)
                case ev.StepCompleted() | ev.StepFailed() | ev.StepSkipped() if run.ending:
                    if run.plan.steps[event.step].undoes and not run.owes_undos:
                        self._free_spare(run)

    def _free_spare(self, run: RunState) -> None:
        owner, used = owner_of_run(run), used_lists(run)
        for name, keys in run.keys.items():
            is_used = run.plan.as_planned(name) in used
            spare = [key for key, at in keys.items() if not is_kept(run, Work(name, at), is_used)]
            self.memory.free(owner, unnumbered(name), spare, run.run_id)

    def _end(self, run: RunState) -> None:
        self._free_spare(run)
        if run.phase == "completed" and run.plan.reads_last_run:
            facts = {
                name: Visible(run, Work("")).at(["run", name]) for name in ("id", "started_at")
            }
            self.memory.set_last_run(owner_of_run(run), facts | {"outputs": outputs_of(run)})

    def _take(self, run: RunState, name: str) -> int:
        """Count the step's keys that turn out to be another run's."""
        keys = {
            key: index
            for key, index in run.keys[name].items()
            if not ((end := run.settled.get(Work(name, index))) and end.status == "failed")
            or Work(name, index) in run.acted
        }
        self.memory.take(owner_of_run(run), unnumbered(name), keys, run.run_id)
        return len(self._held_by_others(run, name, keys))

    def _held_by_others(self, run: RunState, name: str, keys: dict[str, int]) -> dict[str, str]:
        """A run that reuses another stands for it, so the keys of that run are its own."""
        own, source = {run.run_id}, run.start.reuses
        while source:
            own.add(source)
            source = json.loads(self._logs.first_event(source) or "{}").get("reuses")
        holders = self.memory.holders(owner_of_run(run), unnumbered(name), keys)
        return {key: holder for key, holder in holders.items() if holder not in own}


def owner_of_run(run: RunState) -> Owner:
    return owner_of(run.plan.id, Origin.from_json(run.start.origin))
