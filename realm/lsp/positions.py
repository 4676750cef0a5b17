"""Between the client's positions, in its encoding, and a text's own."""

import re
from dataclasses import dataclass

from lsprotocol import types as lsp

from realm_grammar.diagnostics import Span
from realm_grammar.source import Source

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)?")


@dataclass(frozen=True)
class Positions:
    """pygls's own conversions end a line at U+2028 and at a form feed too, as no client does."""

    encoding: str = "utf-16"

    def range_of(self, source: Source, span: Span) -> lsp.Range:
        ends = (span.line, span.column), (span.end_line, span.end_column)
        start, end = (lsp.Position(n - 1, self._units(source.line(n)[: at - 1])) for n, at in ends)
        return lsp.Range(start, end)

    def offset_in(self, source: Source, position: lsp.Position) -> int:
        line = position.line + 1
        return source.offset(line, self._column(source.line(line), position.character) + 1)

    def changed(self, text: str, change: lsp.TextDocumentContentChangeEvent) -> str:
        """`text` is as the client has it, with its own line endings."""
        if not isinstance(change, lsp.TextDocumentContentChangePartial):
            return change.text
        lines = _LINE.findall(text)

        def offset(at: lsp.Position) -> int:
            line = "".join(lines[at.line : at.line + 1]).rstrip("\r\n")
            return sum(map(len, lines[: at.line])) + self._column(line, at.character)

        return text[: offset(change.range.start)] + change.text + text[offset(change.range.end) :]

    def _units(self, text: str) -> int:
        codec, size = _CODECS[self.encoding]
        return len(text.encode(codec, "replace")) // size

    def _column(self, line: str, units: int) -> int:
        codec, size = _CODECS[self.encoding]
        return len(line.encode(codec, "replace")[: units * size].decode(codec, "ignore"))
