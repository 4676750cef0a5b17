"""Makes an expression's nodes as lark parses it. Each method is a rule of `expression.lark`."""

import re
from dataclasses import replace
from typing import Any

from lark import Token, Transformer, v_args

from realm_grammar import expressions as ex
from realm_grammar.evaluation.filters import FILTERS
from realm_grammar.evaluation.jinja import TESTS
from realm_grammar.evaluation.text import as_text
from realm_grammar.syntax.calls import Arguments, call
from realm_grammar.syntax.unsupported import unknown_test
from realm_grammar.yaml_syntax.scalars import plain_value

_SEGMENT = re.compile(r"""([\w$-]+)|'([^']*)'|"([^"]*)["]""")
_BARE_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]{1,100})?")
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}
_SHORT_NAMES = {"d": "default", "e": "escape"}

_Node = ex.Expression


def _at(part: Token | _Node) -> tuple[int, int]:
    if isinstance(part, Token):
        assert part.start_pos is not None and part.end_pos is not None
        return part.start_pos, part.end_pos
    return part.start, part.end


def _span(first: Token | _Node, last: Token | _Node | None = None) -> dict[str, int]:
    return {"start": _at(first)[0], "end": _at(first if last is None else last)[1]}


def _chain(operator: str, operands: tuple[_Node, ...]) -> _Node:
    """The tree is balanced, so that a long run of `and` or `or` is not a deep one."""
    if len(operands) == 1:
        return operands[0]
    half = (len(operands) + 1) // 2
    left, right = _chain(operator, operands[:half]), _chain(operator, operands[half:])
    return ex.Binary(operator, left, right, **_span(left, right))


