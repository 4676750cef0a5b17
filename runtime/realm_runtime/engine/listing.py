"""Answers questions about many runs at once, from the store's rows."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import NamedTuple

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.engine.reach import Reach
from realm_runtime.interpreter.events import Entry, ModelReplied, RunRevised, RunStarted
from realm_runtime.interpreter.state import RunState
from realm_runtime.store import chain
from realm_runtime.store.labels import Label
from realm_runtime.store.logs import Logs, Summary, no_such_run
from realm_runtime.store.runs import Runs


class Usage(NamedTuple):
    workflow_id: str
    runs: int
    newest_run: str
    plan: Plan | None
    """This is the newest run's plan, unless it is damaged."""


class Listing(ABC):
    _logs: Logs
    _runs: Runs
    reach: Reach | None = None
    """An MCP server sets it. A run outside it is then treated as if it did not exist."""

    @abstractmethod
    def read(self, run_id: str) -> AbstractContextManager[RunState]: ...

    def reaches(self, start: RunStarted) -> bool:
        return self.reach is None or self.reach.has_run(start)

    def resolve(self, prefix: str) -> str:
        """Returns the one run id that starts with `prefix`."""
        found = [each for each in self._logs.ids_starting(prefix) if self._reaches_id(each)]
        if len(found) > 1:
            message = f"Several runs start with '{prefix}', such as {', '.join(found[:5])}."
            raise RealmError(Diagnostic(Code.STATE_RUN_AMBIGUOUS, message, "Give more of the id."))
        if not found:
            raise no_such_run(prefix)
        return found[0]

    def start_of(self, run_id: str) -> RunStarted | None:
        """Reads the first event alone. Returns None if it is missing or damaged."""
        with suppress(ValueError):
            start = chain.decode_alone(self._logs.first_event(run_id)).event
            return start if isinstance(start, RunStarted) else None
        return None

    @property
    def _is_narrowed(self) -> bool:
        return self.reach is not None and not self.reach.has_all_runs

    def _reaches_id(self, run_id: str) -> bool:
        return not self._is_narrowed or bool(
            (start := self.start_of(run_id)) and self.reaches(start)
        )

    def runs(
        self,
        *,
        workflow_id: str | Sequence[str] | None = None,
        phases: Sequence[str] = (),
        unfinished: bool = False,
        limit: int | None = None,
        offset: int = 0,
        since: int = 0,
        with_evals: bool = True,
        find: str = "",
    ) -> list[Summary]:
        is_narrowed = self._is_narrowed
        rows = self._logs.latest(
            workflow_id=workflow_id,
            phases=phases,
            unfinished=unfinished,
            limit=None if is_narrowed else limit,
            offset=0 if is_narrowed else offset,
            since=since,
            with_evals=with_evals,
            over_mcp=is_narrowed,
            find=find,
        )
        if is_narrowed:
            ours = (row for row in rows if self._reaches_id(row.run_id))
            first = min(offset, len(rows))
            rows = list(islice(ours, first, first + (limit or len(rows))))
        return rows

    def labels(self, run_ids: Sequence[str]) -> dict[str, Label]:
        return self._runs.labels.of(run_ids)

    def workflows_with_runs(self) -> list[Usage]:
        used = []
        for workflow_id, count, run_id, digest in self._logs.workflows():
            plan = None
            with suppress(ValueError):
                plan, _ = self._runs.plan(digest)
            used.append(Usage(workflow_id, count, run_id, plan))
        return used

    def awaiting_events(self) -> Iterator[tuple[Plan, Origin]]:
        """Yield each plan with events that an open run has, newest first, and where it began."""
        for digest in self._logs.open_plans():
            with suppress(ValueError):  # A damaged run can take no event.
                plan, _ = self._runs.plan(digest)
                starts = self._logs.open_starts(digest) if plan.awaited_events else ()
                places = {compact(json.loads(text)["origin"]): None for text in starts}
                yield from ((plan, Origin.from_json(json.loads(each))) for each in places)

    def replies(
        self, since: int = 0, run_ids: Sequence[str] | None = None
    ) -> Iterator[tuple[str, str, Entry]]:
        """Yields each model reply from this time on, after its run's id and its workflow's."""
        for run_id, workflow_id, text in self._logs.events_of_type("model_replied", since, run_ids):
            try:
                entry = chain.decode_alone(text)
            except ValueError:  # What a damaged reply cost is unknown, and not nothing.
                unread = ModelReplied(
                    step="unknown", provider="unknown", model="", stop="", duration_ms=0
                )
                entry = Entry(0, 0, since, unread)
            if entry.at >= since and isinstance(entry.event, ModelReplied):
                yield run_id, workflow_id, entry

    def has_run(self, run_id: str) -> bool:
        try:
            return bool(self._logs.summary(run_id))
        except RealmError as error:
            if error.code != Code.STATE_RUN_NOT_FOUND:
                raise
            return False

    def successor(self, run_id: str) -> RunRevised | None:
        """Finds the link to the run that replaced this one, without folding the run."""
        for *_, text in self._logs.events_of_type("run_revised", 0, [run_id]):
            if isinstance(link := chain.decode_alone(text).event, RunRevised):
                return link
        return None

    def last_reuse_of(self, run_id: str) -> str | None:
        return self._logs.last_reuse_of(self._logs.summary(run_id))
