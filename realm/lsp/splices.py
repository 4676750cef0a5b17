"""Turns a change to a document's value into edits of its text, which keep its layout."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from realm.lsp.edits import offsets_of
from realm_grammar.diagnostics import (
    WHOLE_FILE,
    AddItem,
    Change,
    Diagnostic,
    KeyPath,
    Place,
    RemoveKey,
    RenameKey,
    ReplaceText,
    SetValue,
)
from realm_grammar.source import Source
from realm_grammar.values import Json, JsonObject, thaw
from realm_grammar.yaml_syntax import Document, parse_yaml
from realm_grammar.yaml_syntax.document import Node

_PLAIN = re.compile(r"(?!(?i:true|false|null)\Z)[A-Za-z_$][\w./-]*")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def splice_for(source: Source, change: Change) -> Splice | None:
    """YAML has many spellings, so each edit is tried, and kept if it makes just this change."""
    document = parse_yaml(source)
    try:
        wanted = _changed(thaw(document.value), change)
    except (LookupError, TypeError, AttributeError):
        return None
    for splice in _Splicer(document).candidates(change):
        text = source.text[: splice.start] + splice.text + source.text[splice.end :]
        after = parse_yaml(Source(source.path, text))
        if not after.diagnostics and after.value == wanted:
            return splice
    return None


def _changed(root: JsonObject, change: Change) -> JsonObject:
    """Raises if the document has no such place."""
    *outer, last = change.place.path
    holder: Json = root
    for key in outer:
        if isinstance(holder, dict) and holder.get(key) is None:
            holder[key] = {}
        holder = holder[key]
    match change:
        case RenameKey(name=name):
            holder[name] = holder.pop(last)
        case RemoveKey():
            del holder[last]
        case SetValue(value=value):
            holder[last] = value
        case AddItem(value=value):
            holder[last] = [*(holder.get(last) or ()), value]
        case ReplaceText():
            holder[last] = _replaced(holder[last], change)
    return root


def _replaced(text: str, change: ReplaceText) -> str:
    start, end = change.place.offsets or (0, len(text))
    return text[:start] + change.text + text[end:]


class _Splicer:
    def __init__(self, document: Document) -> None:
        self._document, self._source = document, document.source
        self._is_json = document.source.path.suffix.lower() == ".json"

    def candidates(self, change: Change) -> Iterator[Splice]:
        path = change.place.path
        entry = self._entry(path)
        match change:
            case RenameKey(name=name) if entry:
                yield Splice(entry[0].start, entry[0].end, self._written(name))
            case RemoveKey() if entry:
                yield from self._removals(*entry)
            case SetValue(value=value):
                yield from self._settings(path, value)
            case AddItem(value=value) if entry and entry[1].items:
                yield from self._appendings(entry[1].items[-1], value)
            case AddItem(value=value):
                yield from self._settings(path, [value])
            case ReplaceText(place=place, text=text) if entry:
                yield Splice(*self._marked(place), text)
                yield from self._settings(path, _replaced(entry[1].value, change))

    def _removals(self, key: Node, value: Node) -> Iterator[Splice]:
        text, start, end = self._source.text, key.start, max(key.end + 1, self._end(value))
        line_start = text.rfind("\n", 0, start) + 1
        rest_of_line = re.compile(r"[ \t]*,?[ \t]*(#.*)?(\n|\Z)").match(text, end)
        if rest_of_line and not text[line_start:start].strip():
            yield Splice(line_start, rest_of_line.end(), "")
        if before_next := re.compile(r"\s*,\s*").match(text, end):
            yield Splice(start, before_next.end(), "")
        if (before := text[:start].rstrip()).endswith(","):
            yield Splice(len(before) - 1, end, "")
        yield Splice(start, len(text) - len(text[end:].lstrip()), "")
        yield Splice(start, end, "{}")

    def _settings(self, path: KeyPath, value: Json) -> Iterator[Splice]:
        if entry := self._entry(path):
            key, node = entry
            is_bare = isinstance(value, str) and not (node.style or self._is_json)
            for text in (*([value] if is_bare else []), self._written(value)):
                if key is node:
                    yield Splice(node.start, self._end(node), text)
                else:
                    yield Splice(key.end, max(key.end + 1, self._end(node)), f": {text}")
        elif (holder := self._entry(path[:-1])) and holder[1].entries:
            line = f"{self._written(path[-1])}: {self._written(value)}"
            yield from self._insertions(holder[1], line)
        elif path:
            yield from self._settings(path[:-1], {path[-1]: value})

    def _insertions(self, holder: Node, line: str) -> Iterator[Splice]:
        key, value = max((holder.entries or {}).values(), key=lambda entry: entry[0].start)
        end = max(key.end + 1, self._end(value))
        indent = " " * (self._source.position(key.start)[1] - 1)
        line_end = self._line_end(end)
        yield Splice(line_end, line_end, f"\n{indent}{line}")
        yield Splice(end, end, f", {line}")
        yield Splice(key.start, key.start, f"{line}\n{indent}")

    def _appendings(self, last: Node, value: Json) -> Iterator[Splice]:
        end, written = self._end(last), self._written(value)
        yield Splice(end, end, f", {written}")
        indent = self._source.line(self._source.position(last.start)[0]).partition("-")[0]
        yield Splice(self._line_end(end), self._line_end(end), f"\n{indent}- {written}")

    def _marked(self, place: Place) -> tuple[int, int]:
        span = self._document.locate(Diagnostic("", "", place=place)).span
        return offsets_of(self._source, span or WHOLE_FILE)

    def _end(self, node: Node) -> int:
        """A block's own end lies after the blanks and comments that follow it."""
        text = self._source.text
        if node.alias:
            return node.alias.end
        inner = node.items or [value for _, value in (node.entries or {}).values()]
        if inner and text[node.start] not in "[{":
            return max(map(self._end, inner))
        return node.start + len(text[node.start : node.end].rstrip())

    def _line_end(self, offset: int) -> int:
        found = self._source.text.find("\n", offset)
        return len(self._source.text) if found < 0 else found

    def _entry(self, keys: KeyPath) -> tuple[Node, Node] | None:
        root = self._document.root
        entry = (root, root) if root else None
        for key in keys:
            entry = entry[1].entry(key) if entry else None
        return entry

    def _written(self, value: Json) -> str:
        if self._is_json:
            return json.dumps(value, ensure_ascii=False)
        return flow_yaml(value)


def flow_yaml(value: Json) -> str:
    """A value on one line, with quotes only where it needs them."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow_yaml(k)}: {flow_yaml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow_yaml, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    return json.dumps(value, ensure_ascii=False)
