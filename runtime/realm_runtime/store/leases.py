"""Leases: the proof, kept beside the log, that the holder of a claim is still working."""

from collections.abc import Iterable

from realm_runtime.store.database import Database
from realm_runtime.store.processes import is_gone, this_process


class Leases:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self.seconds = seconds

    def grant(self, run_id: str, fence: int) -> None:
        self._database.query(
            "INSERT INTO leases VALUES (?, ?, ?, ?)",
            (run_id, fence, this_process(), self._next_expiry()),
        )

    def renew(self, run_id: str, fences: Iterable[int]) -> None:
        """A lease that has lapsed stays lapsed."""
        for fence in fences:
            self._database.query(
                "UPDATE leases SET expires_at = ?"
                " WHERE run_id = ? AND fence = ? AND expires_at > ?",
                (self._next_expiry(), run_id, fence, self._database.now()),
            )

    def drop(self, run_id: str, fence: int) -> None:
        self._database.query("DELETE FROM leases WHERE run_id = ? AND fence = ?", (run_id, fence))

    def live(self, run_id: str) -> set[int]:
        """The fences of the run's claims that still hold."""
        rows = self._database.query(
            "SELECT fence, process FROM leases WHERE run_id = ? AND expires_at > ?",
            (run_id, self._database.now()),
        )
        others = {process for _, process in rows} - {this_process()}
        gone = {process for process in others if is_gone(process)}
        return {fence for fence, process in rows if process not in gone}

    def own(self, run_id: str) -> set[int]:
        """Those that this process holds. After a restore, another may get a fence that it had."""
        sql = "SELECT fence FROM leases WHERE run_id = ? AND process = ? AND expires_at > ?"
        rows = self._database.query(sql, (run_id, this_process(), self._database.now()))
        return {fence for (fence,) in rows}

    def _next_expiry(self) -> int:
        return self._database.now() + round(self.seconds * 1000)
