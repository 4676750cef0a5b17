"""A file's text, the same however an editor saved it."""

import json
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, RealmError, Span
from realm_grammar.limits import MAX_FILE_BYTES, MIB

ASSUMED_ENCODING = "Windows-1252"
"""Spreadsheets in Western Europe and the Americas save text in it."""


class Site(NamedTuple):
    """Where something is written: a file's real path, and the keys in it."""

    file: Path
    keys: KeyPath


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    """With no byte order mark, and LF at the end of each line."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line(self, number: int) -> str:
        """The text of a line, counted from 1. Empty if there is no such line."""
        if not 1 <= number <= len(self._line_starts):
            return ""
        start = self._line_starts[number - 1]
        end = self.text.find("\n", start)
        return self.text[start:] if end < 0 else self.text[start:end]

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of a character."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def offset(self, line: int, column: int) -> int:
        """Of a position. One past the end of its line, or of the text, is moved back to there."""
        if line > len(self._line_starts):
            return len(self.text)
        return self._line_starts[line - 1] + min(column - 1, len(self.line(line)))

    def span(self, start: int, end: int) -> Span:
        return Span(*self.position(start), *self.position(max(start, end)))


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, -16 or -32 text without its byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data), errors)


def decode_data(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text of a file that another program saved, and the encoding if one had to be assumed.

    Raises UnicodeError.
    """
    try:
        return (data.decode(encoding) if encoding else decode(data)).lstrip("\ufeff"), None
    except UnicodeDecodeError as error:
        if encoding or error.encoding != "utf-8" or _is_mostly_utf8(data):
            raise
    return data.decode(ASSUMED_ENCODING), ASSUMED_ENCODING


def _is_mostly_utf8(data: bytes) -> bool:
    """To read a damaged UTF-8 file in another encoding would garble all its sound letters."""
    text = data.decode(errors="replace")
    letters = len(text) - len(text.encode("ascii", "ignore"))
    return text.startswith("\ufeff") or 2 * text.count("\ufffd") <= letters


def read_source(path: Path, what: str = "workflow file") -> Source:
    """Read a UTF-8, UTF-16 or UTF-32 file. Raises RealmError if that cannot be done."""
    data = read_bytes(path, what)
    try:
        return Source(path, _plain(decode(data)))
    except UnicodeDecodeError as error:
        before = _plain(error.object[: error.start].decode(error.encoding))
        span = Source(path, before).span(len(before), len(before) + 1)
        message = f"The {what} '{path}' is not valid {error.encoding.upper()} text"
        fault = Diagnostic(Code.FILE_NOT_TEXT, message, "Save it as UTF-8.", span=span)
        raise RealmError(fault) from None


def as_saved(text: str, original: bytes) -> bytes:
    """A source's text, with the encoding and the line endings that its file had."""
    has_crlf = "\r\n" in decode(original)
    return (text.replace("\n", "\r\n") if has_crlf else text).encode(json.detect_encoding(original))


def unsaved_source(path: Path, text: str, what: str = "workflow file") -> Source:
    """An editor's text, as it will be read once it is saved. Raises RealmError."""
    _require_small(len(text), path, what)
    return Source(path, _plain(text))


def read_bytes(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        message = f"The {what} '{path}' does not exist"
        raise RealmError(Diagnostic(Code.FILE_NOT_FOUND, message, "Check the path.")) from None
    except (OSError, ValueError) as error:
        message = f"Cannot read the {what} '{path}': {getattr(error, 'strerror', error)}"
        hint = "Name a file that you have permission to read."
        raise RealmError(Diagnostic(Code.FILE_UNREADABLE, message, hint)) from None
    _require_small(len(data), path, what)
    return data


def _require_small(size: int, path: Path, what: str) -> None:
    if size > MAX_FILE_BYTES:
        message = f"The {what} '{path}' is larger than the limit of {MAX_FILE_BYTES // MIB} MiB"
        raise RealmError(Diagnostic(Code.LIMIT_EXCEEDED, message, "Split it into smaller files."))


def _plain(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
