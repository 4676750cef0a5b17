"""Builds nodes from the YAML library's events, with a stack so that depth costs no recursion."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NoReturn

import yaml

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, RealmError
from realm_grammar.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_FILE_VALUES, MAX_YAML_FAULTS
from realm_grammar.source import Source
from realm_grammar.values import parse_json, why_unstorable
from realm_grammar.yaml_syntax.document import Document, Node
from realm_grammar.yaml_syntax.errors import (
    QUOTE_TEMPLATE,
    REMOVE_TAG,
    TOO_DEEP,
    explain,
    undecodable_tag,
    unprintable,
)
from realm_grammar.yaml_syntax.scalars import plain_value

# A PyYAML built without libyaml has only the slower loader.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_TEXT_TAG = "tag:yaml.org,2002:str"
_CONDITION_KEYS = frozenset({"when", "preconditions", "abort_unless", "where", "until"})
# Long text counts as several values, or aliases of it could expand without bound.
_CHARACTERS_PER_VALUE = 64


def parse_yaml(source: Source) -> Document:
    """Never raises: what is wrong is in the document's diagnostics, each with its span."""
    if fault := unprintable(source):
        return Document(source, None, (fault,))
    builder = _Builder(source)
    try:
        builder.read()
    except yaml.MarkedYAMLError as error:
        return Document(source, None, (explain(error, source),))
    except UnicodeDecodeError:
        return Document(source, None, (undecodable_tag(source, builder.read_to),))
    except RealmError as error:
        return Document(source, None, (*builder.diagnostics, *error.diagnostics))
    faults, damaged = tuple(builder.diagnostics), frozenset(builder.damaged)
    return Document(source, builder.root, faults, damaged, bool(builder.anchors or builder.merges))


