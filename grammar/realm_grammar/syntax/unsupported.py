"""What Jinja has and these templates do not, each with what to write instead."""

from realm_grammar.expressions import SyntaxFault
from realm_grammar.spelling import within_few_edits

_REPEAT = "Keep shared text in a 'set' block, or in a file under 'workflow_context'."
_IN_CODE = "Do that in a handler, and read its output."

TAGS = {
    **dict.fromkeys(("macro", "call", "include", "import", "from", "extends", "block"), _REPEAT),
    **dict.fromkeys(("break", "continue"), "Write 'for x in list if test', or slice the list."),
    **dict.fromkeys(("with", "do"), "Use 'set'."),
    "filter": "Put the text in a 'set' block, and filter its name.",
    "autoescape": "Use the 'escape' filter.",
    "trans": "Write the text itself.",
}
FILTERS = {
    **dict.fromkeys(("random", "striptags", "urlize", "wordwrap", "xmlattr"), _IN_CODE),
    "attr": "Write 'value[name]'.",
    "forceescape": "Use 'escape'.",
    "pprint": "Use 'tojson(2)'.",
    "slice": "Use 'batch', or a slice such as 'list[1:3]'.",
}
TESTS = ("callable", "escaped", "filter", "test")
NAMESPACE = "A 'set' in a loop ends with its turn. Use 'sum', 'selectattr' or 'loop.previtem'."
MEANT = {
    **dict.fromkeys(("json", "to_json", "jsonify", "dump", "dumps", "stringify"), "tojson"),
    **dict.fromkeys(("len", "size"), "length"),
    **{"str": "string", "strip": "trim", "upcase": "upper", "downcase": "lower", "keys": "list"},
    **{"where": "selectattr", "filter": "select", "sorted": "sort", "uniq": "unique"},
}
"""Other languages' names for a filter."""


def unknown_test(name: str, tests: list[str], start: int, end: int) -> SyntaxFault:
    message, hint = f"Unknown test '{name}'", f"The tests are {', '.join(tests)}."
    if name in TESTS:
        return SyntaxFault(f"Jinja's test '{name}' is not supported", hint, start, end)
    return SyntaxFault(
        message, hint, start, end, "none" if name == "null" else within_few_edits(name, tests)
    )
