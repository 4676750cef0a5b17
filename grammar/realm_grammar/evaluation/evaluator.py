"""The value of an expression. It can reach nothing but the data."""

from collections.abc import Callable, Container, Mapping
from datetime import datetime
from typing import TypeAlias

from realm_grammar import expressions as ex
from realm_grammar.evaluation.filters import FILTERS, mapped_filter
from realm_grammar.evaluation.hiding import COUNTS, Hiding
from realm_grammar.evaluation.jinja import COMPARISONS, passes
from realm_grammar.evaluation.operations import ARITHMETIC, OPERATIONS
from realm_grammar.evaluation.spec import Absent, IllTyped
from realm_grammar.evaluation.text import as_text, spells_number
from realm_grammar.evaluation.truth import Undecidable, first_that_is, is_so, is_true
from realm_grammar.evaluation.work import Work
from realm_grammar.expressions import Entries, Filter, Index, Indexed, Is, MapOf
from realm_grammar.values import Json, JsonObject

_SPECS = FILTERS | OPERATIONS
_CALCULATIONS = {
    *ARITHMETIC,
    "count",
    "length",
    "sum",
    "round",
    "floor",
    "ceil",
    "abs",
    "int",
    "float",
}
# These take no longer for a long list.
_GLANCES = ("count", "length", "first", "last", "limit", "[:]", "items")
_TEST_ITEMS = ("select", "reject", "selectattr", "rejectattr", "groupby", "unique")

FlawIn: TypeAlias = Callable[[Json], str | None]
"""Says what a value has lost, if it has."""


def _refuse_numbers_as_text(node: Filter, left: Json, right: Json) -> None:
    """Jinja makes "1212" of "12" * 2, which only the author of a literal can have meant."""
    sides = zip(node.children, (left, right), strict=True)
    spelt = [spells_number(value) and not isinstance(side, ex.Literal) for side, value in sides]
    if any(spelt) if node.name == "*" else all(spelt):
        raise IllTyped(f"'{node.name}' is given a number as text; convert it with 'float'")


