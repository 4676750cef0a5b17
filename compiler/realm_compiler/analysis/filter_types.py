"""The type that each filter and operation gives, and reports of those given the wrong type."""

from contextlib import suppress
from dataclasses import replace

from realm_compiler.analysis.keys import field_of, values_of
from realm_compiler.analysis.typing_rules import COUNT, OF_KIND, ComparisonTyper
from realm_compiler.schemas.types import ANY, Member, Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.evaluation.filters import FILTERS, mapped_filter
from realm_grammar.evaluation.jinja import EQUALITY_TESTS, NUMBER_TESTS
from realm_grammar.evaluation.operations import OPERATIONS, result_kind
from realm_grammar.evaluation.spec import IllTyped
from realm_grammar.expressions import Filter, Operation
from realm_grammar.spelling import nearest

_TEXT, _NUMBER = OF_KIND["string"], OF_KIND["number"]


def _pair(first: Type, second: Type, names: tuple[str, ...] = ()) -> Type:
    parts = zip(("0", "1", *names), (first, second) * 2, strict=False)
    return replace(Type.list_of(ANY), added={name: Member(type, "sure") for name, type in parts})


class FilterTyper(ComparisonTyper):
    def filtered(self, node: Filter, given: Type, arguments: list[Type]) -> Type:
        spec = (OPERATIONS if isinstance(node, Operation) else FILTERS).get(node.name)
        if spec is None:
            return ANY
        if not any(map(spec.takes, given.kinds)):
            wanted = Type.of({"type": spec.input.split()})
            return self._wrong_input(node, f"takes {wanted}, but is given {given}")
        if isinstance(node, Operation):
            return self._operation(node, given, arguments)
        if inner := mapped_filter(node):
            return Type.list_of(self.filtered(inner, given.element, arguments[1:]))
        named: dict[str, ex.Expression] = {}
        with suppress(IllTyped):  # `filter_faults` reports it.
            named = spec.bind(node.arguments, node.keywords)
        named = {name: each for name, each in named.items() if name in spec.parameters}
        item = given.element
        field = self._field(item, named["attribute"], node) if "attribute" in named else item
        if isinstance(test := named.get("test"), ex.Literal):
            self.tested(test.value, field, named.get("other"), test)
        match node.name:
            case "default":
                return ANY if "object" in given.kinds else Type.either([given, *arguments[:1]])
            case "compact":
                return Type.list_of(item.without_null)
            case "split":
                return Type.list_of(_TEXT)
            case "list":
                return Type.list_of(item if "array" in given.kinds else _TEXT)
            case "pluck":
                return self._plucked(node, item)
            case "map":
                return Type.list_of(ANY if "default" in named else field)
            case "batch":
                return Type.list_of(Type.list_of(ANY if "fill_with" in named else item))
            case "groupby":
                return Type.list_of(_pair(field, Type.list_of(item), ex.Group.NAMES))
            case "items" | "dictsort":
                return Type.list_of(_pair(_TEXT, values_of(given)))
            case "values":
                return Type.list_of(values_of(given))
            case "sum" if "number" not in field.kinds:
                return self._wrong_input(node, f"adds numbers, but each item is {field}")
            case "min" | "max" if field.kinds == {"object"}:
                return self._wrong_input(node, "cannot order maps without attribute=...")
        same = Type.list_of(item) if spec.input == "array" else given
        return (OF_KIND | {"same": same, "item": item, "count": COUNT}).get(spec.result, ANY)

    def tested(self, test: str, type: Type, other: ex.Expression | None, at: ex.Expression) -> None:
        if test in NUMBER_TESTS and "number" not in type.kinds:
            message = f"in '{self.label}', the test '{test}' takes a number, but is given {type}"
            self.report(Code.FILTER_WRONG_TYPE, (at.start, at.end), message, "Test a number.")
        elif test in EQUALITY_TESTS and other:
            self._against(type, "==", other)

    def _field(self, item: Type, attribute: ex.Expression, node: Filter) -> Type:
        if not isinstance(attribute, ex.Literal):
            return ANY
        type, written = item, str(attribute.value)
        for path in written.split(",") if node.name == "sort" else [written]:
            type = item
            for name in path.split("."):
                type = field_of(self, type, name, attribute)
        return type

    def _operation(self, node: Operation, left: Type, others: list[Type]) -> Type:
        if node.name in ("range", "[:]"):
            for other in others:
                if other.kinds.isdisjoint(("number", "null")):
                    return self._wrong_input(node, f"takes numbers, but is given {other}")
            return Type.list_of(_NUMBER) if node.name == "range" else left
        [right] = others
        match node.arguments:
            case (Filter(ex.Literal(int() | float()), "round" | "floor" | "ceil" | "int") as last,):
                hint = f"Put the calculation in parentheses, as in '(a / 3) | {last.name}'."
                return self._wrong_input(last, "takes only the number just before it", hint)
        results = (result_kind(node.name, a, b) for a in left.kinds for b in right.kinds)
        kinds = sorted(set(filter(None, results)))
        if not kinds:
            hint = "Join text with '~', fill it in with 'format', or convert it with 'int'."
            return self._wrong_input(node, f"cannot take {left} and {right}", hint)
        if kinds == ["array"]:
            lists = [each.element for each in (left, right) if "array" in each.kinds]
            return Type.list_of(Type.either(lists))
        return Type.of({"type": kinds})

    def _plucked(self, node: Filter, element: Type) -> Type:
        match node.arguments:
            case (ex.Literal(str(key)) as argument,):
                if member := element.member(key):
                    return Type.list_of(member.type)
                message = f"in '{self.label}', the items have no '{key}' to pluck"
                guess, at = nearest(key, element.names), (argument.start, argument.end)
                self.report(Code.UNKNOWN_FIELD, at, message, "Name one of their fields.", guess)
        return Type.list_of(ANY)

    def _wrong_input(self, node: Filter, why: str, hint: str = "") -> Type:
        if not hint and isinstance(node.operand, Filter):
            hint = f"Mind the order: this gets the result of '{node.operand.name}'."
        what = f"'{node.name}'" if isinstance(node, Operation) else f"the filter '{node.name}'"
        message = f"in '{self.label}', {what} {why}"
        self.report(
            Code.FILTER_WRONG_TYPE, node.name_span, message, hint or "Use a filter for that type."
        )
        return ANY
