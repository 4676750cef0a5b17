"""Makes one schema of one whose `$ref`s name files, taking only the parts that it reaches."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from realm_compiler.files.project_files import ProjectFiles
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, Place, RealmError
from realm_grammar.expressions import lookup
from realm_grammar.values import Json, JsonObject, thaw
from realm_grammar.yaml_syntax import Document

_DATA = ("const", "enum", "default", "example", "examples")
_DEFINITIONS = ("$defs", "definitions")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", *_DEFINITIONS)


class Spot(NamedTuple):
    document: Document
    path: KeyPath

    @property
    def value(self) -> Json:
        return lookup(self.document.value, list(map(str, self.path)))


class Bundle:
    def __init__(self, written: Spot, files: ProjectFiles) -> None:
        self._files, self._workflow = files, written.document
        self.spots: dict[KeyPath, Spot] = {}
        """Where each part of the schema that came from another file was written."""
        self.faults: list[tuple[Document, Diagnostic]] = []
        self._names: dict[tuple[Path, KeyPath], str] = {}
        self._pending: list[tuple[str, Spot]] = []
        self._root = written
        seen = set()
        # A schema that is only a `$ref` becomes what that names, as if it had been pasted.
        while _only_ref(self._root.value) and _key(self._root) not in seen:
            seen.add(_key(self._root))
            if not (target := self._target(self._root, (), self._root.value["$ref"])):
                break
            self._root = self.spots[()] = target
        self.schema: Json = self._bundled() if not self.faults else {}

    def _bundled(self) -> Json:
        schema = self._rewritten(self._root)
        if not self._pending:
            return schema
        key = "definitions" if "definitions" in schema else "$defs"
        for name, spot in self._pending:
            part = self._rewritten(spot)
            if isinstance(draft := lookup(spot.document.value, ["$schema"]), str):
                schema.setdefault("$schema", draft)
            if isinstance(schema.setdefault(key, {}), dict):
                schema[key][name], self.spots[key, name] = part, spot
        return {} if self.faults else schema

    def _rewritten(self, spot: Spot) -> Json:
        schema = thaw(spot.value)
        if not self._is_whole(spot) and isinstance(schema, dict):
            dropped = ("$id", *_DEFINITIONS, *(["$schema"] if spot is not self._root else []))
            schema = {key: value for key, value in schema.items() if key not in dropped}
        for path, holder in list(_referring(schema, ())):
            if target := self._target(spot, path, holder["$ref"]):
                holder["$ref"] = self._pointer_to(target)
        return schema

    def _is_whole(self, spot: Spot) -> bool:
        """Whether its own `#/…` references mean the same in the bundle."""
        return spot is self._root and (spot.document is self._workflow or not spot.path)

    def _pointer_to(self, target: Spot) -> str:
        if _key(target) == _key(self._root):
            return "#"
        key = (
            "definitions"
            if self._is_whole(self._root) and "definitions" in self._root.value
            else "$defs"
        )
        if _key(target) not in self._names:
            last = str(target.path[-1]) if target.path else target.document.source.path.stem
            name, own = re.sub(r"[^A-Za-z0-9_.-]", "_", last), lookup(self._root.value, [key])
            while name in self._names.values() or (isinstance(own, dict) and name in own):
                name += "_"
            self._names[_key(target)] = name
            self._pending.append((name, target))
        return f"#/{key}/{self._names[_key(target)]}"

    def _target(self, spot: Spot, path: KeyPath, ref: str) -> Spot | None:
        """None for a reference that stays as it is, and for a faulty one."""
        written, _, pointer = map(unquote, ref.partition("#"))
        if written and not names_a_file(ref, spot.value):
            return None
        if not written and (self._is_whole(spot) or pointer[:1] not in ("", "/")):
            return None
        place, document = Place((*spot.path, *path, "$ref")), spot.document
        try:
            if written:
                file = self._files.find(
                    written, document.source.path.parent / written, "schema file"
                )
                document = self._files.document(file, "schema file")
        except RealmError as error:
            fault = error.diagnostic
            message = fault.message[0].upper() + fault.message[1:]
            self.faults.append(
                (spot.document, replace(fault, message=message, place=place, span=None))
            )
            return None
        keys = [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")[1:]]
        if errors := [each for each in document.diagnostics if each.severity == "error"]:
            self.faults += ((document, each) for each in errors)
        elif not isinstance(lookup(document.value, keys), dict | bool) or (pointer and not keys):
            message = f"'$ref' names '{ref}', but there is no schema at that place"
            hint = "Name a file with a schema, and a part of it as in 'file.json#/$defs/name'."
            self.faults.append(
                (spot.document, Diagnostic(Code.INVALID_SCHEMA, message, hint, place=place))
            )
        else:
            return Spot(document, _typed(keys, document.value))
        return None


def has_file_refs(schema: Json) -> bool:
    return any(names_a_file(holder["$ref"], schema) for _, holder in _referring(schema, ()))


def names_a_file(ref: str, schema: Json) -> bool:
    """Neither a URL, nor a part of this schema that has that `$id`."""
    written = ref.partition("#")[0]
    if not written or re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+:|//", written):
        return False
    ids = [each["$id"] for _, each in _schemas(schema, ()) if isinstance(each.get("$id"), str)]
    return not any(id.rstrip("#").rpartition("/")[2] == written.rpartition("/")[2] for id in ids)


def _referring(schema: Json, path: KeyPath) -> Iterator[tuple[KeyPath, JsonObject]]:
    return ((at, each) for at, each in _schemas(schema, path) if isinstance(each.get("$ref"), str))


def _schemas(value: Json, path: KeyPath) -> Iterator[tuple[KeyPath, JsonObject]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _schemas(item, (*path, index))
    elif isinstance(value, dict):
        yield path, value
        for key, item in value.items():
            if key in _BY_NAME and isinstance(item, dict):
                for name, member in item.items():
                    yield from _schemas(member, (*path, key, name))
            elif isinstance(item, dict | list) and key not in _DATA and not key.startswith("x-"):
                yield from _schemas(item, (*path, key))


def _only_ref(schema: Json) -> bool:
    return (
        isinstance(schema, dict) and schema.keys() == {"$ref"} and isinstance(schema["$ref"], str)
    )


def _key(spot: Spot) -> tuple[Path, KeyPath]:
    return spot.document.source.path, spot.path


def _typed(keys: list[str], value: Json) -> KeyPath:
    """Give the keys, with a number wherever they enter a list."""
    path: list[str | int] = []
    for key in keys:
        path.append(int(key) if isinstance(value, list) else key)
        value = value[path[-1]]
    return tuple(path)
