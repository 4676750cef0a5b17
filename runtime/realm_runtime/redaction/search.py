"""Finds spellings in text, whatever quoting and wrapping did to them.

Quoting and wrapping only add or change filler: blanks, control characters, quotes, backslashes,
`$` and `+`. So each layer of the decoded text is searched without its filler, for the spellings
without theirs, and offsets are mapped back only where there is a hit.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from realm_runtime.redaction.escapes import Layer, layers
from realm_runtime.redaction.spellings import SHORTEST_SPELLING

_FILLER = bytes(range(33)) + b"\x7f\"'\\$+"
_IS_KEPT = bytes(byte not in _FILLER for byte in range(256))
_FILLER_TO_BLANK = bytes.maketrans(_FILLER, b" " * len(_FILLER))
_LINE_BREAK = re.compile(rb"\r?\n[ \t]*")
_TOP_FOLDER = re.compile(rb"/[A-Za-z]{1,11}")
_IN_A_NAME = re.compile(rb"[\w<\xff-]")

# The fewer bytes a spelling keeps without its filler, the more of the filler has to agree.
_ANY_FILLER = 16
_MAY_BE_WRAPPED = 8
_MAY_LOSE_QUOTES = 7
_SAME_GAPS = 5

_QUOTINGS: list[dict[str, str]] = [
    {},
    {" ": "+"},
    {"'": "'\\''"},
    {"'": "'\"'\"'"},
    *({mark: mark * 2} for mark in "'\"$"),
    *(
        {mark: "\\" + mark for mark in marks}
        for marks in (
            '"',
            "'",
            "\\",
            '"\\',
            "'\\",
            "'\"\\",
            '"\\/',
            '"\\$`',
            " !\"#$&'()*,;<>?[\\]^`{|}",
        )
    ),
]


class Owner(NamedTuple):
    name: str
    declared: bool


Hit: TypeAlias = tuple[int, int, Owner]


@dataclass(frozen=True, slots=True)
class _Needle:
    spelling: bytes
    owner: Owner


class Search:
    def __init__(self, spellings: Iterable[tuple[bytes, Owner]]) -> None:
        self._loose: list[_Needle] = []
        self._exact: list[_Needle] = []
        for spelling, owner in spellings:
            if _stands_without_filler(spelling):
                self._loose.append(_Needle(spelling.strip(), owner))
            elif owner.declared or _may_be_hidden_exactly(spelling):
                self._exact += (_Needle(quoted, owner) for quoted in _quoted(spelling))
        self._find_loose = _automaton([_bare(needle.spelling) for needle in self._loose])
        self._find_exact = _automaton([needle.spelling for needle in self._exact])

    def hits(self, data: bytes) -> list[Hit]:
        """Spans of `data`, in no order. They may overlap."""
        hits: list[Hit] = []
        for layer in layers(data):
            if found := self._find_loose(_bare(layer.data), True):
                hits += self._placed(found, layer)
            if self._exact:
                hits += self._exact_hits(layer)
        return hits

    def _exact_hits(self, layer: Layer) -> Iterator[Hit]:
        for index, first, after in self._find_exact(layer.data, True):
            start, end = layer.original_span(first, after)
            # The secret `%41%42` reads as `AB`, which is no secret where it stands unescaped.
            if end - start >= SHORTEST_SPELLING:
                yield start, end, self._exact[index].owner

    def _placed(self, found: list[tuple[int, int, int]], layer: Layer) -> Iterator[Hit]:
        found = _joined(found)
        at = _positions(layer.data, {p for _, start, end in found for p in (start, end - 1)})
        for index, first, after in found:
            needle, start, end = self._loose[index], at[first], at[after - 1] + 1
            if after - first >= _ANY_FILLER or _is_no_accident(needle, layer.data, start, end):
                span = _with_edges(needle.spelling, layer.data, start, end)
                yield *layer.original_span(*span), needle.owner


def _automaton(patterns: list[bytes]) -> Callable[[bytes, bool], list[tuple[int, int, int]]]:
    try:
        from ahocorasick_rs import BytesAhoCorasick, Implementation
    except ImportError:  # It has no wheel for the newest Python.
        return partial(_find_each, patterns)
    automaton = BytesAhoCorasick(patterns, implementation=Implementation.ContiguousNFA)
    return automaton.find_matches_as_indexes


def _find_each(
    patterns: list[bytes], data: bytes, _overlapping: bool
) -> list[tuple[int, int, int]]:
    """Find what the automaton would, with one pass for each pattern."""
    found = []
    for index, pattern in enumerate(patterns):
        start = -1
        while (start := data.find(pattern, start + 1)) >= 0:
            found.append((index, start, start + len(pattern)))
    return sorted(found, key=lambda hit: hit[2])


def _bare(data: bytes) -> bytes:
    return data.translate(None, _FILLER)


def _stands_without_filler(spelling: bytes) -> bool:
    kept, trimmed = len(_bare(spelling)), spelling.strip()
    if kept == len(spelling):
        return kept >= SHORTEST_SPELLING
    return kept >= (_SAME_GAPS if trimmed == trimmed.strip(_FILLER) else _MAY_LOSE_QUOTES)


def _may_be_hidden_exactly(spelling: bytes) -> bool:
    """An environment value of blanks and quotes would match indentation and empty strings."""
    return len(spelling.strip()) >= _SAME_GAPS and bool(_bare(spelling))


def _quoted(spelling: bytes) -> set[bytes]:
    """A spelling that is mostly filler cannot be found without it, so its quotings are listed."""
    text = spelling.decode("latin-1")
    return {text.translate(str.maketrans(quoting)).encode("latin-1") for quoting in _QUOTINGS}


def _joined(found: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Makes one hit of a long spelling's overlapping hits, which arrive ordered by their ends."""
    joined: list[tuple[int, int, int]] = []
    latest: dict[int, int] = {}
    for index, start, end in found:
        last = latest.get(index)
        if last is not None and end - start >= _ANY_FILLER and start < joined[last][2]:
            joined[last] = (index, joined[last][1], end)
        else:
            latest[index] = len(joined)
            joined.append((index, start, end))
    return joined


