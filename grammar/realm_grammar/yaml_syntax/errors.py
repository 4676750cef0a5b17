"""The YAML library's complaints, in words that name the likely cause."""

import re

import yaml

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.limits import MAX_DEPTH
from realm_grammar.source import Source

QUOTE_TEMPLATE = "Put quotes around text that starts with '{{', or write it below a '|'."
TOO_DEEP = f"The file is nested deeper than the limit of {MAX_DEPTH} levels", "Flatten this value."
REMOVE_TAG = "Remove the tag, or put quotes around text that starts with '!'."

_NOT_PRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_STARTS_WITH_TEMPLATE = re.compile(r"\s*(?:- +|[\w-]+: +)+\{[{%]")
_ODD_BLANK = re.compile(r"(?:[ -]*| *(?:- +)?[\w-]+:)([\xa0\u2000-\u200a\u202f\u3000])")
_HINTS = {
    "mapping values are not allowed": "Put quotes around text that holds ': ', or fix the indent.",
    "unknown escape": "Double the backslash, or use single quotes.",
    "quoted scalar": "Close the quotes, and escape any quote or backslash inside them.",
    "flow sequence": "Separate the items with commas, and close the list with ']'.",
    "flow mapping": "Separate the entries with commas, and close the map with '}'.",
    "simple key": "Put ': ' after the key, or indent the line if it continues the text above.",
    "cannot start any token": "Put quotes around text that starts with this character.",
    "alias": "Put quotes around text that starts with '*'.",
}
_OTHER_HINT = "Line this up with the keys beside it, and quote text that has punctuation."
_NOTICED_LATE = ("end of stream", "could not find expected ':'")


def unprintable(source: Source) -> Diagnostic | None:
    found = _NOT_PRINTABLE.search(source.text)
    if found is None:
        return None
    message = f"The file holds the character U+{ord(found[0]):04X}, which YAML does not allow"
    hint = "Remove it, or write it as an escape inside double quotes."
    return Diagnostic(Code.FILE_NOT_TEXT, message, hint, span=source.span(*found.span()))


def undecodable_tag(source: Source, after: int) -> Diagnostic:
    """The library gives no position for a tag whose `%` escapes are not UTF-8."""
    start = max(source.text.find("%", after), after)
    message = "The YAML tag here is not supported"
    return Diagnostic(Code.YAML_TAG, message, REMOVE_TAG, span=source.span(start, start + 1))


def explain(error: yaml.MarkedYAMLError, source: Source) -> Diagnostic:
    complaint = " ".join(filter(None, (error.problem, error.context)))
    mark = error.problem_mark
    if mark is None or any(words in complaint for words in _NOTICED_LATE):
        mark = error.context_mark or mark
    start = min(mark.index if mark else 0, max(len(source.text.rstrip("\n")) - 1, 0))
    span = source.span(start, start + 1)
    if "maximum nesting depth" in complaint:
        return Diagnostic(Code.LIMIT_EXCEEDED, *TOO_DEEP, span=span)
    if source.text[start : start + 1] == "\t" or "tab character" in complaint:
        message = "Invalid YAML: a tab is used as indentation"
        return Diagnostic(Code.YAML_TAB, message, "Indent with spaces.", span=span)
    hint = next((hint for words, hint in _HINTS.items() if words in complaint), _OTHER_HINT)
    if _STARTS_WITH_TEMPLATE.match(source.line(span.line)):
        hint = QUOTE_TEMPLATE
    elif source.line(span.line).startswith("```"):
        hint = "Remove the Markdown fence around the workflow."
    for line in (span.line - 1, span.line):
        if odd := _ODD_BLANK.match(source.line(line)):
            hint = f"Line {line} has the blank U+{ord(odd[1]):04X}: replace it with a plain space."
    return Diagnostic(Code.YAML_SYNTAX, f"Invalid YAML: {complaint}", hint, span=span)
