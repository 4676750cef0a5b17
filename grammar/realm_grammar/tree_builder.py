"""The nodes that conditions and template expressions build alike, as lark parses them."""

from typing import Any

from lark import Token, Transformer, v_args

from realm_grammar import expressions as ex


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
