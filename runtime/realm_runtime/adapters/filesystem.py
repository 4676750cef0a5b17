"""The `filesystem` adapter: reads a text file."""

import stat
from pathlib import Path

from realm_grammar.diagnostics import RealmError
from realm_grammar.limits import MAX_VALUE_BYTES, MIB
from realm_grammar.source import read_source
from realm_grammar.values import JsonObject
from realm_runtime.adapters import settings
from realm_runtime.adapters.contract import Cancellation, StepError
from realm_runtime.adapters.errors import bad_param, unknown_operation
from realm_runtime.codes import Code
from realm_runtime.codes import Code as RunCode


class FilesystemAdapter:
    config_schema = settings.NO_STEP_CONFIG

    def __init__(self, config: JsonObject) -> None:
        settings.section(config, "config")

    def fetch(
        self, operation: str, params: JsonObject, config: JsonObject, signal: Cancellation
    ) -> JsonObject:
        if operation != "read":
            raise unknown_operation("filesystem", operation, ["read"])
        name = params.get("path")
        if not isinstance(name, str) or "\0" in name or not Path(name).is_absolute():
            raise bad_param("path", "an absolute path", RunCode.VALIDATION_INPUT_SCHEMA)
        path = Path(name)
        size, content = _size(path), _text(path)
        lines = content.removesuffix("\n").count("\n") + 1 if content else 0
        data = {"content": content, "path": name, "line_count": lines, "size_bytes": size}
        return {"status": 200, "data": data}


def _size(path: Path) -> int:
    """Asked before the file is opened, because opening a pipe waits for a writer."""
    try:
        facts = path.stat()
    except OSError as error:
        raise _unreadable(path, f"{error.strerror}. Check the path.") from None
    if not stat.S_ISREG(facts.st_mode):
        kind = "a folder" if stat.S_ISDIR(facts.st_mode) else "a pipe, socket or device"
        raise _unreadable(path, f"it is {kind}. Name a regular file.")
    if facts.st_size > MAX_VALUE_BYTES:
        limit = MAX_VALUE_BYTES // MIB
        raise _unreadable(path, f"it is larger than the limit of {limit} MiB. Split it.")
    return facts.st_size


def _text(path: Path) -> str:
    try:
        content = read_source(path, "file").text
    except RealmError as error:
        fault = error.diagnostic
        raise StepError(f"{fault.message}. {fault.hint}", code=Code.RESOURCE_FETCH_FAILED) from None
    if "\0" in content:
        raise _unreadable(path, "it is not text. Name a text file.")
    return content


def _unreadable(path: Path, reason: str) -> StepError:
    return StepError(f"Cannot read the file '{path}': {reason}", code=Code.RESOURCE_FETCH_FAILED)