def _without_surrogate_escapes(text: str) -> str:
    """JSON writes an emoji as two escapes, which libyaml refuses. The offsets stay the same."""
    if not _SURROGATE_ESCAPE.search(text):
        return text
    try:
        parse_json(text)
    except ValueError:
        return text
    return _SURROGATE_ESCAPE.sub(r"\\ufffd", text)


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not been read yet."""

    node: Node
    anchor: str | None
    entries: dict[str, tuple[Node, Node]] = field(default_factory=dict)
    items: list[Node] = field(default_factory=list)
    key: Node | None = None
    merge: tuple[Node, Node, int] | None = None
    """The `<<` key, its value, and how many keys came before it."""
    wants_key: bool = False


class _Builder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.root = Node(None, 0, 0)
        self.diagnostics: list[Diagnostic] = []
        self.damaged: set[KeyPath] = set()
        self.read_to = self.merges = 0
        self._open: list[_Open] = []
        self.anchors: dict[str, Node] = {}
        self._refused: set[Node] = set()
        self._text = _without_surrogate_escapes(source.text)
        self._values = 0
        self._documents = 0

    def _refuse_flood(self) -> None:
        """Counting values is many times quicker than building them. Each pair needs a mark."""
        if 2 * sum(map(self._text.count, ",:-?[{")) < MAX_FILE_VALUES:
            return
        events = iter(_LOADER(self._text).get_event, None)
        values: Iterator[Any] = (event for event in events if isinstance(event, yaml.NodeEvent))
        if extra := next(islice(values, MAX_FILE_VALUES, None), None):
            at = Node(None, extra.start_mark.index, extra.end_mark.index)
            self._count(at, MAX_FILE_VALUES + 1)

    def read(self) -> None:
        self._refuse_flood()
        handlers = {
            yaml.ScalarEvent: self._scalar,
            yaml.AliasEvent: self._alias,
            yaml.MappingStartEvent: self._start,
            yaml.SequenceStartEvent: self._start,
            yaml.MappingEndEvent: self._end,
            yaml.SequenceEndEvent: self._end,
            yaml.DocumentStartEvent: self._document,
        }
        for event in iter(_LOADER(self._text).get_event, None):
            if handler := handlers.get(type(event)):
                self.read_to = end = event.end_mark.index
                handler(event, Node(None, event.start_mark.index, end))

    def _document(self, _event: Any, node: Node) -> None:
        self._documents += 1
        if self._documents > 1:
            message = "The file holds more than one YAML document"
            hint = "Remove this '---', or move what follows to a file of its own."
            self._stop(Code.YAML_MULTIPLE_DOCUMENTS, node, message, hint)

    def _scalar(self, event: Any, node: Node) -> None:
        node.value, node.style = event.value, event.style
        parent = self._open[-1] if self._open else None
        is_key = parent and parent.wants_key
        if parent and is_key and not (event.style or event.tag or event.anchor):  # Half of all.
            parent.key, parent.wants_key = node, False
            return self._count(node, 1 + len(event.value) // _CHARACTERS_PER_VALUE)
        if event.style == '"' and self._text is not self.source.text:
            self._read_as_json(node)
        node.weight += len(event.value) // _CHARACTERS_PER_VALUE
        if event.tag:
            self._check_tag(event.tag, node)
        elif not event.style and not is_key:
            try:
                node.value = plain_value(event.value)
            except ValueError as error:
                self._refused.add(node)
                self._report(
                    Code.INVALID_VALUE, node, str(error), "Put it in quotes if it is text."
                )
        if event.anchor:
            self.anchors[event.anchor] = node
        self._count(node, node.weight)
        return self._attach(node)

    def _read_as_json(self, node: Node) -> None:
        node.value = parse_json(self.source.text[node.start : node.end])
        if why := why_unstorable(node.value, MAX_FILE_BYTES):
            self._stop(Code.FILE_NOT_TEXT, node, f"This text cannot be used: {why}", "Remove it.")

    def _alias(self, event: Any, at: Node) -> None:
        node = self.anchors.get(event.anchor)
        if node is None:
            message = f"The alias '*{event.anchor}' names no anchor that ends before it"
            hint = f"Define '&{event.anchor}' above and outside it, or put the text in quotes."
            self._stop(Code.YAML_SYNTAX, at, message, hint)
        self._check_depth(at, node.height)
        self._count(at, node.weight)
        self._attach(node if node in self._refused else replace(node, alias=at))

    def _start(self, event: Any, node: Node) -> None:
        if self._open and self._open[-1].wants_key:
            self._refuse_key(node)
        opened, node.height = _Open(node, event.anchor), 1
        if isinstance(event, yaml.MappingStartEvent):
            node.value, node.entries, opened.wants_key = {}, opened.entries, True
        else:
            node.value, node.items = [], opened.items
        if event.tag:
            self._check_tag(event.tag, node)
        self._check_depth(node, 1)
        self._count(node, 1)
        self.anchors.pop(event.anchor, None)
        self._open.append(opened)

    def _end(self, _event: Any, at: Node) -> None:
        closed = self._open.pop()
        closed.node.end = at.end
        if closed.merge:
            self._merge(closed, *closed.merge)
        if closed.anchor:
            self.anchors[closed.anchor] = closed.node
        self._attach(closed.node)

    def _attach(self, node: Node) -> None:
        parent = self._open[-1] if self._open else None
        if parent and parent.wants_key:
            if not isinstance(node.value, str):
                self._refuse_key(node)
            parent.key, parent.wants_key = node, False
            return
        if self._refused and node in self._refused:
            node = Node(None, node.start, node.end)
            self.damaged.add(self._path())
        if not parent:
            self.root = node
            return
        parent.node.weight += node.weight
        if node.height >= parent.node.height:
            parent.node.height = node.height + 1
        if parent.key is None:
            parent.items.append(node)
            parent.node.value.append(node.value)
        else:
            self._put(parent, parent.key, node)
            parent.key, parent.wants_key = None, True

    def _put(self, parent: _Open, key: Node, node: Node) -> None:
        is_merge = key.value == "<<" and not key.style
        if first := parent.merge if is_merge else parent.entries.get(key.value):
            line, _ = self.source.position(first[0].start)
            message = f"The key '{key.value}' is repeated: it is first given on line {line}"
            hint = "List the maps in one key: '<<: [*a, *b]'." if is_merge else ""
            self._report(Code.DUPLICATE_KEY, key, message, hint or "Rename or remove one of them.")
        elif is_merge:
            parent.merge = key, node, len(parent.entries)
            self.merges += 1
        else:
            parent.entries[key.value] = key, node
            parent.node.value[key.value] = node.value

    def _merge(self, closed: _Open, key: Node, merged: Node, position: int) -> None:
        """Merged keys stand where `<<` does. A map's own keys win, then the earlier map's."""
        maps = [merged] if merged.items is None else merged.items
        if not all(isinstance(item.value, dict) for item in maps):
            hint = "Give it the alias of a map, such as '<<: *defaults'."
            self._stop(Code.YAML_SYNTAX, key, "'<<' merges only a map or a list of maps", hint)
        entries = dict(list(closed.entries.items())[:position])
        for item in maps:
            for name, (own_key, value) in (item.entries or {}).items():
                alias = merged.alias or item.alias
                entries.setdefault(name, (replace(own_key, alias=alias), value))
        closed.node.entries = entries = entries | closed.entries
        closed.node.value = {name: node.value for name, (_, node) in entries.items()}

    def _path(self) -> KeyPath:
        return tuple(item.key.value if item.key else len(item.items) for item in self._open)

    def _refuse_key(self, node: Node) -> NoReturn:
        in_braces = self.source.text.startswith("{{", self._open[-1].node.start)
        hint = QUOTE_TEMPLATE if in_braces else "Write the key as plain or quoted text."
        at = self._open[-1].node if in_braces else node
        message = "YAML reads '{{' as the start of a map" if in_braces else "A key must be text"
        self._stop(Code.YAML_SYNTAX, at, f"Invalid YAML: {message}", hint)

    def _check_tag(self, tag: str, node: Node) -> None:
        if tag != _TEXT_TAG or node.height:
            self._refused.add(node)
            written = tag.replace("tag:yaml.org,2002:", "!!")
            message = f"The YAML tag '{written}' is not supported"
            is_test = not _CONDITION_KEYS.isdisjoint(self._path()[-2:])
            hint = "In a condition, write 'not' for '!'." if is_test else REMOVE_TAG
            self._report(Code.YAML_TAG, node, message, hint)

    def _check_depth(self, at: Node, height: int) -> None:
        if len(self._open) + height > MAX_DEPTH:
            self._stop(Code.LIMIT_EXCEEDED, at, *TOO_DEEP)

    def _count(self, at: Node, weight: int) -> None:
        self._values += weight
        if self._values > MAX_FILE_VALUES:
            message = f"The file expands to more than the limit of {MAX_FILE_VALUES:,} values"
            self._stop(Code.LIMIT_EXCEEDED, at, message, "Use fewer aliases, or split the file.")

    def _report(self, code: Code, at: Node, message: str, hint: str) -> None:
        if len(self.diagnostics) == MAX_YAML_FAULTS:
            limit = f"Reading stopped at the limit of {MAX_YAML_FAULTS:,} faults"
            self._stop(Code.LIMIT_EXCEEDED, at, limit, "Mend those above, then validate again.")
        span = self.source.span(at.start, at.end)
        self.diagnostics.append(Diagnostic(code, message, hint, span=span))

    def _stop(self, code: Code, at: Node, message: str, hint: str) -> NoReturn:
        raise RealmError(Diagnostic(code, message, hint, span=self.source.span(at.start, at.end)))
