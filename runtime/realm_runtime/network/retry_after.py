"""Reads the Retry-After header."""

import math
import time
from email.utils import mktime_tz, parsedate_tz


def seconds_until(retry_after: str | None) -> float | None:
    """The wait that a number of seconds or a date asks for. None if it is neither."""
    if not retry_after:
        return None
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else float(retry_after)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
