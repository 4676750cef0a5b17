"""Parts of a condition that parse, but not as their author reads them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from realm_compiler.schemas.types import Type
from realm_grammar import expressions as ex
from realm_grammar.syntax.printing import canonical

_UNSEEN = re.compile(
    "[\xa0\xad\u2000-\u200b\u200e\u200f\u2011\u202a-\u202f\u2060\u2066-\u2069\ufeff]"
)
# A pasted quote or dash, a variable, a number as people write one, another language's constant.
_NO_PLAIN_WORD = re.compile(
    r"[\u2010-\u2015\u2018-\u201f\u2212\xab\xb4\xbb`]|^\$\{|^[-+.]?[0-9][0-9,_]*(\.[0-9]+)?$"
    r"|^(nil|undefined|(true|false|null)\W)$"
)
_ESCAPE_IN_PATH = re.compile(r"(?<!\\)\\[nt]\w")
_COUNTS = ("length", "size", "count", "len")


@dataclass(frozen=True)
class Misreading:
    offsets: tuple[int, int]
    message: str
    hint: str
    is_sure: bool = True
    """If not, it only explains an error at the same place."""


def misreadings(
    node: ex.Expression,
    text: str,
    type_of: Callable[[ex.Path], Type],
    is_name: Callable[[str], bool],
) -> Iterator[Misreading]:
    if isinstance(node, ex.Path):
        yield from _counted(node, type_of)
    elif ex.is_comparison(node):
        values = node.right.items if isinstance(node.right, ex.ListOf) else (node.right,)
        for value in values:
            if isinstance(value, ex.Literal) and isinstance(value.value, str):
                is_quoted = text[value.start] in "'\""
                if is_quoted and _ESCAPE_IN_PATH.search(text, value.start, value.end):
                    why = "a backslash before 'n' or 't' makes a line break or a tab"
                    hint = "Double a backslash that is meant. For an escape, write 'a\\n' ~ 'b'."
                    yield Misreading((value.start, value.end), why, hint)
                found = _as_text(value, is_name, is_quoted=is_quoted)
                if found and not _is_listed(value.value, node.left, type_of):
                    yield found
            elif isinstance(value, ex.Literal):
                word = text[value.start : value.end]
                if word.isalpha() and _is_listed(word, node.left, type_of):
                    hint = f"Write '{word}' for the text, or test with 'is {word.lower()}'."
                    why = f"{word} is a constant, and the schema lists it as text too"
                    yield Misreading((value.start, value.end), why, hint)
    for child in node.children:
        yield from misreadings(child, text, type_of, is_name)


def _is_listed(word: str, other: ex.Expression, type_of: Callable[[ex.Path], Type]) -> bool:
    """Whether a schema says that the other side may be this very text."""
    if not isinstance(other, ex.Path):
        return False
    type = type_of(other)
    return word in (type.values or type.element.values or ())


def _counted(path: ex.Path, type_of: Callable[[ex.Path], Type]) -> Iterator[Misreading]:
    last = path.segments[-1]
    if last not in _COUNTS or len(path.segments) < 2:
        return
    holder = replace(path, segments=path.segments[:-1], spans=path.spans[:-1])
    type = type_of(holder)
    if last not in type.names and type.kinds & {"array", "string"}:
        message = f"'.{last}' looks up a key of that name, and counts nothing"
        # The other words are common names of fields.
        hint = f"Write len({canonical(holder)}). If it is a field, declare it in the schema."
        yield Misreading(path.spans[-1], message, hint, last == "length")


def _as_text(
    literal: ex.Literal, is_name: Callable[[str], bool], *, is_quoted: bool
) -> Misreading | None:
    word, at = literal.value, (literal.start, literal.end)
    if unseen := _UNSEEN.search(word):
        why = f"the text holds the character U+{ord(unseen[0]):04X}, which is hard to see"
        return Misreading(at, why, "Type it again. If it is meant, list the text in an enum.")
    if is_quoted:
        return None
    if is_name(re.split(r"[*+%~]|/(?=[0-9])", word)[0]) or re.fullmatch(
        r"[0-9.]+[/%][0-9.]+", word
    ):
        hint = f"Write '{word}' for the text, or ({word}) for the value. Check its spelling."
        return Misreading(at, f"{word} could be text or a value", hint)
    if _NO_PLAIN_WORD.search(word):
        hint = "Write a plain number, true, false, null, or text in straight quotes."
        return Misreading(at, f"{word} is read as text, just as it is written", hint)
    return None
