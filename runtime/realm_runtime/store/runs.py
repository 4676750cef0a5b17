"""Runs as states: reads logs into them, keeps the recent ones, and writes what was added."""

import json
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import (
    FORMAT_VERSION,
    SEMANTICS_VERSION,
    Entry,
    RunStarted,
)
from realm_runtime.interpreter.state import RunState
from realm_runtime.store import chain
from realm_runtime.store.logs import Logs, Summary, storable

_RUNS_KEPT = 256
_PLANS_KEPT = 64


@dataclass(slots=True)
class Folded:
    run: RunState
    head_hash: str


class Runs:
    """Each method is called inside a transaction, by the one thread that has the run's turn."""

    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self._recent: OrderedDict[str, Folded] = OrderedDict()
        self._plan = lru_cache(_PLANS_KEPT)(self._read_plan)

    def load(self, run_id: str) -> Folded:
        """The run as it is now. Only the events that are new to this process are read."""
        summary = self._logs.summary(run_id)
        folded = self._recent.pop(run_id, None)
        if folded is None or folded.head_hash != summary.head_hash:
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
        self._logs.create(_summary(run, head_hash), compact(run.plan.to_json()), texts)
        self._keep(folded := Folded(run, head_hash))
        return folded

    def append(self, folded: Folded, entries: Sequence[Entry]) -> None:
        """Store entries that were folded into a loaded run."""
        run = folded.run
        texts, folded.head_hash = _chained(entries, folded.head_hash)
        self._logs.append(_summary(run, folded.head_hash), texts, expected_seq=entries[0].seq - 1)

    def forget(self, run_id: str) -> None:
        """Drop a state that is ahead of its log, because its write failed."""
        self._recent.pop(run_id, None)

    def _keep(self, folded: Folded) -> None:
        self._recent[folded.run.run_id] = folded
        if len(self._recent) > _RUNS_KEPT:
            self._recent.popitem(last=False)

    def _catch_up(self, summary: Summary, folded: Folded | None) -> Folded:
        seq = folded.run.last.seq + 1 if folded else 0
        try:
            for text in self._logs.events(summary.run_id, after=seq - 1):
                entry = chain.decode(text, seq, folded.head_hash if folded else chain.GENESIS)
                if folded:
                    folded.run.apply(entry)
                    folded.head_hash = chain.hash_of(text)
                else:
                    folded = Folded(self._begin(entry), chain.hash_of(text))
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

    def _begin(self, first: Entry) -> RunState:
        start = first.event
        if not isinstance(start, RunStarted):
            raise ValueError("it is not the start of a run")
        if start.format_version > FORMAT_VERSION or start.semantics_version > SEMANTICS_VERSION:
            raise ValueError("a newer Realm wrote it")
        return RunState(self._plan(start.plan_digest), first)

    def _read_plan(self, digest: str) -> Plan:
        text = self._logs.plan_text(digest)
        if f"sha256:{chain.hash_of(text)}" != digest:
            raise ValueError("its plan is missing or was changed")
        return Plan.from_json(json.loads(text))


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
        run.settled_steps,
        len(run.plan.steps),
        storable(next(iter(run.open_gates), "")),
        int(not run.ending or bool(run.finalizers)),
        run.last.seq,
        head_hash,
    )
