"""Diagnostics as text for people."""

import unicodedata
from textwrap import indent
from typing import TYPE_CHECKING

from realm.cli.terminal import printable, tell
from realm_grammar.diagnostics import Diagnostic, RealmError, Span

if TYPE_CHECKING:
    from realm_compiler.pipeline import Compilation

_WIDEST_EXCERPT = 160


def report_error(error: RealmError) -> None:
    if compilation := getattr(error, "compilation", None):
        tell(f"Invalid workflow:\n{annotated(compilation)}")
        return
    for diagnostic in error.diagnostics:
        tell(plain(diagnostic))


def plain(diagnostic: Diagnostic) -> str:
    hint = f"\n  help: {diagnostic.hint}" if diagnostic.hint else ""
    return _headline(diagnostic).replace("\n", "\n  ") + hint


def annotated(compilation: "Compilation") -> str:
    """Each diagnostic with its position, its source line underlined, and the way out."""
    lines = compilation.source.text.split("\n") if compilation.source else []
    return "\n\n".join(_in_place(d, str(compilation.path), lines) for d in compilation.diagnostics)


def _headline(diagnostic: Diagnostic) -> str:
    severity = "error" if diagnostic.severity == "error" else "warning"
    return f"{severity}[{diagnostic.code}]: {diagnostic.message}"


def _in_place(diagnostic: Diagnostic, path: str, lines: list[str]) -> str:
    span = diagnostic.span
    if span is None or span.line > len(lines):
        return plain(diagnostic)
    excerpt, underline = _excerpt(lines[span.line - 1], span)
    margin = " " * len(str(span.line))
    parts = [
        f"{path}:{span.line}:{span.column}: {_headline(diagnostic)}",
        f"{span.line} | {excerpt}",
        f"{margin} | {underline}",
        *([f"{margin} = help: {diagnostic.hint}"] if diagnostic.hint else []),
    ]
    return parts[0] + "\n" + indent("\n".join(parts[1:]), "  ")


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
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
