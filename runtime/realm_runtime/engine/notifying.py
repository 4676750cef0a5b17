"""Decides what people are to be told of a run, and stores it for the courier to send."""

from collections.abc import Callable, Collection, Iterator, Sequence

from realm_compiler.files.origin import Origin
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.engine.remembering import owner_of
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project
from realm_runtime.store.chain import hash_of
from realm_runtime.store.notices import Notice, Notices
from realm_runtime.system import clock

EITHER = ("failed", "stopped")
"""A finalizer that has failed or cannot go on is of both kinds."""


def scope_of(origin: Origin) -> str:
    """Each environment of a project has its own notice URLs."""
    return hash_of(compact([origin.identity, owner_of("", origin).environment]))


def scope_of_run(run: RunState) -> str:
    return scope_of(Origin.from_json(run.start.origin))


class Notifying:
    def __init__(self, notices: Notices, project_of: Callable[[RunState], Project]) -> None:
        self.notices, self._project_of = notices, project_of

    def follow(self, run: RunState, entries: Sequence[ev.Entry]) -> None:
        """Call this inside the write that stores the entries."""
        if run.start.is_eval or not (news := list(_news(run, entries))):
            return
        if not (run.start.notifies or self._project_of(run).manifest.notify):
            return
        for kinds, seq, fields in news:
            about = {"run_id": run.run_id, "seq": seq, **fields}
            self.add(scope_of_run(run), kinds, [run.run_id, seq], about)

    def add(self, scope: str, kinds: Collection[str], name: Json, fields: JsonObject) -> None:
        """Call this inside a write. Notices of the same `name` are sent once.

        The courier chooses the targets, as this process may not be able to read realm.yaml.
        """
        given = fields | {"since": (now := clock.now()), "kinds": list(kinds)}
        self.notices.add(Notice(scope, "", hash_of(compact(name)), now, 0, given))


def _news(
    run: RunState, entries: Sequence[ev.Entry]
) -> Iterator[tuple[Collection[str], int, JsonObject]]:
    """The words are made when a notice is sent, so that its commands still hold then."""
    for entry in entries:
        match event := entry.event:
            case ev.GateOpened() | ev.StepHeld() | ev.CallHeld():
                yield ["gate"], entry.seq, {"gate_id": event.gate_id}
            case ev.RunEnded() | ev.StepFailed() if _leaves_work_undone(run, event):
                yield EITHER, entry.seq, {}
            case ev.RunEnded(phase="failed" | "aborted" as phase):
                yield [phase], entry.seq, {}


def _leaves_work_undone(run: RunState, event: ev.RunEnded | ev.StepFailed) -> bool:
    if isinstance(event, ev.RunEnded):
        return bool(run.not_undone)
    is_element_in_doubt = event.index is not None and run.not_undone and not run.ending
    return run.plan.steps[event.step].is_finalizer or bool(is_element_in_doubt)
