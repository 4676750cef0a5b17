"""The grammar of the expression inside a tag."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedInput, v_args

from realm_grammar import expressions as ex
from realm_grammar.templates import unsupported
from realm_grammar.templates.analysis import unknown_test
from realm_grammar.templates.filters import FILTERS
from realm_grammar.templates.jinja import TESTS
from realm_grammar.templates.nodes import Filter, Index, Indexed, Is, MapOf, Operation
from realm_grammar.templates.text import as_text
from realm_grammar.tree_builder import TreeBuilder, parse_bounded, span_of

_GRAMMAR = r"""
?start: either | either "if" either ["else" start] -> choice
?either: both | either OR both -> binary
?both: negation | both AND negation -> binary
?negation: comparison | NOT negation -> negate
?comparison: sum | sum (COMPARE | IN | SEARCH) sum -> binary
    | sum NOT IN sum -> not_in | sum "is" [NOT] NAME [postfix] -> test
?sum: joined | sum (PLUS | MINUS) joined -> arithmetic
?joined: product | joined TILDE product -> binary
?product: power | product TIMES power -> arithmetic
?power: piped | piped POWER piped -> arithmetic
?piped: signed | piped "|" NAME -> filter | piped "|" NAME ":" word ("," word)* -> filter
    | piped "|" NAME "(" _arguments? CLOSE -> filter
?signed: postfix | MINUS signed -> minus
?postfix: atom | postfix FIELD -> field | postfix LSQB start RSQB -> index
    | postfix LSQB [start] ":" [start] [":" [start]] RSQB -> slice
    | postfix "(" _arguments? CLOSE -> call
_arguments: KEYWORD? start ("," KEYWORD? start)* ","?
?word: STRING -> string | BARE -> bare
?atom: PATH -> path | STRING -> string | "(" start CLOSE -> group
    | "(" start ("," | ("," start)+ ","?) CLOSE -> in_parentheses
    | LSQB (start ("," start)* ","?)? RSQB -> items
    | LBRACE (start ":" start ("," start ":" start)* ","?)? RBRACE -> map
