"""How far each schedule has got, so that a listener knows which tick it has missed."""

from realm_runtime.store.database import Database
from realm_runtime.system import clock


class Schedules:
    def __init__(self, database: Database) -> None:
        self._database = database

    def enrol(self, schedule_id: str, line: str) -> int:
        """Give its last tick. A new or changed schedule has missed none, and begins now."""
        sql = (
            "INSERT INTO schedules VALUES (?, ?, ?) ON CONFLICT (schedule_id) DO UPDATE SET"
            " line = excluded.line, last_tick = CASE WHEN schedules.line = excluded.line"
            " THEN schedules.last_tick ELSE excluded.last_tick END RETURNING last_tick"
        )
        with self._database.transaction(schedule_id):
            return int(self._database.query(sql, (schedule_id, line, clock.now()))[0][0])

    def last_tick(self, schedule_id: str) -> int:
        sql = "SELECT last_tick FROM schedules WHERE schedule_id = ?"
        return max((int(at) for (at,) in self._database.query(sql, (schedule_id,))), default=0)

    def advance(self, schedule_id: str, tick: int) -> None:
        sql = "UPDATE schedules SET last_tick = ? WHERE schedule_id = ? AND last_tick < ?"
        with self._database.transaction(schedule_id):
            self._database.query(sql, (tick, schedule_id, tick))
