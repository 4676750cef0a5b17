"""Whether a gate's choice says yes or no. It is judged by its English word."""

import re
from typing import Literal

_REFUSAL = re.compile(
    r"(?i)no|(reject|den[yi]|declin|refus|cancel|abort|stop|discard|disapprov|don.?t).*"
)
_CONSENT = re.compile(r"(?i)yes|ok|(approv|accept|confirm).*")


def verdict_on(choice: str) -> Literal["yes", "no", "other"]:
    return "no" if _REFUSAL.fullmatch(choice) else "yes" if _CONSENT.fullmatch(choice) else "other"
