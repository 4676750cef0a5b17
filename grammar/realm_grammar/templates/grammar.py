"""The grammar of the expression inside a tag."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedInput, v_args

from realm_grammar import expressions as ex
from realm_grammar.templates.filters import FILTERS
from realm_grammar.templates.text import as_text
from realm_grammar.tree_builder import TreeBuilder, parse_bounded, span_of

_GRAMMAR = r"""
?start: either | either "if" either ["else" start] -> choice
?either: both | either OR both -> binary
?both: negation | both AND negation -> binary
?negation: comparison | NOT negation -> negate
?comparison: joined | joined (COMPARE | IN | SEARCH) joined -> binary
    | joined NOT IN joined -> not_in | joined "is" [NOT] PATH -> test
?joined: piped | joined TILDE piped -> binary
?piped: atom | piped "|" NAME -> filter | piped "|" NAME ":" word ("," word)* -> filter
    | piped "|" NAME "(" (start ("," start)*)? CLOSE -> filter
?word: STRING -> string | BARE -> bare
?atom: PATH -> path | STRING -> string | "(" start CLOSE -> group
    | LSQB (start ("," start)*)? RSQB -> items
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
PATH: /[\w$-]+(\.[\w$-]+|\[(\d+|'[^']*'|"[^"]*")\])*/
%ignore /\s+/
"""
_SEGMENT = re.compile(r"""([\w$-]+)|'([^']*)'|"([^"]*)["]""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}
_HINT = "Write a path with optional filters; put literal braces in {% raw %}...{% endraw %}."


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _with_default_as_text(node: ex.Expression) -> ex.Expression:
    """In `name | default: 0 | upper`, the 0 stands in for text."""
    match node:
        case ex.Filter(name="default", arguments=(ex.Literal(int() | float()) as given,)):
            return replace(node, arguments=(replace(given, value=as_text(given.value)),))
    return node


@v_args(inline=True)
class _Build(TreeBuilder):
    def choice(self, then: Any, test: Any, otherwise: Any) -> ex.Expression:
        otherwise = otherwise or ex.Literal("", start=test.end, end=test.end)
        return ex.Choice(test, then, otherwise, **span_of(then, otherwise))

    def test(self, operand: Any, negated: Token | None, name: Token) -> ex.Expression:
        if name.lower() not in ("defined", "none"):
            raise ex.SyntaxFault(
                f"Unknown test '{name}'", "Use 'defined' or 'none'.", **span_of(name, name)
            )
        node = ex.Is(operand, name.lower(), **span_of(operand, name))
        return ex.Not(node, **span_of(node, node)) if negated else node

    def filter(self, operand: Any, name: Any, *rest: Any) -> ex.Expression:
        arguments = tuple(item for item in rest if isinstance(item, ex.Expression))
        if name in FILTERS and FILTERS[name].input == "string":
            operand = _with_default_as_text(operand)
        span = span_of(operand, (name, *rest)[-1])
        return ex.Filter(operand, str(name), arguments, (name.start_pos, name.end_pos), **span)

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
        return ex.Path(tuple(m[m.lastindex or 0] for m in found), spans, **span)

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
            f"Unexpected '{found}' in a template", _HINT, at, at + len(found)
        ) from None
