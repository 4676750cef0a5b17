"""Lowers the few calls that an expression may hold to filters and operators."""

from typing import Any, NamedTuple

from realm_grammar import expressions as ex
from realm_grammar.evaluation.filters import FILTERS
from realm_grammar.syntax import unsupported

_FUNCTIONS = {"len": "length", "host": "host"}
_METHODS = {"keys": "list", "strip": "trim"} | {
    name: name for name in ("items", "values", "upper", "lower", "title", "split", "replace")
}
_SEARCH_METHODS = {"startswith": "starts_with", "endswith": "ends_with"}


class Arguments(NamedTuple):
    values: tuple[ex.Expression, ...]
    keywords: tuple[str, ...]
    """The names of the last ones."""
    end: int


def call(callee: ex.Expression, given: Arguments) -> ex.Expression:
    (owner, name, at), (arguments, keywords, end) = _method(callee), given
    span: dict[str, Any] = {"start": callee.start, "end": end}
    count = 0 if keywords else len(arguments)
    if owner is None and name == "range" and 1 <= count <= 3:
        return ex.Operation(arguments[0], name, arguments[1:], at, **span)
    if owner is None and name in _FUNCTIONS and count == 1:
        return ex.Filter(arguments[0], _FUNCTIONS[name], (), at, **span)
    if owner and name in _METHODS:
        return ex.Filter(owner, _METHODS[name], arguments, at, keywords, **span)
    if owner and name in _SEARCH_METHODS and count == 1:
        return ex.Binary(_SEARCH_METHODS[name], owner, arguments[0], **span)
    if owner and name == "get" and count in (1, 2):
        otherwise = arguments[1:] or (ex.Literal(None, **span),)
        return ex.Filter(ex.Index(owner, arguments[0], **span), "default", otherwise, at, **span)
    if isinstance(owner, ex.Path) and (*owner.segments, name) == ("loop", "cycle") and count:
        turn = ex.Path(("loop", "index0"), (owner.spans[0], at), **span)
        place = ex.Operation(turn, "%", (ex.Literal(count, **span),), at, **span)
        return ex.Index(ex.ListOf(arguments, **span), place, **span)
    filter = unsupported.MEANT.get(name, name)
    methods = ", ".join(sorted([*_METHODS, *_SEARCH_METHODS, "get"]))
    hint = f"An expression can call len, host, range, loop.cycle and the methods {methods}."
    hint = f"Write 'value | {filter}'." if filter in FILTERS else hint
    hint = unsupported.NAMESPACE if name == "namespace" else hint
    raise ex.SyntaxFault(f"This call of '{name}' is not supported", hint, *at)


def _method(callee: ex.Expression) -> tuple[ex.Expression | None, str, tuple[int, int]]:
    """What a call is made on, its name, and where that is."""
    match callee:
        case ex.Path(segments, spans):
            owner = ex.Path(segments[:-1], spans[:-1], start=callee.start, end=spans[-1][0] - 1)
            return owner if owner.segments else None, segments[-1], spans[-1]
        case ex.Index(operand, ex.Literal(str(name)) as key):
            return operand, name, (key.start, key.end)
    return None, "this", (callee.start, callee.end)
