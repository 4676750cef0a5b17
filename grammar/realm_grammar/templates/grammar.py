"""The grammar of the expression inside a tag."""

import re
from functools import cache
from typing import Any

from lark import Lark, TextSlice, Token, Transformer, UnexpectedInput, v_args

from realm_grammar import expressions as ex
from realm_grammar.limits import MAX_DEPTH

_GRAMMAR = r"""
?start: either | either "if" either ["else" start] -> choice
?either: both | either OR both -> binary
?both: negation | both AND negation -> binary
?negation: comparison | NOT negation -> negate
?comparison: joined | joined (COMPARE | IN) joined -> binary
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
COMPARE: /[=!<>]=|[<>]/
NAME: /\w+/
BARE: /[^\s,|'"()][^\s,|()]*/
STRING: /'[^']*'|"[^"]*"/
PATH: /[\w$-]+(\.[\w$-]+|\[(\d+|'[^']*'|"[^"]*")\])*/
%ignore /\s+/
"""
_SEGMENT = re.compile(r"""([\w$-]+)|'([^']*)'|"([^"]*)["]""")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\"}
_HINT = "Write a path with optional filters; put literal braces in {% raw %}...{% endraw %}."


def _span(first: Any, last: Any) -> dict[str, Any]:
    return {
        "start": first.start_pos if isinstance(first, Token) else first.start,
        "end": last.end_pos if isinstance(last, Token) else last.end,
    }


@v_args(inline=True)
class _Build(Transformer[Token, ex.Expression]):
    def choice(self, then: Any, test: Any, otherwise: Any) -> ex.Expression:
        otherwise = otherwise or ex.Literal("", start=test.end, end=test.end)
        return ex.Choice(test, then, otherwise, **_span(then, otherwise))

    def binary(self, left: Any, op: str, right: Any) -> ex.Expression:
        return ex.Binary(str(op), left, right, **_span(left, right))

    def not_in(self, left: Any, _not: Token, _in: Token, right: Any) -> ex.Expression:
        return ex.Binary("not in", left, right, **_span(left, right))

    def negate(self, word: Token, operand: Any) -> ex.Expression:
        return ex.Not(operand, **_span(word, operand))

    def test(self, operand: Any, negated: Token | None, name: Token) -> ex.Expression:
        if name.lower() not in ("defined", "none"):
            raise ex.SyntaxFault(
                f"Unknown test '{name}'", "Use 'defined' or 'none'.", **_span(name, name)
            )
        node = ex.Is(operand, name.lower(), **_span(operand, name))
        return ex.Not(node, **_span(node, node)) if negated else node

    def filter(self, operand: Any, name: Any, *rest: Any) -> ex.Expression:
        arguments = tuple(item for item in rest if isinstance(item, ex.Expression))
        span = _span(operand, (name, *rest)[-1])
        return ex.Filter(operand, str(name), arguments, (name.start_pos, name.end_pos), **span)

    def string(self, token: Token) -> ex.Expression:
        text = re.sub(r"\\([nt\\])", lambda match: _ESCAPES[match[1]], token[1:-1])
        return ex.Literal(text, **_span(token, token))

    def bare(self, token: Token) -> ex.Expression:
        return ex.Literal(str(token), **_span(token, token))

    def path(self, token: Any) -> ex.Expression:
        span = _span(token, token)
        if token.lower() in _CONSTANTS:
            return ex.Literal(_CONSTANTS[token.lower()], **span)
        if _NUMBER.fullmatch(token):
            return ex.Literal(float(token) if "." in token else int(token), **span)
        found = list(_SEGMENT.finditer(token))
        spans = tuple((token.start_pos + m.start(), token.start_pos + m.end()) for m in found)
        return ex.Path(tuple(m[m.lastindex or 0] for m in found), spans, **span)

    def group(self, inner: ex.Expression, _close: Token) -> ex.Expression:
        return inner

    def items(self, *parts: Any) -> ex.Expression:
        return ex.ListOf(parts[1:-1], **_span(parts[0], parts[-1]))


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Build())


def parse_expression(text: str, start: int, end: int) -> ex.Expression:
    """Parse text[start:end], with offsets into the whole text."""
    try:
        node: Any = _parser().parse(TextSlice(text, start, end))
    except UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            raise ex.SyntaxFault("The expression is incomplete", _HINT, start, end) from None
        at = error.pos_in_stream or start
        found = str(token or text[at])
        raise ex.SyntaxFault(
            f"Unexpected '{found}' in a template", _HINT, at, at + len(found)
        ) from None
    root: ex.Expression = node
    level = [root]
    for _ in range(MAX_DEPTH):
        if not (level := [child for parent in level for child in parent.children]):
            return root
    raise ex.SyntaxFault(
        f"The expression is nested more than {MAX_DEPTH} levels deep", "Simplify it.", start, end
    )
