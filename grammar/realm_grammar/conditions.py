"""Conditions: the text of `when`, `preconditions` and `abort_unless`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import TypeVar

from realm_grammar import expressions as ex
from realm_grammar.condition_parser import operands_of, parse_condition, tree_of
from realm_grammar.locations import host_of
from realm_grammar.truth import Undecidable, in_words, is_so, is_true
from realm_grammar.values import Json, compact

__all__ = [
    "canonical",
    "compiled",
    "conjuncts",
    "first_that_is",
    "holds",
    "parse_condition",
    "value_of",
]

_Part = TypeVar("_Part")


@lru_cache(maxsize=4096)
def compiled(canonical_text: str) -> ex.Expression:
    """The tree of a plan's condition, in which all text is quoted."""
    return tree_of(canonical_text, lambda _: True)


def canonical(node: ex.Expression) -> str:
    """One spelling for each meaning."""
    match node:
        case ex.Path(segments):
            return ".".join(segments)
        case ex.Literal(str(text)):
            return f'"{text}"' if "'" in text else f"'{text}'"
        case ex.Literal(value):
            return compact(value)
        case ex.ListOf(items):
            return f"[{', '.join(map(canonical, items))}]"
        case ex.Length(operand):
            return f"len({canonical(operand)})"
        case ex.Host(operand):
            return f"host({canonical(operand)})"
        case ex.Not(operand):
            return f"not {_grouped(operand, isinstance(operand, ex.Binary))}"
    assert isinstance(node, ex.Binary)
    sides = (
        _grouped(side, node.operator == "and" and getattr(side, "operator", "") == "or")
        for side in node.children
    )
    return f" {node.operator} ".join(sides)


def conjuncts(node: ex.Expression) -> Iterator[ex.Expression]:
    """The parts that must all hold."""
    return operands_of(node, "and")


def holds(node: ex.Expression, data: Mapping[str, Json], is_negated: bool = False) -> bool:
    """Raises Undecidable, unless a part that can be decided settles the whole."""
    match node:
        case ex.Not(operand):
            return not holds(operand, data, not is_negated)
        case ex.Binary("and" | "or" as operator):
            decisive = operator == "or"
            test = partial(holds, data=data, is_negated=is_negated)
            return decisive != (first_that_is(decisive, node.children, test) is None)
        case ex.Binary(operator, left, right):
            return is_so(operator, _compared(left, data), _compared(right, data), is_negated)
    return is_true(value_of(node, data))


def first_that_is(
    outcome: bool, parts: Iterable[_Part], test: Callable[[_Part], bool]
) -> _Part | None:
    """If there is none, but one might be, raises its Undecidable."""
    doubt = None
    for part in parts:
        try:
            if test(part) == outcome:
                return part
        except Undecidable as error:
            doubt = doubt or error
    if doubt:
        raise doubt
    return None


def _compared(node: ex.Expression, data: Mapping[str, Json]) -> Json:
    value = value_of(node, data)
    if value is ex.MISSING and isinstance(node, ex.Length):
        raise Undecidable(f"it counts {in_words(value_of(node.operand, data))}")
    return value


def value_of(node: ex.Expression, data: Mapping[str, Json]) -> Json:
    match node:
        case ex.Path(segments):
            return ex.lookup(data, segments)
        case ex.Literal(value):
            return value
        case ex.ListOf(items):
            return [value_of(item, data) for item in items]
        case ex.Length(operand):
            counted = value_of(operand, data)
            return len(counted) if isinstance(counted, str | list | Mapping) else ex.MISSING
        case ex.Host(operand):
            url = value_of(operand, data)
            return (isinstance(url, str) and host_of(url)) or ex.MISSING
    return holds(node, data)


def _grouped(node: ex.Expression, needs_parentheses: bool) -> str:
    return f"({canonical(node)})" if needs_parentheses else canonical(node)
