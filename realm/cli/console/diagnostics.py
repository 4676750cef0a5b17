"""Diagnostics as text for people."""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from realm.cli.console.colour import Piece, Style, show
from realm.cli.console.terminal import tell
from realm.text.plain import one_line, printable
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic, RealmError, Span

if TYPE_CHECKING:
    from realm_compiler.pipeline import Compilation
    from realm_grammar.source import Source

_WIDEST_EXCERPT = 160


def report_error(error: RealmError) -> None:
    if compilation := getattr(error, "compilation", None):
        tell("Invalid workflow:")
        show(annotated(compilation), sys.stderr)
        return
    for diagnostic in error.diagnostics:
        tell(plain(diagnostic))


def plain(diagnostic: Diagnostic) -> str:
    hint = f"\n  help: {diagnostic.hint}" if diagnostic.hint else ""
    return f"{_title(diagnostic)}: {diagnostic.message}".replace("\n", "\n  ") + hint


def level(diagnostic: Diagnostic) -> str:
    """The severity, in the word that people, GitHub and SARIF all use."""
    return "error" if diagnostic.severity == "error" else "warning"


def annotated(compilation: "Compilation") -> Iterator[Piece]:
    """Each diagnostic with its position, its source line underlined, and the way out."""
    for file, group in groupby(compilation.diagnostics, lambda diagnostic: diagnostic.file):
        source = compilation.source if file is None else compilation.other_sources.get(file)
        lines = _masked_lines(source, diagnostics := list(group))
        for diagnostic in diagnostics:
            yield from _in_place(diagnostic, one_line(file or str(compilation.path)), lines)


def _title(diagnostic: Diagnostic) -> str:
    return f"{level(diagnostic)}[{diagnostic.code}]"


def _masked_lines(source: "Source | None", diagnostics: list[Diagnostic]) -> list[str]:
    """Credentials are starred out in the source, as another diagnostic may show the same line."""
    lines = source.text.split("\n") if source else []
    hidden: defaultdict[int, list[Span]] = defaultdict(list)
    for diagnostic in diagnostics:
        if diagnostic.code == "LITERAL_CREDENTIAL" and (span := diagnostic.span):
            for number in range(span.line, min(span.end_line, len(lines)) + 1):
                hidden[number].append(span)
    for number, spans in hidden.items():
        characters = list(lines[number - 1])
        for span in spans:
            start = span.column - 1 if number == span.line else 0
            stretch = slice(start, span.end_column - 1 if number == span.end_line else None)
            characters[stretch] = "*" * len(characters[stretch])
        lines[number - 1] = "".join(characters)
    return lines


def _in_place(diagnostic: Diagnostic, path: str, lines: list[str]) -> Iterator[Piece]:
    span = diagnostic.span or WHOLE_FILE
    tone = Style.RED if diagnostic.severity == "error" else Style.YELLOW
    margin = " " * len(str(span.line))
    if lines or span != WHOLE_FILE:
        yield f"{path}:{span.line}:{span.column}: ", Style.BOLD
    yield _title(diagnostic), tone
    yield f": {one_line(diagnostic.message)}\n", Style.PLAIN
    if span.line <= len(lines):
        excerpt, underline = _excerpt(lines[span.line - 1], span)
        yield f"  {span.line} | ", Style.BLUE
        yield f"{excerpt}\n", Style.PLAIN
        yield f"  {margin} | ", Style.BLUE
        yield underline, tone
        yield "\n", Style.PLAIN
    if diagnostic.hint:
        yield f"  {margin} = help: ", Style.BLUE
        yield f"{one_line(diagnostic.hint)}\n", Style.PLAIN
    yield "\n", Style.PLAIN


def _excerpt(line: str, span: Span) -> tuple[str, str]:
    """The part of the line around the span, and the carets that go under it."""
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    left = max(0, start - _WIDEST_EXCERPT // 2) if len(line) > _WIDEST_EXCERPT else 0
    right = left + _WIDEST_EXCERPT
    before = ("…" if left else "") + _shown(line[left:start])
    marked = _shown(line[start : min(end, right)])
    after = _shown(line[end:right]) + ("…" if len(line) > right else "")
    return before + marked + after, " " * _width(before) + "^" * max(1, _width(marked))


def _shown(text: str) -> str:
    return printable(text).replace("\t", "    ")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