PLUS: "+"
MINUS: "-"
POWER.2: "**"
TIMES: /\/\/|[*\/%]/
LBRACE: "{"
RBRACE: "}"
FIELD: /\.[\w$-]+/
KEYWORD.2: /[a-zA-Z_]\w*\s*=(?!=)/
OR: "or"
AND: "and"
NOT: "not"
IN: "in"
TILDE: "~"
CLOSE: ")"
LSQB: "["
RSQB: "]"
SEARCH: /(contains|starts_with|ends_with)\b/
COMPARE: /[=!<>]=|[<>]/
NAME: /\w+/
BARE: /(?!['"])([^\s,|()]|\([^\s,|()]*\))+/
STRING: /'[^']*'|"[^"]*"/
PATH: /[\w$][\w$-]*(\.[\w$-]+|\[(\d+|'[^']*'|"[^"]*")\])*/
%ignore /\s+/
"""
_SEGMENT = re.compile(r"""([\w$-]+)|'([^']*)'|"([^"]*)["]""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}
_SHORT_NAMES = {"d": "default", "e": "escape"}
_METHODS = {"keys": "list", "strip": "trim"} | {
    name: name for name in ("items", "values", "upper", "lower", "title", "split", "replace")
}
_SEARCH_METHODS = {"startswith": "starts_with", "endswith": "ends_with"}
_HINTS = {
    "**": "Jinja and Python read 'a ** b ** c' differently. Add parentheses.",
    **dict.fromkeys(("<", "<=", ">", ">="), "Comparisons cannot be chained. Join two with 'and'."),
    "recursive": "Jinja's recursive loops are not supported.",
    "for": "There are no comprehensions. Use 'map' and 'select'.",
}
_HINT = "Write a path with optional filters; put literal braces in {% raw %}...{% endraw %}."


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _with_default_as_text(node: ex.Expression) -> ex.Expression:
    """In `name | default: 0 | upper`, the 0 stands in for text."""
    match node:
        case Filter(name="default", arguments=(ex.Literal(int() | float()) as given,)):
            return replace(node, arguments=(replace(given, value=as_text(given.value)),))
    return node


def _arguments(parts: tuple[Any, ...]) -> tuple[tuple[ex.Expression, ...], tuple[str, ...]]:
    """The arguments, and the names of the last ones."""
    keywords: list[str] = []
    arguments, is_named = [], False
    for part in parts:
        if isinstance(part, ex.Expression):
            if keywords and not is_named:
                message = "An argument without a name follows one with a name"
                raise ex.SyntaxFault(message, "Put it first, or name it.", part.start, part.end)
            arguments.append(part)
        if is_named := isinstance(part, Token) and part.type == "KEYWORD":
            keywords.append(part[:-1].strip())
    return tuple(arguments), tuple(keywords)


def _method(callee: ex.Expression) -> tuple[ex.Expression | None, str, tuple[int, int]]:
    """What a call is made on, its name, and where that is."""
    match callee:
        case ex.Path(segments, spans):
            owner = ex.Path(segments[:-1], spans[:-1], start=callee.start, end=spans[-1][0] - 1)
            return owner if owner.segments else None, segments[-1], spans[-1]
        case Index(operand, ex.Literal(str(name)) as key):
            return operand, name, (key.start, key.end)
    return None, "this", (callee.start, callee.end)


@v_args(inline=True)
class _Build(TreeBuilder):
    def choice(self, then: Any, test: Any, otherwise: Any) -> ex.Expression:
        otherwise = otherwise or ex.Literal("", start=test.end, end=test.end)
        return ex.Choice(test, then, otherwise, **span_of(then, otherwise))

    def test(self, operand: Any, negated: Token | None, name: Token, other: Any) -> ex.Expression:
        test, at = name.lower(), span_of(name, name)
        if test not in TESTS:
            raise unknown_test(test, **at)
        if TESTS[test] != bool(other):
            message = f"The test '{name}' takes {TESTS[test]} argument(s)"
            raise ex.SyntaxFault(message, "Correct its arguments.", **at)
        node = Is(operand, test, (other,) if other else (), **span_of(operand, other or name))
        return ex.Not(node, **span_of(node, node)) if negated else node

    def filter(self, operand: Any, name: Any, *rest: Any) -> ex.Expression:
        arguments, keywords = _arguments(rest)
        if name in FILTERS and FILTERS[name].input == "string":
            operand = _with_default_as_text(operand)
        at, span = (name.start_pos, name.end_pos), span_of(operand, (name, *rest)[-1])
        return Filter(operand, _SHORT_NAMES.get(name, str(name)), arguments, at, keywords, **span)

    def call(self, callee: ex.Expression, *rest: Any) -> ex.Expression:
        (owner, name, at), span = _method(callee), span_of(callee, rest[-1])
        arguments, keywords = _arguments(rest)
        count = 0 if keywords else len(arguments)
        if owner is None and name == "range" and 1 <= count <= 3:
            return Operation(arguments[0], name, arguments[1:], at, **span)
        if owner and name in _METHODS:
            return Filter(owner, _METHODS[name], arguments, at, keywords, **span)
        if owner and name in _SEARCH_METHODS and count == 1:
            return ex.Binary(_SEARCH_METHODS[name], owner, arguments[0], **span)
        if owner and name == "get" and count in (1, 2):
            otherwise = arguments[1:] or (ex.Literal(None, **span),)
            return Filter(Index(owner, arguments[0], **span), "default", otherwise, at, **span)
        if isinstance(owner, ex.Path) and (*owner.segments, name) == ("loop", "cycle") and count:
            turn = ex.Path(("loop", "index0"), (owner.spans[0], at), **span)
            place = Operation(turn, "%", (ex.Literal(count, **span),), at, **span)
            return Index(ex.ListOf(arguments, **span), place, **span)
        filter = unsupported.MEANT.get(name, name)
        methods = ", ".join(sorted([*_METHODS, *_SEARCH_METHODS, "get"]))
        hint = f"Templates can call range, loop.cycle and the methods {methods}."
        hint = f"Write 'value | {filter}'." if filter in FILTERS else hint
        hint = unsupported.NAMESPACE if name == "namespace" else hint
        raise ex.SyntaxFault(f"This call of '{name}' is not supported", hint, *at)

    def arithmetic(self, left: Any, sign: Any, right: Any) -> ex.Expression:
        at = sign.start_pos, sign.end_pos
        return Operation(left, str(sign), (right,), at, **span_of(left, right))

    def minus(self, sign: Token, operand: Any) -> ex.Expression:
        if isinstance(operand, ex.Literal) and ex.json_type(operand.value) == "number":
            return ex.Literal(-operand.value, **span_of(sign, operand))
        return self.arithmetic(ex.Literal(0, **span_of(sign, sign)), sign, operand)

    def field(self, operand: Any, name: Any) -> ex.Expression:
        key = ex.Literal(name[1:], start=name.start_pos + 1, end=name.end_pos)
        return Index(operand, key, **span_of(operand, name))

    def index(self, operand: Any, _open: Token, key: Any, close: Token) -> ex.Expression:
        return Index(operand, key, **span_of(operand, close))

    def slice(self, operand: Any, opening: Any, *rest: Any) -> ex.Expression:
        span = span_of(operand, rest[-1])
        bounds = tuple(each or ex.Literal(None, **span) for each in (*rest[:-1], None)[:3])
        return Operation(operand, "[:]", bounds, (opening.start_pos, span["end"]), **span)

    def map(self, *parts: Any) -> ex.Expression:
        return MapOf(parts[1:-1:2], parts[2:-1:2], **span_of(parts[0], parts[-1]))

    def in_parentheses(self, *parts: Any) -> ex.Expression:
        return ex.ListOf(parts[:-1], **span_of(parts[0], parts[-1]))

    def string(self, token: Token) -> ex.Expression:
        text = re.sub(r"\\([nt\\])", lambda match: _ESCAPES[match[1]], token[1:-1])
        return ex.Literal(text, **span_of(token, token))

    def bare(self, token: Token) -> ex.Expression:
        """Text, unless it is a number or a boolean that prints just as it was written."""
        value = _number(token) if _NUMBER.fullmatch(token) else _CONSTANTS.get(token)
        is_text = value is None or as_text(value) != token
        return ex.Literal(str(token) if is_text else value, **span_of(token, token))

    def path(self, token: Any) -> ex.Expression:
        span = span_of(token, token)
        if token.lower() in _CONSTANTS:
            return ex.Literal(_CONSTANTS[token.lower()], **span)
        if _NUMBER.fullmatch(token):
            return ex.Literal(_number(token), **span)
        found = list(_SEGMENT.finditer(token))
        spans = tuple((token.start_pos + m.start(), token.start_pos + m.end()) for m in found)
        kind = Indexed if token[-1] == "]" and token[-2].isdigit() else ex.Path
        return kind(tuple(m[m.lastindex or 0] for m in found), spans, **span)

    def group(self, inner: ex.Expression, _close: Token) -> ex.Expression:
        return inner


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Build())


def parse_expression(text: str, start: int, end: int) -> ex.Expression:
    """Parse text[start:end], with offsets into the whole text."""
    ex.check_length(start, end)
    try:
        return parse_bounded(_parser(), text[start:end], start)
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            raise ex.SyntaxFault("The expression is incomplete", _HINT, start, end) from None
        at = error.pos_in_stream or start
        found = str(token or text[at])[:40]
        raise ex.SyntaxFault(
            f"Unexpected '{found}' in a template", _HINTS.get(found, _HINT), at, at + len(found)
        ) from None
