"""Events from outside, and the waits for them. An address stands for a name and a key.

Whoever changes either holds the lock of the workflow, so an event and its wait always meet.
"""

import json
import uuid
from typing import NamedTuple

from realm_grammar.values import JsonObject, compact
from realm_runtime.store.database import Database
from realm_runtime.system import clock

KEPT_DAYS = 7
_KEPT_MS = KEPT_DAYS * clock.DAY_MS
_KEPT = "report_at IS NOT NULL"
_COLUMNS = "event_id, arrived_at, text"


class Kept(NamedTuple):
    event_id: str
    arrived_at: int
    fields: JsonObject

    @property
    def expires_at(self) -> int:
        return self.arrived_at + _KEPT_MS


class Inbox:
    """A wait is `open`, has `news` that its run has not seen, or was `missed` by its event."""

    def __init__(self, database: Database) -> None:
        self._database, self._swept_at = database, 0

    def has_delivery(self, delivery: str, since: int) -> bool:
        sql = "SELECT 1 FROM inbox WHERE delivery = ? AND arrived_at >= ?"
        return bool(self._database.query(sql, (delivery, since)))

    def waiters(self, address: str) -> dict[str, bool]:
        """Give each run, oldest first, with whether it has stopped waiting."""
        rows = self._database.query(
            "SELECT run_id, state FROM waits JOIN runs USING (run_id)"
            " WHERE address = ? ORDER BY created_at",
            (address,),
        )
        waiting = {run_id for run_id, state in rows if state != "missed"}
        return {run_id: run_id not in waiting for run_id, _ in rows}

    def add(
        self, project: str, address: str, delivery: str | None, fields: JsonObject, *, is_late: bool
    ) -> str:
        """Give the event's id."""
        query, now, event_id = self._database.query, clock.now(), str(uuid.uuid4())
        if now - self._swept_at > clock.DAY_MS:
            self._swept_at = now
            self._sweep(project, now - 2 * _KEPT_MS)
        query("UPDATE waits SET state = 'news' WHERE address = ? AND state = 'open'", (address,))
        report_at = now if is_late else now + _KEPT_MS
        row = (event_id, project, address, delivery, now, report_at, compact(fields))
        query("INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        return event_id

    def at(self, address: str) -> list[Kept]:
        return self._kept("address = ?", address)

    def everything(self) -> list[Kept]:
        return self._kept("arrived_at > ?", clock.now() - _KEPT_MS)

    def taker(self, event_id: str) -> str | None:
        sql = "SELECT text FROM inbox WHERE event_id = ? AND report_at IS NULL"
        return next((run_id for (run_id,) in self._database.query(sql, (event_id,))), None)

    def to_report(self, project: str) -> list[Kept]:
        return self._kept("project = ? AND report_at <= ?", project, clock.now())

    def reported(self, event: Kept) -> bool:
        """Keep it until it expires. Returns False if it was taken or reported meanwhile."""
        is_over = event.expires_at <= clock.now()
        change = "NULL, text = ''" if is_over else str(event.expires_at)
        sql = f"UPDATE inbox SET report_at = {change} WHERE event_id = ? AND report_at <= ?"
        return bool(self._database.query(f"{sql} RETURNING 1", (event.event_id, clock.now())))

    def hand_to(self, run_id: str, event_id: str) -> None:
        sql = "UPDATE inbox SET report_at = NULL, text = ? WHERE event_id = ?"
        self._database.query(sql, (run_id, event_id))

    def open_wait(self, run_id: str, work: str, address: str) -> None:
        """It begins with news, as its event may have come early."""
        query = self._database.query
        query("DELETE FROM waits WHERE address = ? AND state = 'missed'", (address,))
        query("DELETE FROM waits WHERE run_id = ? AND work = ?", (run_id, work))
        query("INSERT INTO waits VALUES (?, ?, ?, 'news')", (run_id, work, address))

    def close_wait(self, run_id: str, work: str, *, is_missed: bool) -> None:
        """An event that lost the race against the end of its wait is reported at once."""
        query, which = self._database.query, "run_id = ? AND work = ? AND state <> 'missed'"
        change = "UPDATE waits SET state = 'missed'" if is_missed else "DELETE FROM waits"
        for (address,) in query(f"{change} WHERE {which} RETURNING address", (run_id, work)):
            if is_missed:
                sql = f"UPDATE inbox SET report_at = ? WHERE address = ? AND {_KEPT}"
                query(sql, (clock.now(), address))

    def open_waits(self, run_id: str) -> list[str]:
        sql = "SELECT work FROM waits WHERE run_id = ? AND state <> 'missed'"
        return [work for (work,) in self._database.query(sql, (run_id,))]

    def has_news(self, run_id: str) -> bool:
        sql = "SELECT 1 FROM waits WHERE run_id = ? AND state = 'news' LIMIT 1"
        return bool(self._database.query(sql, (run_id,)))

    def read_news(self, run_id: str) -> list[tuple[str, str]]:
        """Give the work and the address of each wait that has news, which it then has no more."""
        sql = "UPDATE waits SET state = 'open' WHERE run_id = ? AND state = 'news'"
        return sorted(self._database.query(f"{sql} RETURNING work, address", (run_id,)))

    def _sweep(self, project: str, before: int) -> None:
        """Only the delivery of an old event stays, so that a repeat of it is still known."""
        query, old = self._database.query, "WHERE project = ? AND arrived_at < ?"
        query(f"DELETE FROM inbox {old} AND delivery IS NULL", (project, before))
        query(f"UPDATE inbox SET report_at = NULL, text = '' {old} AND {_KEPT}", (project, before))

    def _kept(self, which: str, *given: object) -> list[Kept]:
        sql = f"SELECT {_COLUMNS} FROM inbox WHERE {which} AND {_KEPT} ORDER BY arrived_at"
        return [Kept(id, at, json.loads(text)) for id, at, text in self._database.query(sql, given)]
