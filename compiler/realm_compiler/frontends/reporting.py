"""Gives a file's faults their lines, and says each mistake once."""

from collections.abc import Iterable, Iterator

from realm_compiler.files.suppression import is_silenced
from realm_compiler.frontends.includes import Includes
from realm_grammar.diagnostics import WHOLE_FILE, Diagnostic
from realm_grammar.yaml_syntax import Document


def located_in(
    diagnostics: list[Diagnostic], document: Document, includes: Includes
) -> tuple[Diagnostic, ...]:
    fresh = (d for d in diagnostics if not (d.place and d.place.path in document.damaged))
    once = _once_per_spot(map(includes.locate, fresh))
    heard = (found for found in once if not is_silenced(found, includes.holder_of(found)))
    return in_order(heard)


def _once_per_spot(diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """A mistake in a template or an anchor is met by each step that uses it. The first reports."""
    first: dict[object, str | None] = {}
    for found in {(d.file, d.code, d.span, d.message): d for d in diagnostics}.values():
        if (
            first.setdefault((found.file, found.code, found.span, found.key), found.step)
            == found.step
        ):
            yield found


def in_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(sorted(diagnostics, key=_position))


def _position(diagnostic: Diagnostic) -> tuple[str, int, int]:
    span = diagnostic.span or WHOLE_FILE
    return diagnostic.file or "", span.line, span.column
