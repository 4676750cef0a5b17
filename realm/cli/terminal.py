"""All output goes through here, so that text from files, models and tools stays text."""

import io
import json
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from realm_grammar.values import Json

# Control characters other than tab and line feed, and those that reorder text.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def prepare_streams() -> None:
    """A character that the locale lacks is written as an escape, not raised."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """The escapes are JSON's, so JSON text stays valid and means the same."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(printable(text).splitlines())
    return line if width is None or len(line) <= width else line[:width] + "…"


def say(text: str = "", stream: TextIO | None = None) -> None:
    print(printable(text), file=stream or sys.stdout, flush=True)


def tell(text: str = "") -> None:
    """Write what is not the command's result: warnings and reasons."""
    say(text, sys.stderr)


def print_json(value: Json) -> None:
    utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
    say(json.dumps(value, indent=2, ensure_ascii=not utf8))


def print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [list(heading), *([one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
