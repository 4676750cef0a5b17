"""Makes the nodes of a template's expression from what its parser has read."""

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from realm_grammar import expressions as ex
from realm_grammar.scanner import Token
from realm_grammar.templates import unsupported
from realm_grammar.templates.filters import FILTERS
from realm_grammar.templates.jinja import TESTS
from realm_grammar.templates.nodes import Filter, Index, Indexed, Is, Operation
from realm_grammar.templates.text import as_text

_SEGMENT = re.compile(r"""([\w$-]+)|'([^']*)'|"([^"]*)["]""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}
_SHORT_NAMES = {"d": "default", "e": "escape"}
_METHODS = {"keys": "list", "strip": "trim"} | {
    name: name for name in ("items", "values", "upper", "lower", "title", "split", "replace")
}
_SEARCH_METHODS = {"startswith": "starts_with", "endswith": "ends_with"}


class Arguments(NamedTuple):
    values: tuple[ex.Expression, ...]
    keywords: tuple[str, ...]
    """The names of the last ones."""
    end: int


def path(token: Token) -> ex.Expression:
    text, (start, end) = token[0], token.span()
    if text.lower() in _CONSTANTS:
        return ex.Literal(_CONSTANTS[text.lower()], start=start, end=end)
    if _NUMBER.fullmatch(text):
        return ex.Literal(_number(text), start=start, end=end)
    if "[" not in text:
        return ex.dotted_path(text, start)
    found = list(_SEGMENT.finditer(token.string, start, end))
    segments, spans = tuple(m[m.lastindex or 0] for m in found), tuple(m.span() for m in found)
    kind = Indexed if text[-1] == "]" and text[-2].isdigit() else ex.Path
    return kind(segments, spans, start=start, end=end)


def string(token: Token) -> ex.Expression:
    text = re.sub(r"\\([nt\\])", lambda match: _ESCAPES[match[1]], token[0][1:-1])
    return ex.Literal(text, start=token.start(), end=token.end())


def bare(token: Token) -> ex.Expression:
    """Text, unless it is a number or a boolean that prints just as it was written."""
    word = token[0]
    value = _number(word) if _NUMBER.fullmatch(word) else _CONSTANTS.get(word)
    is_text = value is None or as_text(value) != word
    return ex.Literal(word if is_text else value, start=token.start(), end=token.end())


def arithmetic(sign: Token, left: ex.Expression, right: ex.Expression) -> ex.Expression:
    return Operation(left, sign[0], (right,), sign.span(), start=left.start, end=right.end)


def minus(sign: Token, operand: ex.Expression) -> ex.Expression:
    if isinstance(operand, ex.Literal) and ex.json_type(operand.value) == "number":
        return ex.Literal(-operand.value, start=sign.start(), end=operand.end)
    return arithmetic(sign, ex.Literal(0, start=sign.start(), end=sign.end()), operand)


def test(operand: ex.Expression, name: Token, other: ex.Expression | None) -> ex.Expression:
    if (wanted := name[0].lower()) not in TESTS:
        raise unknown_test(wanted, *name.span())
    if TESTS[wanted] != bool(other):
        message = f"The test '{name[0]}' takes {TESTS[wanted]} argument(s)"
        raise ex.SyntaxFault(message, "Correct its arguments.", *name.span())
    end = other.end if other else name.end()
    return Is(operand, wanted, (other,) if other else (), start=operand.start, end=end)


def misspelt(name: str, names: list[str]) -> str | None:
    """Stricter than `nearest`: among so many short names, a loose match is an unrelated one."""
    return next(iter(get_close_matches(name[:100].lower(), names, 1, 0.75)), None)


def unknown_test(name: str, start: int, end: int) -> ex.SyntaxFault:
    message, hint = f"Unknown test '{name}'", f"The tests are {', '.join(TESTS)}."
    if name in unsupported.TESTS:
        return ex.SyntaxFault(f"Jinja's test '{name}' is not supported", hint, start, end)
    guess = "none" if name == "null" else misspelt(name, list(TESTS))
    return ex.SyntaxFault(message, hint, start, end, guess)


def filtered(operand: ex.Expression, name: Token, given: Arguments) -> ex.Expression:
    if name[0] in FILTERS and FILTERS[name[0]].input == "string":
        operand = _with_default_as_text(operand)
    meant, at = _SHORT_NAMES.get(name[0], name[0]), name.span()
    return Filter(
        operand, meant, given.values, at, given.keywords, start=operand.start, end=given.end
    )


def call(callee: ex.Expression, given: Arguments) -> ex.Expression:
    (owner, name, at), (arguments, keywords, end) = _method(callee), given
    span: dict[str, Any] = {"start": callee.start, "end": end}
    count = 0 if keywords else len(arguments)
    if owner is None and name == "range" and 1 <= count <= 3:
        return Operation(arguments[0], name, arguments[1:], at, **span)
    if owner and name in _METHODS:
        return Filter(owner, _METHODS[name], arguments, at, keywords, **span)
    if owner and name in _SEARCH_METHODS and count == 1:
        return ex.Binary(_SEARCH_METHODS[name], owner, arguments[0], **span)
    if owner and name == "get" and count in (1, 2):
        otherwise = arguments[1:] or (ex.Literal(None, **span),)
        return Filter(Index(owner, arguments[0], **span), "default", otherwise, at, **span)
    if isinstance(owner, ex.Path) and (*owner.segments, name) == ("loop", "cycle") and count:
        turn = ex.Path(("loop", "index0"), (owner.spans[0], at), **span)
        place = Operation(turn, "%", (ex.Literal(count, **span),), at, **span)
        return Index(ex.ListOf(arguments, **span), place, **span)
    filter = unsupported.MEANT.get(name, name)
    methods = ", ".join(sorted([*_METHODS, *_SEARCH_METHODS, "get"]))
    hint = f"Templates can call range, loop.cycle and the methods {methods}."
    hint = f"Write 'value | {filter}'." if filter in FILTERS else hint
    hint = unsupported.NAMESPACE if name == "namespace" else hint
    raise ex.SyntaxFault(f"This call of '{name}' is not supported", hint, *at)


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _with_default_as_text(node: ex.Expression) -> ex.Expression:
    """In `name | default: 0 | upper`, the 0 stands in for text."""
    match node:
        case Filter(name="default", arguments=(ex.Literal(int() | float()) as given,)):
            return replace(node, arguments=(replace(given, value=as_text(given.value)),))
    return node


def _method(callee: ex.Expression) -> tuple[ex.Expression | None, str, tuple[int, int]]:
    """What a call is made on, its name, and where that is."""
    match callee:
        case ex.Path(segments, spans):
            owner = ex.Path(segments[:-1], spans[:-1], start=callee.start, end=spans[-1][0] - 1)
            return owner if owner.segments else None, segments[-1], spans[-1]
        case Index(operand, ex.Literal(str(name)) as key):
            return operand, name, (key.start, key.end)
    return None, "this", (callee.start, callee.end)
