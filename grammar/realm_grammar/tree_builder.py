"""What conditions and template expressions share of parsing with lark."""

from typing import Any

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from realm_grammar import expressions as ex
from realm_grammar.limits import MAX_DEPTH

_NESTING = {"(": 1, "len(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def parse_bounded(parser: Lark, text: str, offset: int = 0) -> ex.Expression:
    """Parse text that starts at `offset`. Raises UnexpectedInput, or SyntaxFault if too deep.

    Offsets are moved here because lark, given a slice, first counts all the lines before it.
    """
    parsing: Any = parser.parse_interactive(text)
    depth = 0
    token: Any = None
    try:
        for token in parsing.iter_parse():
            token.start_pos += offset
            token.end_pos += offset
            depth += _NESTING.get(token.value, 0)
            if depth > MAX_DEPTH:
                raise ex.too_deep(token.start_pos, token.end_pos)
        tree: Any = parsing.feed_eof(token)
    except UnexpectedInput as error:
        if token is None or getattr(error, "token", None) is not token:
            error.pos_in_stream = (error.pos_in_stream or 0) + offset  # type: ignore[assignment]
        raise
    return ex.check_depth(tree)


def span_of(first: Any, last: Any) -> dict[str, Any]:
    return {
        "start": first.start_pos if isinstance(first, Token) else first.start,
        "end": last.end_pos if isinstance(last, Token) else last.end,
    }


@v_args(inline=True)
class TreeBuilder(Transformer[Token, ex.Expression]):
    def binary(self, left: Any, op: str, right: Any) -> ex.Expression:
        return ex.Binary(str(op), left, right, **span_of(left, right))

    def not_in(self, left: Any, _not: Token, _in: Token, right: Any) -> ex.Expression:
        return ex.Binary("not in", left, right, **span_of(left, right))

    def negate(self, word: Token, operand: Any) -> ex.Expression:
        return ex.Not(operand, **span_of(word, operand))

    def items(self, *parts: Any) -> ex.Expression:
        return ex.ListOf(parts[1:-1], **span_of(parts[0], parts[-1]))
