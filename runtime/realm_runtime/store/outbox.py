"""Runs that were handed to background drivers. A row is stored with its run, so none is lost."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from realm_runtime.store.database import Database
from realm_runtime.system import clock

Queue: TypeAlias = Literal["workers", "listener", "nobody"]
"""A run that waits for an event is nobody's until a listener of its workflow adopts it."""

_NOT_SEEN = -1
_REMINDER_MS = 300_000
"""A run that was handed over is handed over again after this long, unless a driver reports."""
_LEAST_STEP_MS = 5000

_WITH_NEWS = "SELECT run_id FROM waits JOIN outbox USING (run_id) WHERE state = 'news'"
# Each part of the union has an index, so the runs that merely wait cost a sweep nothing.
_DUE = f"""
    SELECT run_id, workflow_id FROM outbox JOIN runs USING (run_id)
    WHERE run_id IN (
        SELECT run_id FROM outbox WHERE watched = 1 AND (
            seen_seq = {_NOT_SEEN}
            OR seen_seq < (SELECT head_seq FROM runs WHERE runs.run_id = outbox.run_id)
            AND NOT EXISTS (
                SELECT 1 FROM leases WHERE leases.run_id = outbox.run_id AND expires_at > ?
            )
        )
        UNION SELECT run_id FROM outbox WHERE wake_at <= ?
        UNION {_WITH_NEWS} AND watched = 0
    )
    AND queue = ? ORDER BY created_at
"""


class Due(NamedTuple):
    run_id: str
    workflow_id: str


class Outbox:
    """`seen_seq` is an event that a driver has seen or is sure to see, so too low a one only costs
    a needless drive. A row is `watched` unless its run has ended or merely waits, and any write
    to the run has it watched again.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._clock_offset = _clock_offset()

    def add(self, run_id: str, queue: Queue) -> None:
        """Inside the transaction that creates the run."""
        sql = "INSERT INTO outbox (run_id, queue, seen_seq) VALUES (?, ?, ?)"
        self._database.query(sql, (run_id, queue, _NOT_SEEN))

    def offer(self, run_id: str, resting_at: int | None, wake_at: int | None) -> None:
        """Inside a write to the run: unless it has an owner, leave it ready for adoption."""
        sql = (
            "INSERT INTO outbox VALUES (?, 'nobody', ?, ?, ?) ON CONFLICT (run_id) DO UPDATE SET"
            " seen_seq = excluded.seen_seq, wake_at = excluded.wake_at, watched = excluded.watched"
            " WHERE outbox.queue = 'nobody'"
        )
        self._database.query(sql, (run_id, resting_at or _NOT_SEEN, wake_at, int(not resting_at)))

    def withdraw(self, run_id: str) -> None:
        self._database.query("DELETE FROM outbox WHERE run_id = ? AND queue = 'nobody'", (run_id,))

    def adopt(self, run_ids: Sequence[str], queue: Queue) -> None:
        sql = "UPDATE outbox SET queue = ? WHERE run_id = ? AND queue = 'nobody'"
        with self._database.transaction(queue):
            for run_id in run_ids:
                self._database.query(sql, (queue, run_id))

    def moved(self, run_id: str) -> None:
        """Inside a write to the run."""
        sql = "UPDATE outbox SET watched = 1 WHERE run_id = ? AND watched = 0"
        self._database.query(sql, (run_id,))

    def owner(self, run_id: str) -> Queue | None:
        sql = "SELECT queue FROM outbox WHERE run_id = ? AND queue <> 'nobody'"
        return next((queue for (queue,) in self._database.query(sql, (run_id,))), None)

    def unowned(self, workflow_id: str) -> list[str]:
        sql = (
            "SELECT run_id FROM outbox WHERE queue = 'nobody' AND EXISTS (SELECT 1 FROM runs"
            " WHERE runs.run_id = outbox.run_id AND workflow_id = ?)"
        )
        return [run_id for (run_id,) in self._database.query(sql, (workflow_id,))]

    def due(self, queue: Queue) -> list[Due]:
        """Those that are new, that someone else has moved and left, or whose time has come."""
        self._notice_a_step_back(queue)
        with self._database.transaction(lock=None):
            rows = self._database.query(_DUE, (self._database.now(), clock.now(), queue))
        return [Due(*row) for row in rows]

    def will_wake(self, run_id: str) -> bool:
        """Whether a background driver is to take the run up, now or later."""
        sql = (
            "SELECT 1 FROM outbox JOIN runs USING (run_id)"
            " WHERE run_id = ? AND queue <> 'nobody'"
            " AND (seen_seq < head_seq OR wake_at IS NOT NULL)"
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
            " SET queue = excluded.queue, seen_seq = excluded.seen_seq, wake_at = excluded.wake_at,"
            " watched = 1"
            " WHERE outbox.seen_seq <= excluded.seen_seq"
        )
        self._write(run_id, sql, (queue, head, clock.now() + _REMINDER_MS, run_id))

    def park(self, run_id: str, seen_seq: int, wake_at: int | None, *, is_at_rest: bool) -> None:
        sql = (
            "UPDATE outbox SET seen_seq = ?, wake_at = ?, watched = CASE WHEN ? <"
            " (SELECT head_seq FROM runs WHERE runs.run_id = outbox.run_id) THEN 1 ELSE ? END"
            " WHERE run_id = ?"
        )
        self._write(run_id, sql, (seen_seq, wake_at, seen_seq, int(not is_at_rest), run_id))

    def wake_all(self, queue: Queue, which: str = "watched = 1") -> None:
        """A driver that has just started may have the key or code that an earlier one lacked."""
        if queue == "workers":  # Temporal alone has their timers, and it may have lost them.
            which = "run_id IN (SELECT run_id FROM runs WHERE unfinished = 1)"
        sql = f"UPDATE outbox SET seen_seq = ?, watched = 1 WHERE queue = ? AND ({which})"
        self._write(queue, sql, (_NOT_SEEN, queue))

    def move(self, run_id: str, queue: Queue) -> None:
        sql = "UPDATE outbox SET queue = ?, seen_seq = ?, watched = 1 WHERE run_id = ?"
        self._write(run_id, sql, (queue, _NOT_SEEN, run_id))

    def _notice_a_step_back(self, queue: Queue) -> None:
        """Wake-ups and leases set by the old clock would come late. A drive sets them anew."""
        offset = _clock_offset()
        if self._clock_offset - offset > _LEAST_STEP_MS:
            self.wake_all(queue, "watched = 1 OR wake_at IS NOT NULL")
        self._clock_offset = offset

    def _write(self, lock: str, sql: str, parameters: tuple[object, ...]) -> None:
        with self._database.transaction(lock):
            self._database.query(sql, parameters)


def _clock_offset() -> int:
    return clock.now() - time.monotonic_ns() // 1_000_000
