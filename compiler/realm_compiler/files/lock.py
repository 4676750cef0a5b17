"""Reads `realm.lock`, which tells the compiler about tools without a server."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from realm_compiler.schemas import schema_faults
from realm_compiler.schemas.types import Type
from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MAX_FILE_BYTES
from realm_grammar.source import Source, read_source
from realm_grammar.values import Json, JsonObject, parse_json, why_unstorable

LOCK_NAME = "realm.lock"
LOCK_FORMAT = 1
EVERY_TOOL = "*"
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


@dataclass(frozen=True)
class PinnedTool:
    """What a tool says of itself. Each schema is sound, or None."""

    definition: JsonObject

    @cached_property
    def input_schema(self) -> JsonObject | None:
        return _sound_part(self.definition.get("input_schema"))

    @cached_property
    def output_schema(self) -> JsonObject | None:
        return _sound_part(self.definition.get("output_schema"))

    @property
    def read_only(self) -> bool:
        return self.definition.get("read_only") is True


@dataclass(frozen=True)
class Pins:
    """The tools of one workflow."""

    tools: Mapping[str, PinnedTool] = field(default_factory=dict)
    """They are keyed by `server:tool`."""
    is_locked: bool = False
    """They come from a lock file, so a run may call no other."""
    damage: str | None = None
    """Why the lock file cannot be read."""
    is_pending: bool = False
    """They are about to be fetched, so nothing is refused for what they may yet show."""
    is_probed: bool = False
    """They come from the servers, which report their own faults."""

    def meant_by(self, label: str) -> list[str]:
        """`server:*` means each of that server's tools. It stays while none is known."""
        server, _, name = label.partition(":")
        every = (each for each in self.tools if each.partition(":")[0] == server)
        return (sorted(every) if name == EVERY_TOOL else []) or [label]


def argument_names(schema: JsonObject) -> list[str] | None:
    """All that a tool takes. None if it names none, or says outright that it takes others."""
    type = Type.of(schema)
    is_listed = any(option.keyword("properties") or option.is_closed for option in type.options)
    return type.names if is_listed and not type.admits_others else None


def read_pins(
    folder: Path, workflow_id: str, read: Callable[[Path, str], Source] = read_source
) -> Pins:
    path = folder / LOCK_NAME
    if not os.path.lexists(path):
        return Pins()
    # Asked first, because opening a pipe would wait for ever.
    if not os.path.isfile(path):  # noqa: PTH113
        return Pins(damage="it is not a regular file")
    try:
        entries = parse_lock(read(path, "lock file").text).get(workflow_id, {})
    except ValueError as error:
        return Pins(damage=str(error))
    except RealmError as error:
        return Pins(damage=error.diagnostic.message)
    return Pins({label: PinnedTool(entry) for label, entry in entries.items()}, is_locked=True)


def parse_lock(text: str) -> dict[str, dict[str, JsonObject]]:
    """Entries by workflow id, then by `server:tool`. Raises ValueError."""
    fields = parse_json(text)
    if fault := why_unstorable(fields, MAX_FILE_BYTES):
        raise ValueError(fault)
    if _object(fields, "it").get("format_version") != LOCK_FORMAT:
        raise ValueError(f"its format_version is not {LOCK_FORMAT}, the one that this Realm reads")
    workflows = _object(fields.get("workflows"), "'workflows'")
    for id, entries in workflows.items():
        for label, entry in _object(entries, f"'{id}'").items():
            if not _DIGEST.fullmatch(str(_object(entry, f"'{label}'").get("digest", ""))):
                raise ValueError(f"'{label}' has no valid digest")
    return workflows


def _object(value: Json, what: str) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError(f"{what} is not a JSON object")
    return value


def _sound_part(schema: Json) -> JsonObject | None:
    """The author cannot mend a server's schema, so one odd property spoils only itself."""
    if not isinstance(schema, dict):
        return None
    if _is_sound(schema):
        return schema
    if not isinstance(properties := schema.get("properties"), dict):
        return None
    kept = {name: each if _is_sound(each) else True for name, each in properties.items()}
    part = {"type": "object", "properties": kept}
    if schema.keys() & {"patternProperties", "allOf", "anyOf", "oneOf", "$ref"}:
        part["additionalProperties"] = {}
    for key in ("required", "additionalProperties"):
        if key in schema and key not in part and _is_sound({key: schema[key]}):
            part[key] = schema[key]
    return part if _is_sound(part) else None


def _is_sound(schema: Json) -> bool:
    return all(fault.severity != "error" for fault in schema_faults(schema))
