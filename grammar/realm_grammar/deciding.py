"""A condition as a rule reads it: true, false, or not to be decided."""

from collections.abc import Callable

from realm_grammar import expressions as ex
from realm_grammar.locations import is_under
from realm_grammar.templates.evaluation import Evaluation
from realm_grammar.templates.spec import IllTyped
from realm_grammar.templates.text import RenderLimit
from realm_grammar.truth import Undecidable
from realm_grammar.values import Json, JsonObject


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
    try:
        return _Strict(data, None, None).holds(node, {})
    except (Undecidable, RenderLimit):
        return None


class _Strict(Evaluation):
    def holds(self, node: ex.Expression, scope: JsonObject) -> bool:
        if isinstance(node, ex.Is) and node.test in ("true", "false"):
            is_open = not isinstance(self._bare(node.operand), bool)
        else:
            is_test = isinstance(node, ex.Binary | ex.Not | ex.Is)
            is_open = not is_test and self._bare(node) in (ex.MISSING, None, [], {})
        if is_open:
            raise Undecidable("it tests a value that is missing, or of another type")
        return super().holds(node, scope)

    def _bare(self, node: ex.Expression) -> Json:
        try:
            return self.value(node, {}, None)
        except IllTyped:
            return ex.MISSING

    def compared(self, node: ex.Binary, left: Json, right: Json) -> bool:
        is_null_test = ex.is_null_test(node) and ex.json_type(left) == "null"
        if not (is_null_test or _are_comparable(node, left, right)):
            raise Undecidable("it compares values of unlike types")
        return ex.compare(node.operator, left, right)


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