class Evaluation:
    """Values are true throughout. `hiding` is None in an expression that cannot be shown."""

    def __init__(self, data: ex.Data, now: datetime | None, flaw_in: FlawIn | None) -> None:
        self.data, self.now, self._flaw_in = data, now, flaw_in
        self.work = Work()
        self.is_negated = False

    def read(self, node: ex.Expression, value: Json) -> Json:
        """Counts reading a value from end to end, unless it was counted as it was made."""
        return value if isinstance(node, Filter | ex.ListOf | MapOf) else self.work.handle(value)

    def whole(self, *values: Json) -> None:
        """Of values that are to be tested or rewritten, and not merely passed on."""
        if self._flaw_in and (flaw := self._flaw_in(list(values))):
            raise Undecidable(f"it rests on {flaw}")

    def holds(self, node: ex.Expression, scope: JsonObject) -> bool:
        """Raises Undecidable, unless a part that can be decided settles the whole."""
        if isinstance(node, ex.Binary) and node.operator in ("and", "or"):
            decisive = node.operator == "or"
            found = first_that_is(decisive, node.children, lambda side: self.holds(side, scope))
            return decisive != (found is None)
        try:
            return is_true(self.tested(node, scope, ARITHMETIC))
        except IllTyped as error:
            raise Undecidable(str(error)) from None

    def holds_not(self, node: ex.Expression, scope: JsonObject) -> bool:
        self.is_negated = not self.is_negated
        try:
            return not self.holds(node, scope)
        finally:
            self.is_negated = not self.is_negated

    def tested(self, node: ex.Expression, scope: JsonObject, strict: Container[str]) -> Json:
        """A value that may be missing, unless one of the `strict` filters is to make it."""
        value = self.optional(node, scope, None)
        if value is ex.MISSING and isinstance(node, Filter) and node.name in strict:
            raise Undecidable("it calculates with a missing value")
        return value

    def optional(self, node: ex.Expression, scope: JsonObject, hiding: Hiding | None) -> Json:
        try:
            return self.value(node, scope, hiding)
        except Absent:
            return ex.MISSING

    def value(self, node: ex.Expression, scope: JsonObject, hiding: Hiding | None) -> Json:
        self.work.operations += 1
        if isinstance(node, ex.Path):
            root = scope if node.segments[0] in scope else self.data
            if (found := ex.lookup(root, node.segments)) is not ex.MISSING:
                return found
            if isinstance(node, Indexed) and len(node.segments[-1]) < 20:
                owner = ex.lookup(root, node.segments[:-1])
                if isinstance(owner, str):
                    return self.item(owner, int(node.segments[-1]), hiding)
            raise Absent(f"{'.'.join(node.segments)} is missing")
        if isinstance(node, ex.Literal):
            return node.value
        if isinstance(node, Entries):
            # As in any loop, only the turns count, and not what the map holds.
            owner = self.value(node.operand, scope, hiding)
            if not isinstance(owner, Mapping):
                raise IllTyped(f"cannot loop over a value of type {ex.json_type(owner)}")
            return [[key, owner[key]] for key in owner]
        if isinstance(node, Filter):
            return self.work.handle(self.filtered(node, scope, hiding))
        if isinstance(node, ex.Binary):
            return self.binary(node, scope, hiding)
        if isinstance(node, ex.ListOf):
            return self.each(node.items, scope, hiding)
        if isinstance(node, MapOf):
            keys = (
                hiding.joined(as_text(k), k) if hiding else as_text(k)
                for k in self.each(node.keys, scope, hiding)
            )
            return dict(zip(keys, self.each(node.values, scope, hiding), strict=True))
        if isinstance(node, Index):
            owner = self.value(node.operand, scope, hiding)
            self.whole(key := self.value(node.key, scope, None))
            return self.item(owner, key, hiding)
        if isinstance(node, ex.Not):
            return self.holds_not(node.operand, scope)
        if isinstance(node, ex.Choice):
            chosen = node.then if self.holds(node.test, scope) else node.otherwise
            return self.value(chosen, scope, hiding)
        assert isinstance(node, Is)
        if operator := COMPARISONS.get(node.test):
            span = {"start": node.start, "end": node.end}
            return self.binary(
                ex.Binary(operator, node.operand, node.arguments[0], **span), scope, None
            )
        found = self.optional(node.operand, scope, None)
        if node.arguments or node.test in ("lower", "upper"):
            self.whole(self.read(node.operand, found))
        return passes(node.test, found, *self.each(node.arguments, scope, None))

    def each(
        self, nodes: tuple[ex.Expression, ...], scope: JsonObject, hiding: Hiding | None
    ) -> list[Json]:
        return [self.read(node, self.value(node, scope, hiding)) for node in nodes]

    def item(self, owner: Json, key: Json, hiding: Hiding | None) -> Json:
        if isinstance(owner, str) and ex.json_type(key) == "number":
            return self.applied("[]", (), hiding, self.work.handle(owner), key)
        if (found := ex.item_at(owner, key)) is ex.MISSING:
            raise Absent("there is nothing at that key or index")
        return found

    def binary(self, node: ex.Binary, scope: JsonObject, hiding: Hiding | None) -> Json:
        work = self.work
        if node.operator == "~":
            left = self.read(node.left, self.value(node.left, scope, hiding))
            right = self.read(node.right, self.value(node.right, scope, hiding))
            text = work.once(as_text, left) + work.once(as_text, right)
            return hiding.joined(text, left, right) if hiding else text
        if node.operator in ("and", "or"):
            return self.either_side(node, scope, hiding)
        left = self.read(node.left, self.tested(node.left, scope, _CALCULATIONS))
        right = self.read(node.right, self.tested(node.right, scope, _CALCULATIONS))
        if not (ex.is_null_test(node) and node.operator in ("==", "!=")):
            self.whole(left, right)
        return self.compared(node, left, right)

    def compared(self, node: ex.Binary, left: Json, right: Json) -> bool:
        return self.work.once(is_so, node.operator, left, right, self.is_negated)

    def either_side(self, node: ex.Binary, scope: JsonObject, hiding: Hiding | None) -> Json:
        """As in Jinja, `and` and `or` give the value of the side that settles them."""
        decisive = node.operator == "or"
        try:
            left = self.optional(node.left, scope, hiding)
            if is_true(left) == decisive:
                return False if left is ex.MISSING else left
        except Undecidable:
            if self.optional(node.right, scope, hiding) is decisive:
                return decisive
            raise
        return self.value(node.right, scope, hiding)

    def filtered(self, node: Filter, scope: JsonObject, hiding: Hiding | None) -> Json:
        if node.name == "default":
            named = FILTERS["default"].bind(node.arguments, node.keywords)
            value = self.optional(node.operand, scope, hiding)
            if_false = "boolean" in named and self.holds(named["boolean"], scope)
            if value is not None and value is not ex.MISSING and (value or not if_false):
                return value
            other = named.get("default_value")
            return self.value(other, scope, hiding) if other else ""
        value = self.value(node.operand, scope, None if node.name in COUNTS else hiding)
        if node.name not in _GLANCES or isinstance(value, str):
            self.read(node.operand, value)
        inner = mapped_filter(node)
        arguments = self.each((inner or node).arguments, scope, hiding)
        if not isinstance(node, ex.Operation):
            self.whole(*arguments)
        elif node.name in ("*", "+"):
            _refuse_numbers_as_text(node, value, arguments[0])
        if inner and ex.json_type(value) == "array":
            results = (
                self.applied(inner.name, node.keywords, hiding, x, *arguments) for x in value
            )
            return [self.work.handle(each) for each in results]
        if inner:
            raise IllTyped(f"'map' takes array input, not {ex.json_type(value)}")
        return self.applied(node.name, node.keywords, hiding, value, *arguments)

    def applied(
        self, name: str, keywords: tuple[str, ...], hiding: Hiding | None, *inputs: Json
    ) -> Json:
        if isinstance(inputs[0], str) or name in _TEST_ITEMS:
            self.whole(inputs[0])
        result = self.work.once(self.result_of, name, " ".join(keywords), hiding, *inputs)
        if isinstance(result, IllTyped):
            raise type(result)(*result.args)
        return result

    def result_of(
        self, name: str, keywords: str, hiding: Hiding | None, value: Json, *arguments: Json
    ) -> Json:
        """A fault is returned, so that it too is found once."""
        spec = _SPECS[name]

        def apply(value: Json, named: JsonObject) -> Json:
            value, named = spec.converted(value, named)
            try:
                return spec.function(value, *([self.now] if spec.needs_clock else []), **named)
            except (ArithmeticError, ValueError):
                raise IllTyped("meets a number that is too large, or not real") from None

        named = spec.bind(arguments, keywords.split())
        if isinstance(value, list) and ("attribute" in named or "test" in named):
            # These are read again for each item.
            self.work.handle(arguments, len(value))
        try:
            result = apply(value, named)
        except IllTyped as error:
            return type(error)(f"'{name}' {error}")
        return hiding.filtered(result, name, value, named, apply) if hiding else result
