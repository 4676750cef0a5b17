"""Gives each expression a type, and reports comparisons that cannot work."""

import re

from realm_compiler.analysis.references import References, Scope
from realm_compiler.schemas.types import ANY, Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.spelling import nearest
from realm_grammar.values import Json, compact

OF_KIND = {kind: Type.of({"type": kind}) for kind in ("string", "number", "boolean", "array")}
COUNT = Type.of({"type": "integer", "minimum": 0})
_CONTAINERS = frozenset({"array", "string", "object"})
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


class ComparisonTyper(References):
    def expression(self, node: ex.Expression, scope: Scope, *, lenient: bool = False) -> Type:
        """`lenient`: a missing value is tested for or replaced here."""
        match node:
            case ex.Path():
                return self.type_of(node, scope, may_be_absent=lenient)
            case ex.Literal(value):
                return Type.constant(value)
            case ex.ListOf(items):
                return Type.list_of(Type.either([self.expression(item, scope) for item in items]))
            case ex.Choice(test, then, otherwise):
                self.expression(test, scope, lenient=True)
                paths = list(ex.paths_in(test))
                first = self.expression(then, scope.testing(paths), lenient=lenient)
                second = self.expression(otherwise, scope.falling_back(paths), lenient=lenient)
                return Type.either([first, second])
            case ex.Binary("~"):
                for side in node.children:
                    self.expression(side, scope, lenient=lenient)
                return OF_KIND["string"]
            case ex.Binary("and" | "or", left, right):
                self._test(left, scope)
                self._check_not_both(node)
                narrowed = scope.falling_back if node.operator == "or" else scope.testing
                inner = narrowed(list(ex.paths_in(left)))
                if self.dialect == "condition":
                    self._test(right, inner)
                else:
                    self.expression(right, inner, lenient=lenient)
                return ANY
            case ex.Binary():
                self._comparison(node, scope, lenient or self.dialect != "condition")
            case ex.Not(operand):
                self._test(operand, scope)
        return OF_KIND["boolean"]

    def _test(self, node: ex.Expression, scope: Scope) -> None:
        """A bare path is a test of whether it is there. A comparison in a condition is not."""
        lenient = self.dialect != "condition" or not isinstance(node, ex.Binary)
        self.expression(node, scope, lenient=lenient)

    def _check_not_both(self, node: ex.Binary) -> None:
        match node.operator, node.left, node.right:
            case (
                "or",
                ex.Binary("!=", ex.Path(one), ex.Literal(first)),
                ex.Binary("!=", ex.Path(other), ex.Literal(second)),
            ) if one == other and first != second:
                message = f"a comparison in '{self.label}' always holds: no value is both of these"
                at, hint = (node.start, node.end), "Write 'and' in place of 'or'."
                self.report(Code.COMPARISON_ALWAYS_HOLDS, at, message, hint)

    def _comparison(self, node: ex.Binary, scope: Scope, lenient: bool) -> None:
        lenient = lenient or ex.is_null_test(node)
        left, right = (self.expression(side, scope, lenient=lenient) for side in node.children)
        operator = node.operator
        is_host = isinstance(node.left, ex.Filter) and node.left.name == "host"
        if is_host and operator in ("==", "!=", *ex.MEMBERSHIPS):
            self._hosts(node.right)
        if operator == "subset_of":
            for side, type in zip(node.children, (left, right), strict=True):
                if "array" not in type.kinds:
                    self._never(
                        side, f"'subset_of' takes lists, not {type}", "Name a list, or use 'in'."
                    )
        elif operator in ex.SEARCHES:
            self._search(node, left, right)
        elif isinstance(node.right, ex.ListOf) and operator in ex.MEMBERSHIPS:
            for item in node.right.items:
                self._against(left, "==" if operator == "in" else "!=", item)
            if not node.right.items and operator == "in":
                self._never(node.right, "the list is empty", "List the values to look for.")
        elif operator in ex.MEMBERSHIPS:
            if right.kinds.isdisjoint(_CONTAINERS):
                self._never(node.right, f"it looks inside {right}", "Look in a list.")
            elif right.kinds == {"array"}:
                self._against(right.element, "==" if operator == "in" else "!=", node.left)
        elif isinstance(node.right, ex.Literal):
            self._against(left, operator, node.right)
            if (
                operator == "!="
                and node.right.value is not None
                and not left.may_satisfy("!=", node.right.value)
            ):
                why = f"the value is always {compact(node.right.value)}"
                self._never(node.right, why, "Correct the comparison, or the schema.")
        elif isinstance(node.left, ex.Literal):
            self._against(right, _MIRRORED.get(operator, operator), node.left)
        elif operator != "!=":
            shared = left.kinds & right.kinds
            if not shared or (operator != "==" and "number" not in shared):
                self._never(node, f"it compares {left} with {right}", "Compare like with like.")

    def _hosts(self, node: ex.Expression) -> None:
        for each in node.items if isinstance(node, ex.ListOf) else (node,):
            text = each.value if isinstance(each, ex.Literal) else None
            if isinstance(text, str) and re.search(r"[A-Z/*@]|^\.|\.$|^[^:]*:\d+$", text):
                hint = "Write the bare name in lower case. For subdomains, use ends_with '.name'."
                self._never(each, f"no host is {compact(text)}", hint)

    def _search(self, node: ex.Binary, within: Type, sought: Type) -> None:
        kinds = within.kinds & (_CONTAINERS if node.operator == "contains" else {"string"})
        is_list = isinstance(node.right, ex.ListOf)
        items = node.right.children if is_list else (node.right,)
        if not kinds:
            hint = "Name text, or look in a list with 'contains'."
            self._never(node.left, f"'{node.operator}' looks inside {within}", hint)
        elif not items:
            self._never(node.right, "the list is empty", "List the values to look for.")
        elif kinds == {"array"}:
            for item in items:
                self._against(within.element, "==", item)
        elif "array" not in kinds:
            for item in items:
                type = Type.constant(item.value) if isinstance(item, ex.Literal) else sought
                if type.kinds.isdisjoint(("string", "array")):
                    self._never(item, f"it looks for {type} in text", "Look for text, in quotes.")

    def _against(self, type: Type, operator: str, literal: ex.Expression) -> None:
        if not isinstance(literal, ex.Literal) or literal.value is None:
            return
        value, at = literal.value, (literal.start, literal.end)
        if type.may_satisfy("==" if operator == "!=" else operator, value):
            return
        why, hint, guess = _mismatch(type, operator, value)
        if type.choice_of and operator in ("==", "!="):
            message = f"the gate of step '{type.choice_of}' offers no choice {compact(value)}"
            self.report(Code.WHEN_CHOICE_NOT_OFFERED, at, message, hint, guess)
        elif operator == "!=":
            message = f"a comparison in '{self.label}' always holds: {why}"
            self.report(Code.COMPARISON_ALWAYS_HOLDS, at, message, hint, guess)
        else:
            self._never(literal, why, hint, guess)

    def _never(self, node: ex.Expression, why: str, hint: str, guess: str | None = None) -> None:
        message = f"a comparison in '{self.label}' can never hold: {why}"
        self.report(Code.COMPARISON_NEVER_HOLDS, (node.start, node.end), message, hint, guess)


def _mismatch(type: Type, operator: str, value: Json) -> tuple[str, str, str | None]:
    """Why no value of the type fits, the way out, and a guess at what was meant."""
    shown, kind = compact(value), ex.json_type(value)
    if operator in _MIRRORED and not (kind == "number" and kind in type.kinds):
        other = type if kind == "number" else shown
        return (
            f"'{operator}' compares only numbers, not {other}",
            "Compare two numbers. Text needs '| float'.",
            None,
        )
    if (values := type.values) is not None:
        guess = nearest(str(value), [each for each in values if isinstance(each, str)])
        listed = ", ".join(map(compact, values[:20]))
        return f"the value is one of {listed}, never {shown}", f"Use one of {listed}.", guess
    if kind not in type.kinds:
        hint = (
            "Remove the quotes, or correct the value." if kind == "string" else "Quote the value."
        )
        return f"the value is {type}, and {shown} is {OF_KIND[kind]}", hint, None
    return f"the schema allows no value {operator} {shown}", "Correct the number.", None
