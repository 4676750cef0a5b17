"""All output goes through here, so that text from files, models and tools stays text."""

import io
import json
import sys
from collections.abc import Sequence
from typing import TextIO

from realm.text.plain import one_line, printable
from realm_grammar.values import Json


def prepare_streams() -> None:
    """A character that the locale lacks is written as an escape, not raised."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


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
