"""Text in colour, where a person is watching."""

import os
import sys
from collections.abc import Iterable
from enum import Enum
from typing import TextIO, TypeAlias

from realm.text.plain import printable


class Style(Enum):
    PLAIN = ""
    BOLD = "1"
    RED = "1;31"
    GREEN = "1;32"
    YELLOW = "1;33"
    BLUE = "1;34"


Piece: TypeAlias = tuple[str, Style]


def show(pieces: Iterable[Piece], stream: TextIO | None = None) -> None:
    """Write pieces that bring their own line ends. No escape sequence comes from their text."""
    stream = stream or sys.stdout
    coloured = stream.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"
    for text, style in pieces:
        shown = printable(text)
        stream.write(f"\x1b[{style.value}m{shown}\x1b[0m" if coloured and style.value else shown)
    stream.flush()
