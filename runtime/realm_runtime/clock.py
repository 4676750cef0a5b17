"""Times: milliseconds since the epoch in memory, UTC text in the record."""

import time
from datetime import UTC, datetime, timedelta

DAY_MS = 24 * 3600 * 1000

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


def to_text(at: int) -> str:
    return (_EPOCH + at * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def from_text(text: str) -> int:
    return (datetime.fromisoformat(text) - _EPOCH) // _MILLISECOND