@v_args(inline=True)
class Builder(Transformer[Token, _Node]):
    def __init__(self, has_escapes: bool) -> None:
        super().__init__(visit_tokens=False)
        self._has_escapes = has_escapes

    def choice(self, then: _Node, test: _Node, other: _Node | None) -> _Node:
        other = other or ex.Literal("", start=test.end, end=test.end)
        return ex.Choice(test, then, other, **_span(then, other))

    def either(self, *operands: _Node) -> _Node:
        return _chain("or", operands)

    def both(self, *operands: _Node) -> _Node:
        return _chain("and", operands)

    def negation(self, word: Token, operand: _Node) -> _Node:
        return ex.Not(operand, **_span(word, operand))

    def comparison(self, left: _Node, operator: str, right: _Node) -> _Node:
        return ex.Binary(str(operator), left, right, **_span(left, right))

    def not_in(self, left: _Node, _not: Token, _in: Token, right: _Node) -> _Node:
        return self.comparison(left, "not in", right)

    def joined(self, left: _Node, right: _Node) -> _Node:
        return self.comparison(left, "~", right)

    def is_test(self, operand: _Node, no: Token | None, name: Token, other: _Node | None) -> _Node:
        if (test := name.lower()) not in TESTS:
            raise unknown_test(test, list(TESTS), *_at(name))
        if TESTS[test] != bool(other):
            message = f"The test '{name}' takes {TESTS[test]} argument(s)"
            raise ex.SyntaxFault(message, "Correct its arguments.", *_at(name))
        span = _span(operand, other or name)
        node = ex.Is(operand, test, (other,) if other else (), **span)
        return ex.Not(node, **span) if no else node

    def arithmetic(self, left: _Node, sign: Token, right: _Node) -> _Node:
        return ex.Operation(left, str(sign), (right,), _at(sign), (), **_span(left, right))

    def signed(self, sign: Token, operand: _Node) -> _Node:
        if isinstance(operand, ex.Literal) and ex.json_type(operand.value) == "number":
            return ex.Literal(-operand.value, **_span(sign, operand))
        return self.arithmetic(ex.Literal(0, **_span(sign)), sign, operand)

    def piped(self, operand: _Node, name: Token, given: Arguments | None) -> _Node:
        values, keywords, end = given or Arguments((), (), _at(name)[1])
        if name in FILTERS and FILTERS[name].input == "string":
            operand = _as_text(operand)
        meant = _SHORT_NAMES.get(name, str(name))
        return ex.Filter(operand, meant, values, _at(name), keywords, start=operand.start, end=end)

    def field(self, operand: _Node, name: Token) -> _Node:
        start, end = _at(name)
        key = ex.Literal(name[1:], start=start + 1, end=end)
        return ex.Index(operand, key, **_span(operand, name))

    def index(self, operand: _Node, _opening: Token, key: _Node, closing: Token) -> _Node:
        return ex.Index(operand, key, **_span(operand, closing))

    def slice(self, operand: _Node, opening: Token, *rest: Any) -> _Node:
        *bounds, closing = rest
        span, at = _span(operand, closing), (_at(opening)[0], _at(closing)[1])
        given = tuple(each or ex.Literal(None, **span) for each in bounds)
        return ex.Operation(operand, "[:]", given, at, (), **span)

    def call(self, callee: _Node, given: Arguments) -> _Node:
        return call(callee, given)

    def path(self, token: Token) -> _Node:
        text, start = str(token), _at(token)[0]
        if text.lower() in ex.CONSTANTS:
            return ex.Literal(ex.CONSTANTS[text.lower()], **_span(token))
        if "[" not in text:
            return ex.dotted_path(text, start)
        found = list(_SEGMENT.finditer(text))
        segments = tuple(each[each.lastindex or 0] for each in found)
        spans = tuple((start + each.start(), start + each.end()) for each in found)
        kind = ex.Indexed if text[-1] == "]" and text[-2].isdigit() else ex.Path
        return kind(segments, spans, **_span(token))

    def number(self, token: Token) -> _Node:
        try:
            return ex.Literal(plain_value(str(token)), **_span(token))
        except ValueError:
            hint = "Put it in quotes if it is text."
            raise ex.SyntaxFault("the number is too large", hint, *_at(token)) from None

    def string(self, token: Token) -> _Node:
        text = token[1:-1]
        if self._has_escapes:
            text = re.sub(r"\\([nt\\])", lambda escape: _ESCAPES[escape[1]], text)
        return ex.Literal(text, **_span(token))

    def sequence(self, opening: Token, *rest: Any) -> _Node:
        return ex.ListOf(rest[:-1], **_span(opening, rest[-1]))

    def grouped(self, _opening: Token, inner: _Node, _closing: Token) -> _Node:
        return inner

    def mapping(self, opening: Token, *rest: Any) -> _Node:
        return ex.MapOf(rest[:-1:2], rest[1:-1:2], **_span(opening, rest[-1]))

    def argument(self, keyword: Token | None, value: _Node) -> tuple[str, _Node]:
        return keyword[:-1].strip() if keyword else "", value

    def arguments(self, _opening: Token, *rest: Any) -> Arguments:
        *given, closing = rest
        keywords = tuple(keyword for keyword, _ in given if keyword)
        for keyword, value in given[len(given) - len(keywords) :]:
            if not keyword:
                message = "An argument without a name follows one with a name"
                raise ex.SyntaxFault(message, "Put it first, or name it.", *_at(value))
        return Arguments(tuple(value for _, value in given), keywords, _at(closing)[1])

    def words(self, *words: Token) -> Arguments:
        values = (self.string(each) if each.type == "STRING" else _bare(each) for each in words)
        return Arguments(tuple(values), (), _at(words[-1])[1])


def _bare(token: Token) -> _Node:
    """A word is text, unless it is a number or a boolean that prints just as it was written."""
    word = str(token)
    value = plain_value(word) if _BARE_NUMBER.fullmatch(word) else ex.CONSTANTS.get(word)
    return ex.Literal(word if value is None or as_text(value) != word else value, **_span(token))


def _as_text(node: ex.Expression) -> ex.Expression:
    """In `name | default: 0 | upper` and `items | count | code`, the number stands for text."""
    match node:
        case ex.Filter(name="count" | "sum" | "round" | "floor" | "ceil" | "abs"):
            return replace(node, operand=node, name="string", arguments=(), keywords=())
        case ex.Filter(name="default", arguments=(ex.Literal(int() | float()) as given,)):
            return replace(node, arguments=(replace(given, value=as_text(given.value)),))
    return node
