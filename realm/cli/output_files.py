"""Writes what a command was asked to leave in a file, over nothing that someone else wrote."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from realm_compiler.files.project import is_file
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


def write_private(path: Path, text: str, mode: Literal["w", "x"] = "w") -> None:
    """With mode 0600. A file that could not be written whole is removed."""
    file = open(path, mode, encoding="utf-8", opener=partial(os.open, mode=0o600))  # noqa: SIM115
    is_regular = is_file(path)  # It may be /dev/stdout.
    try:
        with file:
            if is_regular:
                os.fchmod(file.fileno(), 0o600)
            file.write(text)
    except OSError:
        if is_regular:
            path.unlink()
        raise
