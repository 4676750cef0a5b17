"""Parts of a condition that parse, but not as their author reads them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from realm_compiler.schemas.types import Type
from realm_grammar import condition_habits as habits
from realm_grammar import expressions as ex
from realm_grammar.conditions import canonical

_UNSEEN = re.compile(f"[{habits.INVISIBLE}{habits.ODD_BLANKS}\u2011]")
_PASTED = re.compile(f"^[{habits.QUOTES}]|[{habits.QUOTES}]$|[{habits.DASHES}]")
_INDEXED = re.compile(r"[\w$-]+(\.[\w$-]+)+\[.*")
_SUM = re.compile(r"([\w$-]+(\.[\w$-]+)+|[0-9]+)( [-+*/%] | ?[+*] ?)[\w$].*")
_CLAUSE = re.compile(
    r"^not (true|false|null|None)$|^(true|false|null)[;:,.]$| (And|Or) | if .* else "
)
_NUMBER = re.compile(r"[-+]?[0-9]{1,3}([,_][0-9]{3})+(\.[0-9]+)?|\+[0-9.]+|-?\.[0-9]{3,}|\.[0-9]")
_COUNTS = ("length", "size", "count", "len")


@dataclass(frozen=True)
class Misreading:
    offsets: tuple[int, int]
    message: str
    hint: str
    is_sure: bool = True
    """If not, it only explains an error at the same place."""
    meant: str | None = None
    """What to write there, if nothing else can have been meant."""


def misreadings(
    node: ex.Expression, text: str, type_of: Callable[[ex.Path], Type]
) -> Iterator[Misreading]:
    if isinstance(node, ex.Path):
        yield from _counted(node, type_of)
    elif isinstance(node, ex.Binary) and node.operator not in ("and", "or"):
        values = node.right.items if isinstance(node.right, ex.ListOf) else (node.right,)
        for value in values:
            if isinstance(value, ex.Literal) and isinstance(value.value, str):
                found = _as_text(value, is_quoted=text[value.start] in "'\"")
                if found and not _is_listed(value.value, node.left, type_of):
                    yield found
    for child in node.children:
        yield from misreadings(child, text, type_of)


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


def _as_text(literal: ex.Literal, *, is_quoted: bool) -> Misreading | None:
    word: str = literal.value

    def found(why: str, hint: str, meant: str | None = None) -> Misreading:
        return Misreading((literal.start, literal.end), why, hint, meant=meant)

    if len(word) > habits.LONGEST:
        return None
    if unseen := _UNSEEN.search(word):
        why = f"the text holds the character U+{ord(unseen[0]):04X}, which is hard to see"
        plain = habits.respelt(word)[0] if not is_quoted else _plain(word)
        return found(
            why, f"If it is meant, list the text in an enum. If not, type it again, as {plain}"
        )
    if is_quoted:
        return None
    why, otherwise = f"{word} is read as text", f"If the text is meant, write '{word}'."
    if constant := habits.CONSTANTS.get(word):
        return found(why, f"Write {constant}. {otherwise}", constant)
    if _PASTED.search(word) or _INDEXED.fullmatch(word):
        respelt, advice = habits.respelt(word)
        if advice:
            return found(f"{why}, just as it is written", f"{advice[0]} Write {respelt}")
        return found(f"{why}, just as it is written", f"Use straight quotes. {otherwise}")
    if word.startswith("context.resources."):
        path = word.removeprefix("context.resources.")
        return found(why, f"Write {path}.", path)
    if word.startswith("${"):
        return found(why, f"Nothing is filled in: pass it in 'run.params'. {otherwise}")
    if _NUMBER.fullmatch(word):
        number = re.sub(r"(?<![0-9])\.", "0.", re.sub("[,_+]", "", word))
        return found(why, f"Write {number}. {otherwise}")
    if _SUM.fullmatch(word):
        return found(why, f"Conditions have no arithmetic: do it in an earlier step. {otherwise}")
    if _CLAUSE.search(word):
        return found(why, f"Write one value, then 'and' or 'or' in lower case. {otherwise}")
    return None


def _plain(word: str) -> str:
    word = re.sub(f"[{habits.ODD_BLANKS}]", " ", word).replace("\u2011", "-")
    return canonical(ex.Literal(_UNSEEN.sub("", word), start=0, end=0))
