"""Keeps text from files, models and tools from acting on a terminal or a page."""

import json
import re
from collections.abc import Sequence

from realm_grammar.values import Json, abridged

# Control characters other than tab and line feed, those that reorder text, and what XML forbids.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# What takes no room. A joiner is left where it may join: beside a letter that is not ASCII.
_UNSEEN = (
    r"[\xad\u034f\u061c\u115f\u1160\u180e\u200b\u2060-\u2064\u3164\ufeff\uffa0\U000e0000-\U000e01ef]"
    r"|[\u200c-\u200f\ufe00-\ufe0f]{3,}|(?<![^\0-\x7f])[\u200c-\u200f](?![^\0-\x7f])"
)


def printable(text: str) -> str:
    """The escapes are JSON's, so JSON text stays valid and means the same."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def visible(text: str) -> str:
    """For what a person vouches for: also the characters that a model reads and no eye sees."""
    return re.sub(_UNSEEN, lambda found: json.dumps(found[0])[1:-1], printable(text))


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(printable(text).splitlines())
    return line if width is None or len(line) <= width else line[:width] + "…"


def brief(value: Json, width: int = 80) -> str:
    return one_line(abridged(value, width))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(milliseconds: float) -> str:
    for unit, size in (("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if milliseconds >= size:
            return f"{milliseconds / size:.1f} {unit}"
    return f"{milliseconds:.0f} ms"


def some_of(names: Sequence[str], most: int = 20) -> str:
    more = f", and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more
