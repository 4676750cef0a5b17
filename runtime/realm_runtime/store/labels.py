"""What tells runs apart in a list, and finds them: their keys, params and outputs."""

from collections.abc import Sequence
from typing import NamedTuple

from realm_grammar.values import abridged
from realm_runtime.interpreter.maps import outputs_of
from realm_runtime.interpreter.state import RunState
from realm_runtime.search import words_of
from realm_runtime.store.database import Database
from realm_runtime.store.logs import RUNS_AT_ONCE, storable

_WIDTH = 160


class Label(NamedTuple):
    """Each field is abridged. The outputs are there once the run has ended."""

    key: str = ""
    params: str = ""
    outputs: str = ""


class Labels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(self, run: RunState) -> None:
        key, params = run.start.idempotency_key or "", run.start.params
        outputs = outputs_of(run) if run.ending else {}
        shown = (storable(abridged(each, _WIDTH)) for each in (key, params, outputs))
        words = words_of(run.plan.id, run.plan.name, key, params, outputs)
        self._database.query(
            "INSERT INTO labels VALUES (?, ?, ?, ?, ?) ON CONFLICT (run_id)"
            " DO UPDATE SET outputs = excluded.outputs, words = excluded.words",
            (run.run_id, *shown, words),
        )

    def of(self, run_ids: Sequence[str]) -> dict[str, Label]:
        found = dict.fromkeys(run_ids, Label())
        for at in range(0, len(run_ids), RUNS_AT_ONCE):
            some = run_ids[at : at + RUNS_AT_ONCE]
            marks = ", ".join("?" * len(some))
            sql = f"SELECT run_id, run_key, params, outputs FROM labels WHERE run_id IN ({marks})"
            found |= {row[0]: Label(*row[1:]) for row in self._database.query(sql, some)}
        return found
