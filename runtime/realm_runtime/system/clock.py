"""Times: milliseconds since the epoch in memory, UTC text in the record."""

import time
from datetime import UTC, datetime, timedelta

DAY_MS = 24 * 3600 * 1000

_SKEW_MS = 1000
_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


class SteadyClock:
    """Each run's own time. When the system's clock steps back, it goes on from where it was."""

    def __init__(self) -> None:
        self._offsets: dict[str, int] = {}
        """From the monotonic clock, for the runs that are ahead of the system's."""

    def read(self, run_id: str, last_at: int) -> int:
        wall, ticks = now(), time.monotonic_ns() // 1_000_000
        at = max(wall, last_at, ticks + self._offsets.pop(run_id, -ticks))
        if at > wall + _SKEW_MS:
            self._offsets[run_id] = at - ticks
        return at


def to_text(at: int) -> str:
    return (_EPOCH + at * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def from_text(text: str) -> int:
    return (datetime.fromisoformat(text) - _EPOCH) // _MILLISECOND
