"""What a browser's tab already shows, so that a page holds only what the tab lacks."""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

_SAME = re.compile(r'<template data-same="(\w+)"></template>')


@dataclass(frozen=True, slots=True)
class Tab:
    """With no arguments, one that has just been opened."""

    version: str = ""
    parts: Collection[str] = ()
    """The digests of the parts that it has."""
    opened: Collection[str] = ()
    """The ids of the folds whose content it wants."""
    gates: Sequence[str] = ()
    """The gates that it lists. They stay, also once they are closed."""
    target: str = ""
    """The id that its address points to."""


@dataclass(slots=True)
class Parts:
    """A part is one element with an id. Its digest covers those of the parts within it."""

    _html: dict[str, str] = field(default_factory=dict)

    def part(self, caller: Callable[[], str]) -> Markup:
        html = str(caller()).strip()
        digest = hashlib.blake2b(html.encode(), digest_size=8).hexdigest()
        self._html[digest] = html.replace(">", f' data-part="{digest}">', 1)
        return Markup(f'<template data-same="{digest}"></template>')

    def written_out(self, html: str, known: Collection[str]) -> str:
        def write(mark: re.Match[str]) -> str:
            return mark[0] if mark[1] in known else self.written_out(self._html[mark[1]], known)

        return _SAME.sub(write, html)
