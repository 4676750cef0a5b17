"""A condition as a rule reads it: true, false, or not to be decided."""

from collections.abc import Callable

from realm_grammar import expressions as ex
from realm_grammar.evaluation.evaluator import Evaluation
from realm_grammar.evaluation.filters import FILTERS
from realm_grammar.evaluation.hiding import Hiding
from realm_grammar.evaluation.jinja import COMPARISONS
from realm_grammar.evaluation.jinja_filters import fields_of
from realm_grammar.evaluation.spec import IllTyped
from realm_grammar.evaluation.text import RenderLimit
from realm_grammar.evaluation.truth import Undecidable
from realm_grammar.locations import is_under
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
        is_null_test = ex.is_null_test(node) and (
            node.operator in ("==", "!=") or ex.json_type(left) == "null"
        )
        if not is_null_test:
            _require_comparable(node.operator, left, right)
        return ex.compare(node.operator, left, right)

    def applied(
        self, name: str, keywords: tuple[str, ...], hiding: Hiding | None, *inputs: Json
    ) -> Json:
        """`select` and its kin compare each item as strictly as an operator would."""
        result = super().applied(name, keywords, hiding, *inputs)
        named = FILTERS[name].bind(inputs[1:], keywords) if name in FILTERS else {}
        if (operator := COMPARISONS.get(named.get("test", ""))) and named["other"] is not None:
            field = named.get("attribute")
            for item in fields_of(inputs[0], field) if field else inputs[0]:
                _require_comparable(operator, item, named["other"])
        return result


def _require_comparable(operator: str, left: Json, right: Json) -> None:
    if not _are_comparable(operator, left, right):
        raise Undecidable("it compares values of unlike types")


def _are_comparable(operator: str, left: Json, right: Json) -> bool:
    if left is ex.MISSING or right is ex.MISSING:
        return False
    kinds, each = (
        (ex.json_type(left), ex.json_type(right)),
        right if isinstance(right, list) else [right],
    )
    match operator:
        case "==" | "!=":
            return kinds[0] == kinds[1]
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
            is_map = kinds[0] == "object" and operator == "contains"
            return (is_map or kinds[0] == "string") and all(isinstance(x, str) for x in each)
    return kinds == ("number", "number")


def _are_alike(values: list[Json], others: list[Json]) -> bool:
    kinds = set(map(ex.json_type, others))
    return ex.MISSING not in others and (not kinds or kinds.issuperset(map(ex.json_type, values)))
