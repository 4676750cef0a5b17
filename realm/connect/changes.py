"""Works out what becomes of each file, so that none is written unless all can be."""

import codecs
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from realm.connect.documents import Document, JsonDocument, TomlDocument
from realm.connect.settings import Setting
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_runtime.codes import Code
from realm_runtime.system.files import replace_file

_MOST_BYTES = MIB


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes | None
    after: bytes | None
    """None stands for no file."""

    def make(self, project: Path) -> None:
        if self.after is not None:
            real = self.path.resolve()  # A link into someone's dotfiles stays a link.
            real.parent.mkdir(parents=True, exist_ok=True)
            mode = None if self.before is None else stat.S_IMODE(real.stat().st_mode)
            return replace_file(real, self.after, mode)
        self.path.unlink()
        with suppress(OSError):
            for folder in self.path.relative_to(project).parents[:-1]:
                (project / folder).rmdir()
        return None


def change_of(path: Path, wanted: Sequence[Setting] | str, *, is_removal: bool) -> Change:
    """Raises RealmError."""
    try:
        if path.exists() and not (path.is_file() and path.stat().st_size <= _MOST_BYTES):
            raise ValueError("it is not a file of at most 1 MiB")
        folder = next(each for each in path.resolve().parents if each.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"{folder} is not a folder that you may write to")
        before = path.read_bytes() if path.exists() else None
        text = (before or b"").decode("utf-8-sig")
        old = text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text
        if (new := _edited(path, old, wanted, is_removal)) == old:
            return Change(path, before, before)
    except (ValueError, RecursionError) as error:
        why = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error).rstrip(".")
        hint = "No file was changed. Mend that, and run this again."
        raise RealmError(
            Diagnostic(Code.CLIENT_SETTINGS_INVALID, f"Cannot edit {path}: {why}.", hint)
        ) from None
    mark = codecs.BOM_UTF8 if before and before.startswith(codecs.BOM_UTF8) else b""
    after = mark + (new if old == text else new.replace("\n", "\r\n")).encode()
    return Change(path, before, after if new else None)


def alone(path: Path, wanted: Sequence[Setting] | str) -> str:
    """Return the file as it would be with nothing else in it."""
    return _edited(path, "", wanted, False)


def _edited(path: Path, text: str, wanted: Sequence[Setting] | str, is_removal: bool) -> str:
    if isinstance(wanted, str):
        if text and text.partition("\n")[0] != wanted.partition("\n")[0]:
            raise ValueError("Realm did not write it")
        return "" if is_removal else wanted
    kind = TomlDocument if path.suffix == ".toml" else JsonDocument
    document: Document = kind(text)
    before = document.value
    for setting in wanted:
        (setting.remove if is_removal else setting.add)(document)
    if document.value == before:
        return text
    if kind(document.text).value != document.value:
        raise ValueError("its layout is one that Realm cannot add to")
    is_left_empty = not (document.value or document.has_comments(()) or path.is_symlink())
    return "" if is_left_empty else document.text or "\n"
