"""Parses an expression, and words a mistake in one."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, cast

from realm_grammar import expressions as ex
from realm_grammar.spelling import nearest, suggest

_Tree = TypeVar("_Tree")

_TEXTS_KEPT, _LONGEST_KEPT = 4096, 2048
_PLAIN = re.compile(
    r"""\s* (?P<path> [^\W\d][\w$-]* (?:\.[\w$-]+)+ ) \s*
        (?: (?P<operator> [=!<>]=|[<>] ) \s* (?P<value> 0|[1-9][0-9]{0,14}|'[^'\\]*' ) \s* )?""",
    re.VERBOSE,
)
_CULPRIT = re.compile(r"""[\w$.-]{1,40}|'[^']{0,38}'|"[^"]{0,38}"|[<>=!]=|(.)\1{0,39}""", re.S)
_HINTS = {
    **dict.fromkeys(("&", "&&", "AND", "And"), "Write 'and', in lower case."),
    **dict.fromkeys(("||", "OR", "Or"), "Write 'or', in lower case."),
    **dict.fromkeys("'\"", "Close the quotes."),
    **dict.fromkeys("\u2018\u2019\u201c\u201d\u201e\xab\xbb`", "Use straight quotes."),
    **dict.fromkeys(("<", "<=", ">", ">="), "Compare two values at a time, and join with 'and'."),
    "!": "Write 'not', or '!='.",
    "=": "Compare with '==' or '!='.",
    "**": "Jinja and Python read 'a ** b ** c' differently. Add parentheses.",
    "recursive": "Jinja's recursive loops are not supported.",
    "for": "There are no comprehensions. Use 'map' and 'select'.",
}


def parsing_once(parse: Callable[[str], _Tree]) -> Callable[[str], _Tree]:
    """Keeps the trees of recent texts, but not of long ones, which a server could pile up."""
    kept = lru_cache(_TEXTS_KEPT)(parse)
    return lambda text: kept(text) if len(text) <= _LONGEST_KEPT else parse(text)


def parse_expression(text: str, start: int, end: int, hint: str) -> ex.Expression:
    """Parses text[start:end], with offsets into the whole text. Raises SyntaxFault.

    `hint` is for a mistake that has none of its own.
    """
    ex.check_length(start, end)
    return _parsed(text, start, end, hint, has_escapes=True)


def parse_stored(text: str) -> ex.Expression:
    """Parses a plan's condition, which may be of any length and has no escapes in its strings."""
    return _parsed(text, 0, len(text), "The plan is damaged.", has_escapes=False)


def _parsed(text: str, start: int, end: int, hint: str, *, has_escapes: bool) -> ex.Expression:
    return _plain(text, start, end) or _by_grammar(text, start, end, hint, has_escapes)


def _plain(text: str, start: int, end: int) -> ex.Expression | None:
    """Most expressions are a path, alone or beside a constant. Only others need lark loaded."""
    if not (found := _PLAIN.fullmatch(text, start, end)):
        return None
    path = ex.dotted_path(found["path"], found.start("path"))
    if not (written := found["value"]):
        return path
    value = written[1:-1] if written[0] == "'" else int(written)
    right = ex.Literal(value, start=found.start("value"), end=found.end("value"))
    return ex.Binary(found["operator"], path, right, start=path.start, end=right.end)


def _by_grammar(text: str, start: int, end: int, hint: str, has_escapes: bool) -> ex.Expression:
    from lark.exceptions import UnexpectedInput, UnexpectedToken
    from lark.utils import TextSlice

    from realm_grammar.syntax import tables

    try:
        tree = tables.load(has_escapes).parse(TextSlice(text, start, end))
        return ex.check_depth(cast(ex.Expression, tree))
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise ex.SyntaxFault("it is incomplete", hint, start, end) from None
        raise _unexpected(text[:end], error.pos_in_stream or start, hint) from None


def _unexpected(text: str, at: int, hint: str) -> ex.SyntaxFault:
    at -= text[at - 1 : at + 1] == "||"
    found = _CULPRIT.match(text, at)
    assert found
    word = found[0]
    shown = f"'{word}'" if word.isprintable() else f"character U+{ord(word[0]):04X}"
    guess = None if word in ex.SEARCHES else nearest(word, ex.SEARCHES)
    return ex.SyntaxFault(
        f"unexpected {shown}", _HINTS.get(word) or suggest(guess, hint), at, found.end()
    )
