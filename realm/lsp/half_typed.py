"""Makes readable YAML of a text that is being typed, and finds the cursor's place in it."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from realm_grammar.diagnostics import KeyPath
from realm_grammar.expressions import lookup
from realm_grammar.source import Source
from realm_grammar.yaml_syntax import Document, parse_yaml

_MARK = "CURSOR_OF_REALM"
_MOST_BROKEN_LINES = 8
_BARE_WORD = re.compile(r" *(?:- +)*[\w$-]*")
_VALUE_START = re.compile(r" *(?:- +)*(?:[\w$-]+: +)?")
_PAIRS = {"[": "]", "{": "}", '"': '"', "'": "'"}


class Cursor(NamedTuple):
    text: str
    """This is the whole text, made readable."""
    keys: KeyPath
    """Of the value that is being typed, or of the map whose key is."""
    typed: str
    """That value or key, up to the cursor."""
    is_key: bool
    has_colon: bool = False
    """After the key that is being typed."""


def cursor_in(source: Source, offset: int) -> Cursor | None:
    line, column = source.position(offset)
    lines = source.text.split("\n")
    before, after = lines[line - 1][: column - 1], lines[line - 1][column - 1 :]
    tries = [[*lines[: line - 1], mended, *lines[line:]] for mended in _ways(before, after)]
    # Mending its own line comes before leaving others out.
    for most in (0, _MOST_BROKEN_LINES):
        for each in tries:
            if (document := _readable(source, each, most, line)) and (found := _marked(document)):
                return found._replace(has_colon=bool(re.match(r"[\w$-]*:", after)))
    return None


def readable(source: Source) -> Document | None:
    """With broken lines blanked, so that every position stays."""
    return _readable(source, source.text.split("\n"), _MOST_BROKEN_LINES, 0)


def _ways(before: str, after: str) -> Iterator[str]:
    if _BARE_WORD.fullmatch(before) and ":" not in after:
        yield f"{before}{_MARK}:"
    start = len(before) - len(_VALUE_START.sub("", before, 1))
    if before.startswith(("{{", "{%"), start):
        yield before[:start] + json.dumps(before[start:] + _MARK)
    yield before + _MARK + after
    yield before + _MARK + _closers(before[start:])
    yield before[:start] + json.dumps(before[start:] + _MARK)


def _closers(value: str) -> str:
    """Of the quotes and brackets that a value has left open."""
    needed: list[str] = []
    for character in value if value[:1] in _PAIRS else "":
        if needed[-1:] == [character]:
            needed.pop()
        elif character in _PAIRS and needed[-1:] not in (['"'], ["'"]):
            needed.append(_PAIRS[character])
    return "".join(reversed(needed))


def _readable(source: Source, lines: list[str], most: int, own_line: int) -> Document | None:
    for _ in range(most + 1):
        document = parse_yaml(Source(source.path, "\n".join(lines)))
        if document.root:
            return document
        span = document.diagnostics[-1].span
        above = reversed(range(min(span.line if span else 0, len(lines))))
        # An open quote or bracket is noticed only on a later line.
        suspects = [n for n in above if lines[n].strip() and n != own_line - 1]
        if not (most and suspects):
            break
        broken = next((n for n in suspects[:50] if _is_left_open(lines[n])), suspects[0])
        lines[broken] = " " * len(lines[broken])
    return None


def _is_left_open(line: str) -> bool:
    return bool(_closers(_VALUE_START.sub("", line, 1)))


def _marked(document: Document) -> Cursor | None:
    text = document.source.text
    keys, is_key = document.keys_at(text.find(_MARK))
    typed = keys[-1] if is_key else lookup(document.value, list(map(str, keys)))
    if not (isinstance(typed, str) and _MARK in typed):
        return None
    return Cursor(text, keys[:-1] if is_key else keys, typed.partition(_MARK)[0], is_key)