def _positions(data: bytes, bare_positions: set[int]) -> dict[int, int]:
    """Where these bytes of the text without filler are in `data`, in one pass over it."""
    kept = data.translate(_IS_KEPT)
    positions = {}
    position = passed = 0
    for wanted in sorted(bare_positions):
        position = kept.find(1, position)
        while passed < wanted:
            stop = position + wanted - passed
            passed += kept.count(1, position, stop)
            position = kept.find(1, stop)
        positions[wanted] = position
    return positions


def _is_no_accident(needle: _Needle, data: bytes, start: int, end: int) -> bool:
    """`hello` is not in `shell output`, nor the folder `/work` in `.github/workflows`."""
    spelling, found = needle.spelling, data[start:end]
    if not needle.owner.declared and _TOP_FOLDER.fullmatch(spelling):
        around = data[max(start - 1, 0) : start] + data[end : end + 1].replace(b"<", b"")
        return found == spelling and not _IN_A_NAME.search(around)
    if found == spelling or _words(found) == _words(spelling):
        return True
    return len(_bare(found)) >= _MAY_BE_WRAPPED and (
        _words(_LINE_BREAK.sub(b"", found)) == _words(spelling)
    )


def _words(data: bytes) -> list[bytes]:
    return data.translate(_FILLER_TO_BLANK, b"\\").split()


def _with_edges(spelling: bytes, data: bytes, start: int, end: int) -> tuple[int, int]:
    """Takes in the filler that the spelling itself begins and ends with, escaped or not."""
    for byte in reversed(spelling[: len(spelling) - len(spelling.lstrip(_FILLER))]):
        if start and data[start - 1] == byte:
            start -= 2 if byte in b"\"'$" and data.endswith(b"\\", 0, start - 1) else 1
    for byte in spelling[len(spelling.rstrip(_FILLER)) :]:
        if data.startswith(bytes([byte]), end):
            end += 1
        elif data.startswith(b"\\%c" % byte, end):
            end += 2
    return start, end
