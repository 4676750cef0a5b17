"""A parsed document, and the way from a `Place` in its value to a `Span` of its text."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field, replace

from realm_grammar.diagnostics import Diagnostic, KeyPath, Place
from realm_grammar.source import Source
from realm_grammar.values import Json

_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s+(?:#.*\s+)*)*")
_VISIBLE = re.compile(r"[^ \t\n]")
_VISIBLE_IN_STYLE = {
    "'": re.compile(r"''|[^ \t\n]"),
    '"': re.compile(
        r"(?P<blank>\\(?:[nt \t\n]|(?:x|u00|U000000)(?:20|09|0[aA])))"
        r"|\\(?:x..|u.{4}|U.{8}|.)|[^ \t\n]"
    ),
}


@dataclass(slots=True, eq=False)
class Node:
    """A value and the offsets of its text."""

    value: Json
    start: int
    end: int
    style: str | None = None
    entries: "dict[str | int, tuple[Node, Node]] | None" = None
    """Of a map or a list: the key's node and the value's. A list item is its own key."""
    weight: int = 1
    """How many values it holds once aliases are expanded."""
    height: int = 0


@dataclass(frozen=True)
class Document:
    source: Source
    root: Node | None
    """None if the text could not be read to its end."""
    diagnostics: tuple[Diagnostic, ...]
    damaged: frozenset[KeyPath] = frozenset()
    """Values that a diagnostic already refuses. Each reads as null."""
    _alignments: dict[Node, tuple[list[int], list[tuple[int, int]]]] = field(
        default_factory=dict, repr=False, compare=False
    )

    @property
    def value(self) -> Json:
        return self.root.value if self.root else None

    def locate(self, diagnostic: Diagnostic) -> Diagnostic:
        """The diagnostic with a span: that of its place, or of the nearest key that exists."""
        if diagnostic.span:
            return diagnostic
        start, end = self._offsets(diagnostic.place or Place())
        return replace(diagnostic, span=self.source.span(start, end))

    def _offsets(self, place: Place) -> tuple[int, int]:
        if self.root is None:
            return 0, 0
        key = node = self.root
        for part in place.path:
            if not node.entries or part not in node.entries:
                return self._opening(key)
            key, node = node.entries[part]
        is_block = node.entries is not None and "\n" in self.source.text[node.start : node.end]
        if place.on_key or is_block or node.start == node.end:
            return self._opening(key)
        if place.offsets and isinstance(node.value, str):
            return self._inside(node, *place.offsets)
        return self._opening(node)

    def _opening(self, node: Node) -> tuple[int, int]:
        """As much of a node as lies on its first line."""
        line_end = self.source.text.find("\n", node.start, node.end)
        return node.start, node.end if line_end < 0 else line_end

    def _inside(self, node: Node, start: int, end: int) -> tuple[int, int]:
        """Folding and indentation only change blanks, so the other characters pair up in order."""
        if node not in self._alignments:
            in_value = [match.start() for match in _VISIBLE.finditer(node.value)]
            self._alignments[node] = in_value, self._visible_characters(node)
        in_value, in_text = self._alignments[node]
        if not in_text:
            return self._opening(node)
        first = min(bisect_left(in_value, start), len(in_text) - 1)
        last = min(max(first, bisect_left(in_value, end) - 1), len(in_text) - 1)
        return in_text[first][0], in_text[last][1]

    def _visible_characters(self, node: Node) -> list[tuple[int, int]]:
        text, start, end = self.source.text, node.start, node.end
        if properties := _ANCHOR_AND_TAG.match(text, start, end):
            start = properties.end()
        if node.style in ("|", ">"):
            start = text.find("\n", start, end) + 1 or end
        elif node.style:
            start, end = start + 1, end - 1
        pattern = _VISIBLE_IN_STYLE.get(node.style or "", _VISIBLE)
        return [match.span() for match in pattern.finditer(text, start, end) if not match.lastgroup]
