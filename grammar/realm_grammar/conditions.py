"""Conditions: the text of `when`, `preconditions` and `abort_unless`."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from realm_grammar import expressions as ex
from realm_grammar.condition_parser import operands_of, parse_condition, tree_of
from realm_grammar.locations import host_of
from realm_grammar.values import Json, compact

__all__ = ["canonical", "compiled", "conjuncts", "holds", "parse_condition", "value_of"]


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


def holds(node: ex.Expression, data: Mapping[str, Json], missing: list[str]) -> bool:
    """Each path that was compared while missing, other than with null, is added to `missing`."""
    match node:
        case ex.Not(operand):
            return not holds(operand, data, missing)
        case ex.Binary("and", left, right):
            return holds(left, data, missing) and holds(right, data, missing)
        case ex.Binary("or", left, right):
            return holds(left, data, missing) or holds(right, data, missing)
        case ex.Binary(operator):
            sides = [value_of(side, data) for side in node.children]
            if not ex.is_null_test(node):
                found = zip(node.children, sides, strict=True)
                missing += (canonical(side) for side, value in found if value is ex.MISSING)
            return ex.compare(operator, *sides)
    return ex.truthy(value_of(node, data))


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
    return holds(node, data, [])


def _grouped(node: ex.Expression, needs_parentheses: bool) -> str:
    return f"({canonical(node)})" if needs_parentheses else canonical(node)
