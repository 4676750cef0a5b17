"""Runs that were handed to background drivers. A row is stored with its run, so none is lost."""

from typing import Literal, NamedTuple, TypeAlias

from realm_runtime import clock
from realm_runtime.store.database import Database

Queue: TypeAlias = Literal["workers", "listener"]

_NOT_SEEN = -1
_HANDED_OVER = 2**31 - 1


class Due(NamedTuple):
    run_id: str
    workflow_id: str
    seen_seq: int


class Outbox:
    """`seen_seq` is the last event that a driver had seen when it could do no more."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run_id: str, queue: Queue) -> None:
        """Inside the transaction that creates the run."""
        self._database.query(
            "INSERT INTO outbox VALUES (?, ?, ?, NULL)", (run_id, queue, _NOT_SEEN)
        )

    def due(self, queue: Queue) -> list[Due]:
        """Those that are new, that someone else has moved, or whose time has come."""
        rows = self._database.query(
            "SELECT run_id, workflow_id, seen_seq FROM outbox JOIN runs USING (run_id)"
            " WHERE queue = ? AND unfinished = 1 AND (seen_seq < head_seq OR wake_at <= ?)"
            " ORDER BY created_at",
            (queue, clock.now()),
        )
        return [Due(*row) for row in rows]

    def handed_over(self, due: Due) -> None:
        sql = "UPDATE outbox SET seen_seq = ? WHERE run_id = ? AND seen_seq = ?"
        self._write(due.run_id, sql, (_HANDED_OVER, due.run_id, due.seen_seq))

    def park(self, run_id: str, seen_seq: int, wake_at: int | None) -> None:
        sql = "UPDATE outbox SET seen_seq = ?, wake_at = ? WHERE run_id = ?"
        self._write(run_id, sql, (seen_seq, wake_at, run_id))

    def wake_all(self, queue: Queue) -> None:
        """A driver that has just started may have the key or code that an earlier one lacked."""
        unfinished = "SELECT run_id FROM runs WHERE unfinished = 1"
        sql = f"UPDATE outbox SET seen_seq = ? WHERE queue = ? AND run_id IN ({unfinished})"
        self._write(queue, sql, (_NOT_SEEN, queue))

    def _write(self, lock: str, sql: str, parameters: tuple[object, ...]) -> None:
        with self._database.transaction(lock):
            self._database.query(sql, parameters)
