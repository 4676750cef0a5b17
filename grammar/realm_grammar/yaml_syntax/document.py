"""A parsed document, and the way from a `Place` in its value to a `Span` of its text."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from realm_grammar.codes import Code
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
    entries: "dict[str, tuple[Node, Node]] | None" = None
    """Of a map: each key's node and its value's."""
    items: "list[Node] | None" = None
    """Only a list has them."""
    weight: int = 1
    """How many values it holds once aliases are expanded."""
    height: int = 0
    alias: "Node | None" = None
    """The alias that put it here, also by a merge. The offsets above are then the anchor's."""

    def entry(self, key: str | int) -> "tuple[Node, Node] | None":
        """The key's node and the value's. A list item is its own key."""
        if isinstance(key, str):
            return (self.entries or {}).get(key)
        return (self.items[key], self.items[key]) if self.items and key < len(self.items) else None


class _Characters:
    """Where each match lies. A text can be megabytes long, so it is read only as far as asked."""

    def __init__(self, matches: Iterator[re.Match[str]]) -> None:
        self._unread = (match for match in matches if not match.lastgroup)
        self._starts, self._ends = array("L"), array("L")

    def count_before(self, offset: int) -> int:
        while (not self._starts or self._starts[-1] < offset) and self._read():
            pass
        return bisect_left(self._starts, offset)

    def span(self, index: int) -> tuple[int, int] | None:
        """That of the last match if there are too few, and None if there is none."""
        while len(self._starts) <= index and self._read():
            pass
        index = min(index, len(self._starts) - 1)
        return (self._starts[index], self._ends[index]) if self._starts else None

    def _read(self) -> bool:
        if match := next(self._unread, None):
            self._starts.append(match.start())
            self._ends.append(match.end())
        return match is not None


@dataclass(frozen=True)
class Document:
    source: Source
    root: Node | None
    """None if the text could not be read to its end."""
    diagnostics: tuple[Diagnostic, ...]
    damaged: frozenset[KeyPath] = frozenset()
    """Values that a diagnostic already refuses. Each reads as null."""
    has_anchors: bool = False
    """Or a merge, so that a value may stand in another place than its text."""
    is_spliced: bool = False
    """It is an earlier document with some entries of one block read again."""
    _alignments: dict[Node, tuple[_Characters, _Characters]] = field(
        default_factory=dict, repr=False, compare=False
    )

    @property
    def value(self) -> Json:
        return self.root.value if self.root else None

    def locate(self, diagnostic: Diagnostic) -> Diagnostic:
        """The diagnostic with a span: that of its place, or of the nearest key that exists."""
        if diagnostic.span:
            return diagnostic
        place = diagnostic.place or Place()
        start, end = self._offsets(place)
        hint = diagnostic.hint
        if use := self._alias_to(place):
            alias, value, is_whole = use
            name = self.source.text[alias.start : alias.end]
            if is_whole and diagnostic.code == Code.WRONG_TYPE:
                hint += f" '{name}' stands for the value on line {self._line(value)}."
                start, end = alias.start, alias.end
            elif not (is_whole and self._line(alias) == self.source.position(start)[0]):
                hint += f" It is used through '{name}' on line {self._line(alias)}."
        return replace(diagnostic, span=self.source.span(start, end), hint=hint)

    def keys_at(self, offset: int) -> tuple[KeyPath, bool]:
        """The path of the innermost value or key at this offset, and whether it is a key."""
        path, node = list[str | int](), self.root
        while node and node.height:
            names: Iterable[str | int] = node.entries or range(len(node.items or ()))
            pairs = ((name, *pair) for name in names if (pair := node.entry(name)))
            begun = [(name, key, it) for name, key, it in pairs if key.start <= offset]
            if not begun:
                break
            name, key, node = max(begun, key=lambda each: each[1].start)
            path.append(name)
            if key is not node and offset <= key.end:
                return tuple(path), True
        return tuple(path), False

    def _line(self, node: Node) -> int:
        return self.source.position(node.start)[0]

    def _alias_to(self, place: Place) -> tuple[Node, Node, bool] | None:
        """The first alias on the way to a place, its value, and whether that is the place."""
        node = self.root
        for depth, part in enumerate(place.path, 1):
            if node is None or (entry := node.entry(part)) is None:
                break
            key, node = entry
            if key.alias and key is not node:
                return key.alias, node, False
            if node.alias:
                return node.alias, node, depth == len(place.path)
        return None

    def _offsets(self, place: Place) -> tuple[int, int]:
        if self.root is None:
            return 0, 0
        key = node = self.root
        for part in place.path:
            if (entry := node.entry(part)) is None:
                return self._opening(key)
            key, node = entry
        is_block = node.height > 0 and self._opening(node)[1] < node.end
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
            in_value = _Characters(_VISIBLE.finditer(node.value))
            self._alignments[node] = in_value, self._visible_characters(node)
        in_value, in_text = self._alignments[node]
        index = in_value.count_before(start)
        first, last = in_text.span(index), in_text.span(max(index, in_value.count_before(end) - 1))
        return (first[0], last[1]) if first and last else self._opening(node)

    def _visible_characters(self, node: Node) -> _Characters:
        text, start, end = self.source.text, node.start, node.end
        if properties := _ANCHOR_AND_TAG.match(text, start, end):
            start = properties.end()
        if node.style in ("|", ">"):
            start = text.find("\n", start, end) + 1 or end
        elif node.style:
            start, end = start + 1, end - 1
        pattern = _VISIBLE_IN_STYLE.get(node.style or "", _VISIBLE)
        return _Characters(pattern.finditer(text, start, end))
