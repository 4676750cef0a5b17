"""Runs that were handed to background drivers. A row is stored with its run, so none is lost."""

import time
from typing import Literal, NamedTuple, TypeAlias

from realm_runtime.store.database import Database
from realm_runtime.system import clock

Queue: TypeAlias = Literal["workers", "listener"]

_NOT_SEEN = -1
_REMINDER_MS = 300_000
"""A run that was handed over is handed over again after this long, unless a driver reports."""
_LEAST_STEP_MS = 5000

_UNFINISHED = "SELECT run_id FROM runs WHERE unfinished = 1"
_DUE = f"""
    SELECT run_id, workflow_id FROM outbox JOIN runs USING (run_id)
    WHERE run_id IN ({_UNFINISHED} UNION SELECT run_id FROM outbox WHERE watched = 1)
    AND queue = ?
    AND (seen_seq = {_NOT_SEEN} OR wake_at <= ? OR seen_seq < head_seq AND NOT EXISTS (
        SELECT 1 FROM leases WHERE leases.run_id = runs.run_id AND expires_at > ?
    ))
    ORDER BY created_at
"""


class Due(NamedTuple):
    run_id: str
    workflow_id: str


class Outbox:
    """`seen_seq` is an event that a driver has seen or is sure to see, so too low a one only costs
    a needless drive. A row is `watched` until a driver has seen its run finished.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._clock_offset = _clock_offset()

    def add(self, run_id: str, queue: Queue) -> None:
        """Inside the transaction that creates the run."""
        sql = "INSERT INTO outbox (run_id, queue, seen_seq) VALUES (?, ?, ?)"
        self._database.query(sql, (run_id, queue, _NOT_SEEN))

    def due(self, queue: Queue) -> list[Due]:
        """Those that are new, that someone else has moved and left, or whose time has come."""
        self._notice_a_step_back(queue)
        with self._database.transaction(lock=None):
            rows = self._database.query(_DUE, (queue, clock.now(), self._database.now()))
        return [Due(*row) for row in rows]

    def will_wake(self, run_id: str) -> bool:
        """Whether a background driver is to take the run up, now or later."""
        sql = (
            "SELECT 1 FROM outbox JOIN runs USING (run_id)"
            " WHERE run_id = ? AND (seen_seq < head_seq OR wake_at IS NOT NULL)"
        )
        return bool(self._database.query(sql, (run_id,)))

    def head(self, run_id: str) -> int:
        """The run's last event, which a drive that begins after now will see."""
        rows = self._database.query("SELECT head_seq FROM runs WHERE run_id = ?", (run_id,))
        return int(rows[0][0]) if rows else _NOT_SEEN

    def handed_over(self, run_id: str, queue: Queue, head: int) -> None:
        """A run that an idempotency key found may have had no row, or another queue's."""
        sql = (
            "INSERT INTO outbox (run_id, queue, seen_seq, wake_at)"
            " SELECT run_id, ?, ?, ? FROM runs WHERE run_id = ?"
            " ON CONFLICT (run_id) DO UPDATE"
            " SET queue = excluded.queue, seen_seq = excluded.seen_seq, wake_at = excluded.wake_at"
            " WHERE outbox.seen_seq <= excluded.seen_seq"
        )
        self._write(run_id, sql, (queue, head, clock.now() + _REMINDER_MS, run_id))

    def park(self, run_id: str, seen_seq: int, wake_at: int | None, *, is_finished: bool) -> None:
        sql = "UPDATE outbox SET seen_seq = ?, wake_at = ?, watched = ? WHERE run_id = ?"
        self._write(run_id, sql, (seen_seq, wake_at, int(not is_finished), run_id))

    def wake_all(self, queue: Queue) -> None:
        """A driver that has just started may have the key or code that an earlier one lacked."""
        sql = f"UPDATE outbox SET seen_seq = ? WHERE queue = ? AND run_id IN ({_UNFINISHED})"
        self._write(queue, sql, (_NOT_SEEN, queue))

    def move(self, run_id: str, queue: Queue) -> None:
        sql = "UPDATE outbox SET queue = ?, seen_seq = ? WHERE run_id = ?"
        self._write(run_id, sql, (queue, _NOT_SEEN, run_id))

    def _notice_a_step_back(self, queue: Queue) -> None:
        """Wake-ups and leases set by the old clock would come late. A drive sets them anew."""
        offset = _clock_offset()
        if self._clock_offset - offset > _LEAST_STEP_MS:
            self.wake_all(queue)
        self._clock_offset = offset

    def _write(self, lock: str, sql: str, parameters: tuple[object, ...]) -> None:
        with self._database.transaction(lock):
            self._database.query(sql, parameters)


def _clock_offset() -> int:
    return clock.now() - time.monotonic_ns() // 1_000_000
