"""What a workflow remembers between runs: the keys of `once_by`, and its last run's outputs."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.store.database import Database

TABLES = ("taken_keys", "last_runs")
_OWN = "workflow_id = ? AND project = ? AND environment = ?"
_AT_ONCE = 500


class Owner(NamedTuple):
    """Two folders of a project, or two environments of one, remember apart."""

    workflow_id: str
    project: str
    environment: str


class Memory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def holders(self, owner: Owner, step: str, keys: Collection[str]) -> dict[str, str]:
        """Give the run that holds each of these keys, where one does."""
        sql = f"SELECT key_hash, run_id FROM taken_keys WHERE {_OWN} AND step = ? AND key_hash IN "
        return {
            key: run_id
            for batch in _batches(keys)
            for key, run_id in self._database.query(sql + _marks(batch), (*owner, step, *batch))
        }

    def open_among(self, run_ids: Collection[str]) -> set[str]:
        sql = "SELECT run_id FROM runs WHERE phase IN ('running', 'gate_waiting') AND run_id IN "
        rows = (self._database.query(sql + _marks(batch), batch) for batch in _batches(run_ids))
        return {run_id for batch in rows for (run_id,) in batch}

    def take(self, owner: Owner, step: str, keys: Collection[str], run_id: str) -> None:
        """A key that a run holds stays with that run."""
        for batch in _batches(keys):
            rows = [(*owner, step, key, run_id) for key in batch]
            marks, values = ", ".join(map(_marks, rows)), [it for row in rows for it in row]
            self._database.query(
                f"INSERT INTO taken_keys VALUES {marks} ON CONFLICT DO NOTHING", values
            )

    def free(self, owner: Owner, step: str, keys: Collection[str], run_id: str) -> None:
        sql = f"DELETE FROM taken_keys WHERE {_OWN} AND step = ? AND run_id = ? AND key_hash IN "
        for batch in _batches(keys):
            self._database.query(sql + _marks(batch), (*owner, step, run_id, *batch))

    def last_run(self, owner: Owner) -> Json:
        rows = self._database.query(f"SELECT text FROM last_runs WHERE {_OWN}", owner)
        return json.loads(rows[0][0]) if rows else None

    def set_last_run(self, owner: Owner, facts: JsonObject) -> None:
        self._database.query(
            "INSERT INTO last_runs VALUES (?, ?, ?, ?)"
            " ON CONFLICT (workflow_id, project, environment) DO UPDATE SET text = excluded.text",
            (*owner, compact(facts)),
        )

    def owners(self, workflow_id: str) -> list[Owner]:
        each = "SELECT workflow_id, project, environment FROM {} WHERE workflow_id = ?"
        rows = self._database.query(
            " UNION ".join(map(each.format, TABLES)), [workflow_id] * len(TABLES)
        )
        return [Owner(*row) for row in sorted(rows)]

    def forget(self, owner: Owner, key_hash: str | None) -> tuple[int, bool]:
        """Forget one key, or else all. Count the keys, and say whether a last run went too."""
        which, given = (
            (f"{_OWN} AND key_hash = ?", (*owner, key_hash)) if key_hash else (_OWN, owner)
        )
        keys = self._database.query(f"DELETE FROM taken_keys WHERE {which} RETURNING step", given)
        sql = f"DELETE FROM last_runs WHERE {_OWN} RETURNING project"
        return len(keys), not key_hash and bool(self._database.query(sql, owner))


def _batches(keys: Collection[str]) -> Iterator[list[str]]:
    """They are sorted, so that two writers never each wait for a row of the other's."""
    ordered = sorted(keys)
    return (ordered[at : at + _AT_ONCE] for at in range(0, len(ordered), _AT_ONCE))


def _marks(values: Sequence[object]) -> str:
    return f"({', '.join('?' * len(values))})"
