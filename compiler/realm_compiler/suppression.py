"""`# realm: ignore[CODE]` silences a warning on its line."""

import re
from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.yaml_syntax import Document

_IGNORE = re.compile(r"#\s*realm:\s*ignore\[([\w,\s]*)\]")


def is_silenced(diagnostic: Diagnostic, document: Document) -> bool:
    """Block text cannot hold a comment, so the line of the warning's key counts too."""
    if diagnostic.severity != "warn" or not diagnostic.place:
        return False
    on_key = replace(diagnostic, span=None, place=replace(diagnostic.place, on_key=True))
    spans = (diagnostic.span, document.locate(on_key).span)
    return any(
        diagnostic.code in re.findall(r"\w+", codes)
        for span in spans
        if span
        for codes in _IGNORE.findall(document.source.line(span.line))
    )
