"""`# realm: ignore[CODE]` silences a warning on its line, or accepts an open route there."""

import re
from dataclasses import replace

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.yaml_syntax import Document

_IGNORE = re.compile(r"#\s*realm:\s*ignore\[([\w,\s]*)\]")


def is_silenced(diagnostic: Diagnostic, document: Document) -> bool:
    """Block text cannot hold a comment, so the line of the warning's key counts too."""
    may_be_silenced = diagnostic.severity == "warn" or diagnostic.code == Code.UNTRUSTED_FLOW
    if not (may_be_silenced and diagnostic.place):
        return False
    on_key = replace(diagnostic, span=None, place=replace(diagnostic.place, on_key=True))
    spans = (diagnostic.span, document.locate(on_key).span)
    return any(
        diagnostic.code in re.findall(r"\w+", codes)
        for span in spans
        if span
        for codes in _IGNORE.findall(document.source.line(span.line))
    )
