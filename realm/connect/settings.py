"""The kinds of setting that Realm adds to a client's file. Each knows how to come and how to go."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Protocol

from realm.connect.documents import Document, KeyPath
from realm_grammar.values import Json, JsonObject

_OWN_FLAGS = ("--project", "--replies", "--store", "--client", "--home")


class Setting(Protocol):
    """Its methods raise ValueError if the file has something else in its place."""

    def add(self, document: Document) -> None: ...

    def remove(self, document: Document) -> None: ...


@dataclass(frozen=True)
class Server:
    """Realm's entry among the MCP servers. What the user has added to it stays."""

    path: tuple[str, ...]
    words: dict[str, Json]
    """These keys have the program and its arguments."""
    variables: dict[str, dict[str, str]]
    usual: JsonObject = field(default_factory=dict)
    """The user may have chosen otherwise."""

    def add(self, document: Document) -> None:
        if (old := _get(document, self.path, dict)) is None:
            return _put(document, self.path, self.words | self.variables | self.usual)
        self._require_ours(old)
        for key, words in self.words.items():
            if isinstance(words, list) and isinstance(old.get(key), list):
                _put_each(
                    document, (*self.path, key), [*words, *_users_flags(old[key], words, "mcp")]
                )
            else:
                _put(document, (*self.path, key), words)
        for key, variables in self.variables.items():
            for name, value in variables.items():
                _put(document, (*self.path, key, name), value)
        for key, value in self.usual.items():
            if key not in old:
                _put(document, (*self.path, key), value)
            elif isinstance(value, list):
                for each in value:
                    Member((*self.path, key), each).add(document)
        return None

    def remove(self, document: Document) -> None:
        if (old := _get(document, self.path, dict)) is not None:
            self._require_ours(old)
            _delete(document, self.path)

    def _require_ours(self, entry: JsonObject) -> None:
        if not _calls_realm(entry, "mcp"):
            raise ValueError("it has a server named 'realm' that is not `realm mcp`")


@dataclass(frozen=True)
class Hook:
    path: tuple[str, ...]
    hook: JsonObject
    group: JsonObject | None
    """Most clients list hooks in groups, each with its matcher."""

    def add(self, document: Document) -> None:
        if not (found := list(self._found(document))):
            entry = self.hook if self.group is None else self.group | {"hooks": [self.hook]}
            return _append(document, self.path, entry)
        old, new = _words_of(_get(document, found[0], dict)), shlex.split(self.hook["command"])
        _put(document, (*found[0], "command"), shlex.join([*new, *_users_flags(old, new, "hook")]))
        if "args" in _get(document, found[0], dict):
            document.delete((*found[0], "args"))
        return None

    def remove(self, document: Document) -> None:
        for path in reversed(list(self._found(document))):
            is_alone = len(_get(document, path[:-1], list)) == 1
            _delete(document, path[:-2] if is_alone and path[-2] == "hooks" else path)

    def _found(self, document: Document) -> Iterator[KeyPath]:
        for at, entry in enumerate(_get(document, self.path, list) or ()):
            if isinstance(entry, dict) and isinstance(inner := entry.get("hooks"), list):
                ours = (n for n, hook in enumerate(inner) if _calls_realm(hook, "hook"))
                group: KeyPath = (*self.path, at, "hooks")
                yield from ([*group, n] for n in ours)
            elif _calls_realm(entry, "hook"):
                yield (*self.path, at)


@dataclass(frozen=True)
class Member:
    path: tuple[str, ...]
    value: str

    def add(self, document: Document) -> None:
        if self.value not in (_get(document, self.path, list) or ()):
            _append(document, self.path, self.value)

    def remove(self, document: Document) -> None:
        if self.value in (members := _get(document, self.path, list) or ()):
            _delete(document, (*self.path, members.index(self.value)))


@dataclass(frozen=True)
class Version:
    """The file needs it, so it goes only if nothing else is left."""

    number: int

    def add(self, document: Document) -> None:
        if "version" not in _get(document, (), dict):
            _put(document, ("version",), self.number)

    def remove(self, document: Document) -> None:
        if document.value == {"version": self.number}:
            document.delete(("version",))


def _words_of(entry: Json) -> list[str]:
    if not isinstance(entry, dict):
        return []
    program, args = entry.get("command"), entry.get("args")
    if isinstance(program, str):
        try:
            program = [program] if args else shlex.split(program)
        except ValueError:
            return []
    return [str(word) for part in (program, args) if isinstance(part, list) for word in part]


def _calls_realm(entry: Json, command: str) -> bool:
    pairs = pairwise(_words_of(entry))
    return any(Path(one).name == "realm" and other == command for one, other in pairs)


def _users_flags(old: list[Json], new: list[str], command: str) -> list[str]:
    """Leave to answer gates is not kept, so that it is never in force unless it was asked for."""
    words = list(map(str, old[old.index(command) + 1 :] if command in old else ()))
    replaced = {*_OWN_FLAGS, *(word for word in new if word.startswith("--"))}
    if re.search("--gate-answers[ =](offered|permitted)", " ".join(words)):
        replaced.add("--gate-answers")
    files = (Path(file) for flag, file in pairwise(words) if flag == "--env-file")
    if any(file.is_absolute() and not file.exists() for file in files):  # It would not start.
        replaced.add("--env-file")
    kept, rest = [], iter(words)
    for word in rest:
        if word in replaced:
            next(rest, None)
        elif word.partition("=")[0] not in replaced:
            kept.append(word)
    return kept


def _get(document: Document, path: KeyPath, kind: type = object) -> Json:
    """Return None if it is not there."""
    found = document.value
    for depth, key in enumerate(path):
        _require(found, list if isinstance(key, int) else dict, path[:depth])
        if isinstance(key, str) and key not in found:
            return None
        found = found[key]
    _require(found, kind, path)
    return found


def _require(value: Json, kind: type, path: KeyPath) -> None:
    if not isinstance(value, kind):
        name = f"'{'.'.join(map(str, path))}'" if path else "its top"
        raise ValueError(f"{name} is not {'a list' if kind is list else 'a map of settings'}")


def _put(document: Document, path: KeyPath, value: Json) -> None:
    if _get(document, path[:-1]) is None:
        _put(document, path[:-1], {path[-1]: value})
    elif _get(document, path) != value:
        document.put(path, value)


def _put_each(document: Document, path: KeyPath, values: list[str]) -> None:
    """The list is not replaced whole, as it may have comments inside."""
    old = _get(document, path, list)
    for at, value in enumerate(values):
        if old[at : at + 1] != [value]:
            document.put((*path, at), value)
    for at in reversed(range(len(values), len(old))):
        document.delete((*path, at))


def _append(document: Document, path: KeyPath, value: Json) -> None:
    if (members := _get(document, path, list)) is None:
        _put(document, path, [value])
    else:
        document.put((*path, len(members)), value)


def _delete(document: Document, path: KeyPath) -> None:
    """What only held it goes too."""
    document.delete(path)
    parent = path[:-1]
    if parent and _get(document, parent) in ({}, []) and not document.has_comments(parent):
        _delete(document, parent)
