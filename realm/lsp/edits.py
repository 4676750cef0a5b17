"""Changes to texts, and what the checks would make of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from realm.lsp.workspace import Spot, Workspace
from realm_grammar.diagnostics import Span
from realm_grammar.source import Source


class Edit(NamedTuple):
    spot: Spot
    text: str


def offsets_of(source: Source, span: Span) -> tuple[int, int]:
    return source.offset(span.line, span.column), source.offset(span.end_line, span.end_column)


def text_at(source: Source, span: Span) -> str:
    return source.text[slice(*offsets_of(source, span))]


def applied(workspace: Workspace, edits: Sequence[Edit]) -> dict[Path, str]:
    """The texts of the files that they change."""
    texts = {}
    for file in {edit.spot.file for edit in edits}:
        source, pieces, at = workspace.source(file) or Source(file, ""), list[str](), 0
        own = ((offsets_of(source, spot.span), text) for spot, text in edits if spot.file == file)
        for (start, end), text in sorted(own):
            pieces += source.text[at:start], text
            at = end
        texts[file] = "".join([*pieces, source.text[at:]])
    return texts
