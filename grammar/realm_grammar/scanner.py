"""What the parsers of conditions and of template expressions share.

What a word is depends on where it stands, so a parser asks for each token by its pattern.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NoReturn, TypeVar

from realm_grammar import expressions as ex
from realm_grammar.limits import MAX_DEPTH

Token = re.Match[str]
Tree = TypeVar("Tree")

STRING = re.compile(r"'[^']*'" r'|"[^"]*"')
OR, AND, NOT, IN = map(re.compile, ("or", "and", "not", "in"))
OPEN, CLOSE, COMMA = map(re.compile, (r"\(", r"\)", ","))
OPEN_LIST, CLOSE_LIST = map(re.compile, (r"\[", r"\]"))
_BLANKS = re.compile(r"\s*")
_TEXTS_KEPT, _LONGEST_KEPT = 4096, 2048


def parsing_once(parse: Callable[[str], Tree]) -> Callable[[str], Tree]:
    """Keeps the trees of recent texts, but for long ones, which a server could pile up."""
    kept = lru_cache(_TEXTS_KEPT)(parse)
    return lambda text: kept(text) if len(text) <= _LONGEST_KEPT else parse(text)


class Unexpected(Exception):
    def __init__(self, at: int) -> None:
        self.at = at


class Scanner:
    """Offsets are into the whole text, of which it reads a stretch."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self.text, self.start, self.end, self._depth = text, start, end, 0
        self._move_to(start)

    def whole(self, read: Callable[[], ex.Expression]) -> ex.Expression:
        """Raises Unexpected, or SyntaxFault."""
        try:
            tree = read()
        except RecursionError:
            raise ex.too_deep(self.start, self.end) from None
        if self.at < self.end:
            self.fail()
        return ex.check_depth(tree)

    def peek(self, pattern: re.Pattern[str]) -> Token | None:
        return pattern.match(self.text, self.at, self.end)

    def take(self, pattern: re.Pattern[str]) -> Token | None:
        if token := pattern.match(self.text, self.at, self.end):
            self._move_to(token.end())
        return token

    def need(self, pattern: re.Pattern[str]) -> Token:
        return self.take(pattern) or self.fail()

    def enter(self, bracket: re.Pattern[str]) -> Token | None:
        if token := self.take(bracket):
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise ex.too_deep(*token.span())
        return token

    def leave(self, bracket: re.Pattern[str]) -> Token:
        self._depth -= 1
        return self.need(bracket)

    def fail(self) -> NoReturn:
        raise Unexpected(self.at)

    def _move_to(self, offset: int) -> None:
        blanks = _BLANKS.match(self.text, offset, self.end)
        assert blanks
        self.at = blanks.end()


def binary(operator: str, left: ex.Expression, right: ex.Expression) -> ex.Binary:
    return ex.Binary(operator, left, right, start=left.start, end=right.end)


def negated(words: list[Token], operand: ex.Expression) -> ex.Expression:
    for word in reversed(words):
        operand = ex.Not(operand, start=word.start(), end=operand.end)
    return operand
