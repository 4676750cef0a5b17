"""Edits a file of settings in place, so that its comments and its layout stay."""

import json
import re
import tomllib
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache
from typing import Any, Protocol

import tomlkit
from lark import Lark, Token, Tree, UnexpectedInput
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from realm_grammar.values import Json

KeyPath = Sequence[str | int]

_JSON_WITH_COMMENTS = r"""
?value: object | array | scalar
object: "{" (pair ("," pair)* ","?)? "}"
array: "[" (value ("," value)* ","?)? "]"
pair: STRING ":" value
scalar: STRING | /true|false|null|-?\d[\d.eE+-]*/
STRING: /"(?:[^"\\\n]|\\.)*"/
%ignore /\s+|\/\/[^\n]*|\/\*[\s\S]*?\*\//
"""


class Document(Protocol):
    """Making one raises ValueError if the text cannot be parsed."""

    @property
    def text(self) -> str: ...

    @property
    def value(self) -> Json: ...

    def put(self, path: KeyPath, value: Json) -> None:
        """The path's parent exists. A list's length, as an index, adds to that list."""

    def delete(self, path: KeyPath) -> None: ...

    def has_comments(self, path: KeyPath) -> bool: ...


class TomlDocument:
    def __init__(self, text: str) -> None:
        try:
            self._root = tomlkit.parse(text)
        except TOMLKitError as error:
            raise ValueError(str(error)) from None

    @property
    def text(self) -> str:
        return self._root.as_string()

    @property
    def value(self) -> Json:
        return self._root.unwrap()

    def put(self, path: KeyPath, value: Json) -> None:
        parent = self._at(path[:-1])
        if isinstance(value, dict) and self._add_at_the_end(path, value):
            return
        if isinstance(parent, list) and path[-1] == len(parent):
            parent.append(value)
        else:
            parent[path[-1]] = _inline(value) if isinstance(parent, InlineTable) else value

    def delete(self, path: KeyPath) -> None:
        """The comments at a table's end are about whatever follows it, so they stay."""
        before = self.text
        del self._at(path[:-1])[path[-1]]
        after = _with_comments(before, self.text)
        is_gap = after.endswith("\n\n") and not before.endswith("\n\n")
        self._root = tomlkit.parse(after[:-1] if is_gap else after)

    def has_comments(self, path: KeyPath) -> bool:
        return not path and "#" in self.text

    def _add_at_the_end(self, path: KeyPath, table: Json) -> bool:
        """Beside its kind, a new table could come between another and that one's comment."""
        for key in reversed(path):
            table = {key: table}
        gap = "" if not self.text else "\n" if self.text.endswith("\n") else "\n\n"
        try:
            tomllib.loads(text := self.text + gap + tomlkit.dumps(table))
        except tomllib.TOMLDecodeError:
            return False
        self._root = tomlkit.parse(text)
        return True

    def _at(self, path: KeyPath) -> Any:
        found: Any = self._root
        for key in path:
            found = found[key]
        return found


def _inline(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(part) for key, part in value.items()})
    return table


def _with_comments(before: str, after: str) -> str:
    old, new, lines = before.splitlines(True), after.splitlines(True), []
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, old, new, False
    ).get_opcodes():
        lost = old[start:end] if change in ("delete", "replace") else ()
        lines += [
            *(line for line in lost if line.lstrip().startswith("#")),
            *new[new_start:new_end],
        ]
    return "".join(lines)


class JsonDocument:
    """It may have comments and trailing commas."""

    def __init__(self, text: str) -> None:
        self._read(text if text.strip() else "{}\n")

    def _read(self, text: str) -> None:
        try:
            self.text, self._root = text, _parser().parse(text)
            self.value = _value_of(self._root)
        except UnexpectedInput as error:
            raise ValueError(
                f"it is not JSON at line {error.line}, column {error.column}"
            ) from None

    def put(self, path: KeyPath, value: Json) -> None:
        parent, text = self._at(path[:-1]), self.text
        members, key = _members(parent), path[-1]
        unit = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
        if key in members:
            old = _value_in(members[key]).meta
            new = _written(value, _indent_at(text, old.start_pos), unit)
            return self._read(text[: old.start_pos] + new + text[old.end_pos :])
        outer = _indent_at(text, parent.meta.start_pos)
        name = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        new = f"\n{outer}{unit}{name}{_written(value, outer + unit, unit)}"
        closing, last = parent.meta.end_pos - 1, parent.children[-2]
        at = len(text[:closing].rstrip())
        after = text[at:] if members or "\n" in text[at:closing] else f"\n{outer}{text[closing:]}"
        if isinstance(last, Tree):
            end = last.meta.end_pos
            return self._read(f"{text[:end]},{text[end:at]}{new}{after}")
        return self._read(text[:at] + new + ("," if members else "") + after)

    def delete(self, path: KeyPath) -> None:
        parent, text = self._at(path[:-1]), self.text
        member = _members(parent)[path[-1]]
        place = next(at for at, child in enumerate(parent.children) if child is member)
        start, end = member.meta.start_pos, member.meta.end_pos
        commas = [
            it
            for it in parent.children[place - 1 : place + 2]
            if isinstance(it, Token) and it == ","
        ]
        # Its line goes too, unless a comment before it would then swallow what follows.
        line_start = len(text[:start].rstrip())
        if re.match(r",?[ \t]*\n", text[end:]) or "//" not in text[:line_start].rpartition("\n")[2]:
            start = line_start
        cuts = [(start, end), *((it.start_pos or 0, it.end_pos or 0) for it in commas[-1:])]
        for start, end in sorted(cuts, reverse=True):
            text = text[:start] + text[end:]
        self._read(text)

    def has_comments(self, path: KeyPath) -> bool:
        """It is asked only of what has no members left."""
        span = self._at(path).meta
        return "/" in (self.text[span.start_pos : span.end_pos] if path else self.text)

    def _at(self, path: KeyPath) -> Tree[Token]:
        found = self._root
        for key in path:
            found = _value_in(_members(found)[key])
        return found


@cache
def _parser() -> Lark:
    return Lark(
        _JSON_WITH_COMMENTS,
        start="value",
        parser="lalr",
        keep_all_tokens=True,
        propagate_positions=True,
    )


def _members(node: Tree[Token]) -> dict[str | int, Tree[Token]]:
    parts = [child for child in node.children if isinstance(child, Tree)]
    if node.data == "array":
        return dict(enumerate(parts))
    members: dict[str | int, Tree[Token]] = {}
    for pair in parts:
        if (key := json.loads(str(pair.children[0]))) in members:
            raise ValueError(f"it has the key '{key}' twice, the second at line {pair.meta.line}")
        members[key] = pair
    return members


def _value_in(member: Any) -> Tree[Token]:
    found: Tree[Token] = member.children[-1] if member.data == "pair" else member
    return found


def _value_of(node: Tree[Token]) -> Json:
    if node.data == "scalar":
        return json.loads(str(node.children[0]))
    values = {key: _value_of(_value_in(member)) for key, member in _members(node).items()}
    return values if node.data == "object" else list(values.values())


def _indent_at(text: str, at: int) -> str:
    line = text[:at].rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip())]


def _written(value: Json, indent: str, unit: str) -> str:
    is_flat = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return json.dumps(value, indent=None if is_flat else unit, ensure_ascii=False).replace(
        "\n", f"\n{indent}"
    )
