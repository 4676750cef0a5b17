"""The outbox of messages to people. A notice is stored in the write that calls for it."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from realm_grammar.values import JsonObject, compact
from realm_runtime.store.database import Database
from realm_runtime.system import clock

_SENT = -1
_REMEMBERED_MS = 7 * clock.DAY_MS
"""For this long, the same notice is not sent again."""
_ONE = "project = ? AND target = ? AND notice_id = ?"


class Notice(NamedTuple):
    project: str
    target: str
    """This is a digest of the URL as realm.yaml has it, so the store holds no secret.

    It is empty until the courier has chosen.
    """
    notice_id: str
    due_at: int
    tries: int
    fields: JsonObject


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, notice: Notice) -> None:
        """Do nothing if it is known already. Call this inside a transaction."""
        self._database.query(
            "INSERT INTO notices (project, target, notice_id, due_at, tries, text)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (*notice[:-1], compact(notice.fields)),
        )

    def due(self, project: str) -> list[Notice]:
        """Old ones are forgotten here."""
        now, sql = clock.now(), "SELECT target, notice_id, due_at, tries, text FROM notices"
        rows = self._database.query(f"{sql} WHERE project = ? AND due_at <= ?", (project, now))
        found = [Notice._make((project, *row[:-1], json.loads(row[-1]))) for row in rows]
        if any(each.tries == _SENT for each in found):
            with self._database.transaction("notices"):
                sql = "DELETE FROM notices WHERE project = ? AND due_at <= ? AND tries = ?"
                self._database.query(sql, (project, now, _SENT))
        return sorted((each for each in found if each.tries != _SENT), key=lambda it: it.due_at)

    def claim(self, notices: Iterable[Notice], seconds: float) -> list[Notice]:
        """Give those that no other process has tried meanwhile. They are ours for this long."""
        return self._change(notices, "tries + 1", round(seconds * 1000))

    def put_off(self, notices: Iterable[Notice], seconds: float) -> None:
        self._change(notices, "tries", round(seconds * 1000))

    def close(self, notices: Iterable[Notice], following: Iterable[Notice] = ()) -> None:
        self._change(notices, f"{_SENT}, text = '{{}}'", _REMEMBERED_MS, following)

    def _change(
        self, notices: Iterable[Notice], tries: str, after_ms: int, new: Iterable[Notice] = ()
    ) -> list[Notice]:
        sql = f"UPDATE notices SET due_at = ?, tries = {tries} WHERE {_ONE} AND tries = ?"
        at, query = clock.now() + after_ms, self._database.query
        with self._database.transaction("notices"):
            for each in new:
                self.add(each)
            return [
                each._replace(tries=count)
                for each in notices
                for (count,) in query(f"{sql} RETURNING tries", (at, *each[:3], each.tries))
            ]
