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

from realm_compiler.files.lock import LOCK_FORMAT, LOCK_NAME, parse_lock
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_FILE_BYTES, MIB
from realm_grammar.source import read_source
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.redaction import Redactor

_MAX_DIFFERENCE_LINES = 80


@dataclass(frozen=True, slots=True)
class Pin:
    digest: str
    """It covers the description and the schemas."""
    definition: JsonObject
    """The description and schemas, with `read_only` and the server's `instructions`, if any."""

    @classmethod
    def of(
        cls,
        definition: JsonObject,
        local_values: Mapping[str, str],
        read_only: bool = False,
        instructions: str = "",
    ) -> Self:
        """`local_values` maps a text that differs between machines to what stands for it."""
        portable = _replaced(definition, local_values)
        # These are outside the digest, so that a lock without them still matches.
        beside: JsonObject = {"read_only": True} if read_only else {}
        if said := _replaced(instructions, local_values):
            beside |= {"instructions": said, "instructions_digest": _digest(said)}
        return cls(_digest(portable), portable | beside)

    @property
    def instructions_digest(self) -> str | None:
        return self.definition.get("instructions_digest")

    @property
    def read_only(self) -> bool:
        return self.definition.get("read_only") is True

    def covers(self, new: "Pin") -> bool:
        """Whether the tool is unchanged. One that was pinned as read-only must still be."""
        says_the_same = self.instructions_digest in (None, new.instructions_digest)
        return says_the_same and self.digest == new.digest and (new.read_only or not self.read_only)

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
    data = f"{_indented({'format_version': LOCK_FORMAT, 'workflows': workflows})}\n".encode()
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
    if old.covers(new):
        return None
    return Diagnostic(
        Code.TOOL_CHANGED,
        f"Tool '{label}' has changed since it was pinned in {LOCK_NAME}:\n"
        f"{difference(old, new, redactor)}",
        "If you trust the change, run 'realm lock' on the workflow.",
    )


def _digest(value: Json) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _parse(text: str) -> Lock:
    return {
        id: {label: Pin(entry.pop("digest"), entry) for label, entry in entries.items()}
        for id, entries in parse_lock(text).items()
    }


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
