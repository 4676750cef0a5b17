"""A condition as a rule reads it: true, false, or not to be decided."""

from collections.abc import Callable, Iterator

from realm_grammar import expressions as ex
from realm_grammar.conditions import value_of
from realm_grammar.locations import is_under
from realm_grammar.truth import Undecidable, is_true
from realm_grammar.values import Json


def combined(node: ex.Expression, test: Callable[[ex.Expression], bool | None]) -> bool | None:
    """`not`, `and` and `or` over tests that may have no answer, or raise Undecidable."""
    match node:
        case ex.Not(operand):
            return None if (found := combined(operand, test)) is None else not found
        case ex.Binary("and" | "or" as operator):
            sides, decisive = [combined(side, test) for side in node.children], operator == "or"
            return decisive if decisive in sides else None if None in sides else not decisive
    try:
        return test(node)
    except Undecidable:
        return None


def decided(node: ex.Expression, data: ex.Data) -> bool | None:
    """Stricter than `holds`: no test of a missing value has an answer, but one for null."""

    def test(node: ex.Expression) -> bool | None:
        if not ex.is_comparison(node):
            value = _value(node, data)
            return None if value is ex.MISSING or value in (None, [], {}) else is_true(value)
        left, right = (_value(side, data) for side in node.children)
        is_null_test = ex.is_null_test(node) and ex.json_type(left) == "null"
        if is_null_test or _are_comparable(node, left, right):
            return ex.compare(node.operator, left, right)
        return None

    return combined(node, test)


def _value(node: ex.Expression, data: ex.Data) -> Json:
    """What is made of a missing value, such as its length, is missing too."""
    is_missing = any(value_of(path, data) is ex.MISSING for path in _needed(node))
    return ex.MISSING if is_missing else value_of(node, data)


def _needed(node: ex.Expression) -> Iterator[ex.Path]:
    """Its paths, but for one whose absence the author has allowed for."""
    match node:
        case ex.Path():
            yield node
        case ex.Filter(ex.Path(), "default") | ex.Is(ex.Path(), "defined" | "undefined"):
            yield from (path for each in node.children[1:] for path in _needed(each))
        case _:
            yield from (path for each in node.children for path in _needed(each))


def _are_comparable(node: ex.Binary, left: Json, right: Json) -> bool:
    if left is ex.MISSING or right is ex.MISSING:
        return False
    kinds, each = (
        (ex.json_type(left), ex.json_type(right)),
        right if isinstance(right, list) else [right],
    )
    match node.operator:
        case "==" | "!=":
            return kinds[0] == kinds[1] or ex.is_null_test(node)
        case "in" | "not in" if kinds[1] == "array":
            return _are_alike([left], right)
        case "in" | "not in":
            return kinds in (("string", "string"), ("string", "object"))
        case "subset_of":
            return kinds == ("array", "array") and _are_alike(left, right)
        case "contains" if kinds[0] == "array":
            return _are_alike(left, each)
        case "under":
            are_texts = all(isinstance(text, str) for text in (left, *each))
            found = {is_under(left, folder) for folder in each} if are_texts else {None}
            return True in found or None not in found
        case "contains" | "starts_with" | "ends_with":
            is_map = kinds[0] == "object" and node.operator == "contains"
            return (is_map or kinds[0] == "string") and all(isinstance(x, str) for x in each)
    return kinds == ("number", "number")


def _are_alike(values: list[Json], others: list[Json]) -> bool:
    kinds = set(map(ex.json_type, others))
    return ex.MISSING not in others and (not kinds or kinds.issuperset(map(ex.json_type, values)))
