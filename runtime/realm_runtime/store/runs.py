"""Runs as states: reads logs into them, keeps the recent ones, and writes what was added."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary, WeakValueDictionary

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Entry,
    RunEnded,
    RunResumed,
    RunStarted,
)
from realm_runtime.interpreter.state import RunState
from realm_runtime.store import chain
from realm_runtime.store.database import Database
from realm_runtime.store.labels import Labels
from realm_runtime.store.logs import Logs, Summary, storable
from realm_runtime.store.recent import Recent

# In characters of stored text. Folded, it takes several times as much memory.
_OPEN_KEPT = 16 * MIB
_ENDED_KEPT = 2 * MIB
_PLANS_KEPT = 4 * MIB
_LEAST_OPEN_RUNS = 4
"""A caller that answers step by step holds no state in between, however large its run is."""


@dataclass(slots=True)
class Folded:
    run: RunState
    head_hash: str
    size: int
    """The characters of its plan and its events."""


class Runs:
    """Each method is called inside a transaction, by the one thread that has the run's turn.

    A state is found again for as long as anything holds it: a drive, or one of the bounded caches.
    """

    def __init__(self, database: Database) -> None:
        self._logs, self.labels = Logs(database), Labels(database)
        self._held: WeakValueDictionary[str, RunState] = WeakValueDictionary()
        self._heads: WeakKeyDictionary[RunState, tuple[str, int]] = WeakKeyDictionary()
        self._open: Recent[RunState] = Recent(_OPEN_KEPT, _LEAST_OPEN_RUNS)
        self._ended: Recent[RunState] = Recent(_ENDED_KEPT)
        self._plans: Recent[tuple[Plan, int]] = Recent(_PLANS_KEPT)

    def load(self, run_id: str) -> Folded:
        """The run as it is now. Only the events that are new to this process are read."""
        summary = self._logs.summary(run_id)
        held = self._held.get(run_id)
        folded = None if held is None else Folded(held, *self._heads[held])
        if folded is None or folded.head_hash != summary.head_hash:
            self.forget(run_id)
            behind = folded is not None and folded.run.last.seq < summary.head_seq
            try:
                folded = self._catch_up(summary, folded if behind else None)
            except RealmError:
                # A restore may have given the run another past than the one folded here.
                folded = self._catch_up(summary, None)
        self._keep(folded)
        return folded

    def create(self, run: RunState) -> Folded:
        texts, head_hash = _chained(run.entries, chain.GENESIS)
        plan_text = compact(run.plan.to_json())
        self._logs.create(_summary(run, head_hash), plan_text, texts)
        self.labels.write(run)
        self._keep(folded := Folded(run, head_hash, len(plan_text) + sum(map(len, texts))))
        return folded

    def append(self, folded: Folded, entries: Sequence[Entry]) -> None:
        """Store entries that were folded into a loaded run."""
        run = folded.run
        texts, folded.head_hash = _chained(entries, folded.head_hash)
        self._logs.append(_summary(run, folded.head_hash), texts, expected_seq=entries[0].seq - 1)
        if run.plan.outputs and any(isinstance(it.event, RunEnded | RunResumed) for it in entries):
            self.labels.write(run)
        folded.size += sum(map(len, texts))
        self._keep(folded)

    def forget(self, run_id: str) -> None:
        """Drop a state that is ahead of its log, because its write failed."""
        self._held.pop(run_id, None)
        self._open.pop(run_id)
        self._ended.pop(run_id)

    def _keep(self, folded: Folded) -> None:
        run = folded.run
        self._heads[run] = folded.head_hash, folded.size
        self._held[run.run_id] = run
        ours, other = (self._ended, self._open) if run.ending else (self._open, self._ended)
        other.pop(run.run_id)
        ours.put(run.run_id, run, folded.size)

    def _catch_up(self, summary: Summary, folded: Folded | None) -> Folded:
        seq = folded.run.last.seq + 1 if folded else 0
        try:
            for text in self._logs.events(summary.run_id, after=seq - 1):
                entry = chain.decode(text, seq, folded.head_hash if folded else chain.GENESIS)
                if folded:
                    folded.run.apply(entry)
                else:
                    folded = self._begin(entry)
                folded.head_hash = chain.hash_of(text)
                folded.size += len(text)
                seq += 1
            if folded is None or folded.head_hash != summary.head_hash:
                raise ValueError("the log does not end where the store says that it should")
        except (ValueError, KeyError) as error:
            raise RealmError(
                Diagnostic(
                    Code.STATE_RUN_UNREADABLE,
                    f"The record of run '{summary.run_id}' cannot be read at event {seq}: {error}.",
                    "Upgrade Realm if a newer one wrote it. Otherwise restore a backup.",
                )
            ) from error
        return folded

    def _begin(self, first: Entry) -> Folded:
        start = first.event
        if not isinstance(start, RunStarted):
            raise ValueError("it is not the start of a run")
        if start.format_version > FORMAT_VERSION or start.semantics_version > SEMANTICS_VERSION:
            raise ValueError("a newer Realm wrote it")
        plan, size = self.plan(start.plan_digest)
        return Folded(RunState(plan, first), chain.GENESIS, size)

    def plan(self, digest: str) -> tuple[Plan, int]:
        """Give the plan and the length of its text. Raises ValueError."""
        return self._plans.get(digest) or self._read_plan(digest)

    def _read_plan(self, digest: str) -> tuple[Plan, int]:
        text = self._logs.plan_text(digest)
        if f"sha256:{chain.hash_of(text)}" != digest:
            raise ValueError("its plan is missing or was changed")
        sized = Plan.from_json(json.loads(text)), len(text)
        self._plans.put(digest, sized, len(text))
        return sized


def _chained(entries: Sequence[Entry], head_hash: str) -> tuple[list[str], str]:
    texts = []
    for entry in entries:
        texts.append(chain.encode(entry, head_hash))
        head_hash = chain.hash_of(texts[-1])
    return texts, head_hash


def _summary(run: RunState, head_hash: str) -> Summary:
    return Summary(
        run.run_id,
        run.plan.id,
        run.start.plan_digest,
        run.phase,
        run.entries[0].at,
        run.last.at,
        run.steps_reached,
        run.plan.size,
        storable(str(next(iter(run.open_gates), ""))),
        int(not run.is_finished),
        run.last.seq,
        head_hash,
        int(run.start.is_eval),
    )
