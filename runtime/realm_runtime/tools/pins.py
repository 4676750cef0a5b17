"""`realm.lock`: the tools of a folder's workflows, as they were when someone last reviewed them."""

import difflib
import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_FILE_BYTES, MIB
from realm_grammar.source import read_source
from realm_grammar.values import Json, JsonObject, parse_json, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.redaction import Redactor

LOCK_NAME = "realm.lock"
_FORMAT = 1
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_MAX_DIFFERENCE_LINES = 80


@dataclass(frozen=True, slots=True)
class Pin:
    digest: str
    """It alone decides whether a tool has changed."""
    definition: JsonObject
    """The description and schemas, for people to read."""

    @classmethod
    def of(cls, definition: JsonObject, local_values: Mapping[str, str]) -> Self:
        """`local_values` maps a text that differs between machines to what stands for it."""
        portable = _replaced(definition, local_values)
        text = json.dumps(portable, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return cls(f"sha256:{hashlib.sha256(text.encode()).hexdigest()}", portable)

    def redacted(self, redactor: Redactor) -> "Pin":
        fields = {key: redactor.value(value) for key, value in self.definition.items()}
        return Pin(self.digest, fields)


Lock = dict[str, dict[str, Pin]]
"""By workflow id, then by `server:tool`."""


def read_lock(folder: Path) -> Lock | None:
    """None if the folder has no lock file. Raises RealmError if it cannot be used."""
    path = folder / LOCK_NAME
    if not os.path.lexists(path):
        return None
    try:
        return _parse(read_source(path, "lock file").text)
    except ValueError as error:
        hint = "Restore it from version control, or delete it and run 'realm lock'."
        message = f"The lock file '{path}' is damaged: {error}"
        raise RealmError(Diagnostic(Code.TOOL_LOCK_UNUSABLE, message, hint)) from None


def write_lock(folder: Path, lock: Lock) -> None:
    workflows = {
        id: {label: pin.definition | {"digest": pin.digest} for label, pin in pins.items()}
        for id, pins in lock.items()
    }
    data = f"{_indented({'format_version': _FORMAT, 'workflows': workflows})}\n".encode()
    path = (folder / LOCK_NAME).resolve()
    if len(data) > MAX_FILE_BYTES:
        why = f"it would be larger than {MAX_FILE_BYTES // MIB} MiB"
        raise _cannot_write(path, why, "List fewer tools.")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error.strerror, "Make its folder writable.") from None


def difference(old: Pin, new: Pin, redactor: Redactor) -> str:
    """Indented lines of a unified diff."""
    before, after = (_indented(p.redacted(redactor).definition).split("\n") for p in (old, new))
    lines = list(difflib.unified_diff(before, after, LOCK_NAME, "server", n=2, lineterm=""))
    if (excess := len(lines) - _MAX_DIFFERENCE_LINES) > 0:
        lines[_MAX_DIFFERENCE_LINES:] = [f"... and {excess} more lines"]
    return "\n".join(f"  {line}" for line in lines or [f"-{old.digest}", f"+{new.digest}"])


def pin_fault(label: str, old: Pin | None, new: Pin, redactor: Redactor) -> Diagnostic | None:
    if old is None:
        message = f"Tool '{label}' is not pinned for this workflow in {LOCK_NAME}."
        hint = "Run 'realm lock' on the workflow, and review what it adds."
        return Diagnostic(Code.TOOL_NOT_PINNED, message, hint)
    if old.digest == new.digest:
        return None
    return Diagnostic(
        Code.TOOL_CHANGED,
        f"Tool '{label}' has changed since it was pinned in {LOCK_NAME}:\n"
        f"{difference(old, new, redactor)}",
        "If you trust the change, run 'realm lock' on the workflow.",
    )


def _parse(text: str) -> Lock:
    fields = parse_json(text)
    if fault := why_unstorable(fields, MAX_FILE_BYTES):
        raise ValueError(fault)
    if _object(fields, "it").get("format_version") != _FORMAT:
        raise ValueError(f"its format_version is not {_FORMAT}, the one that this Realm reads")
    return {
        id: {label: _parse_pin(label, pin) for label, pin in _object(pins, f"'{id}'").items()}
        for id, pins in _object(fields.get("workflows"), "'workflows'").items()
    }


def _parse_pin(label: str, fields: Json) -> Pin:
    digest = str(_object(fields, f"'{label}'").pop("digest", ""))
    if not _DIGEST.fullmatch(digest):
        raise ValueError(f"'{label}' has no valid digest")
    return Pin(digest, fields)


def _object(value: Json, what: str) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError(f"{what} is not a JSON object")
    return value


def _indented(value: Json) -> str:
    """Invisible characters are escaped, since they could hide instructions from a reviewer."""
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    return "".join(c if c == "\n" or c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _replaced(value: Json, stand_ins: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(item, stand_ins) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, stand_ins) for item in value]
    if isinstance(value, str) and stand_ins:
        longest_first = "|".join(map(re.escape, sorted(stand_ins, key=len, reverse=True)))
        return re.sub(rf"(?<!\w)({longest_first})(?!\w)", lambda text: stand_ins[text[0]], value)
    return value


def _cannot_write(path: Path, why: str | None, hint: str) -> RealmError:
    message = f"Cannot write the lock file '{path}': {why}."
    return RealmError(Diagnostic(Code.TOOL_LOCK_UNUSABLE, message, hint))
