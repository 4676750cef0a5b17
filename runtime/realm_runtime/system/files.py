"""Replaces a file, so that a reader or a crash finds either the old one or the new one."""

import os
import secrets
from functools import partial
from pathlib import Path


def replace_file(path: Path, data: bytes, mode: int | None) -> None:
    """With no `mode`, it gets that of any new file."""
    temporary = path.with_name(f".realm-{secrets.token_hex(8)}.tmp")
    opener = partial(os.open, mode=0o666 if mode is None else mode)
    try:
        with open(temporary, "xb", opener=opener) as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
