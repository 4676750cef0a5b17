"""Writes what a command was asked to leave in a file, over nothing that someone else wrote."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from realm_compiler.project import is_file, real_path
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_FILE_BYTES
from realm_runtime.codes import Code


def require_replaceable(path: Path, flag: str, is_ours: Callable[[bytes], bool]) -> None:
    """Asked before the work too, so that nothing is paid for that could not be kept."""
    if is_file(path):
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES)
        if content and not is_ours(content):
            message = f"{path} already exists, and is not as {flag} would have left it."
            raise RealmError(
                Diagnostic(Code.FILE_ERROR, message, "Remove it, or name another file.")
            )


def write_private(path: Path, text: str) -> None:
    """With mode 0600, and whole or not at all."""
    if path.exists() and not is_file(path):  # It is a device, such as /dev/stdout.
        path.write_text(text, encoding="utf-8")
        return
    path = real_path(path)
    handle, name = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
