"""In a condition, one unquoted word on the right of a comparison is text."""

import re
from collections.abc import Callable, Iterator

from realm_grammar import expressions as ex

_STRING = r"""'[^']*'|"[^"]*\""""
_SEARCH = "|".join(ex.SEARCHES)
_RIGHT_SIDE = re.compile(
    rf"""{_STRING}
    | (?:(?<![\w$.-])(?:in|{_SEARCH})|[=!]=)\s*\[(?P<items>(?:{_STRING}|[^\[\]'"]|\[[^\[\]]*\])*)\]
    | (?:[=!<>]=|[<>]|(?<![\w$.-])(?:{_SEARCH})(?=\s))\s*
      (?P<word>[^\s()'"=<>!&|\[{{][^\s()"=<>&|]*+)
      (?=\s*(?:\)|$)|\s+(?i:and|or|if|else)\b|\s*(?:&&|\|\|))""",
    re.VERBOSE,
)
_ITEM = re.compile(rf"""\s*(?P<word>[^\s'",()][^\s",()|]*)\s*(?:,|$)|(?:{_STRING}|[^,])+,?""")
_NUMERIC = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?([*+].+)?")
_LEADING_PATH = re.compile(r"-?([\w$][\w$-]*(?:\.[\w$-]+)+|[\w$-]+(?=\[))")


def text_words(text: str, names_data: Callable[[ex.Path], bool]) -> dict[int, str]:
    """The words that are text, by their offsets. One that begins with a path to data is not."""

    def is_text(word: str) -> bool:
        if word.lower() in ex.CONSTANTS or _NUMERIC.fullmatch(word) or word == "-":
            return False
        path = _LEADING_PATH.match(word)
        return not (path and names_data(ex.dotted_path(path[1])))

    return {each.start("word"): each["word"] for each in _words(text) if is_text(each["word"])}


def _words(text: str) -> Iterator[re.Match[str]]:
    for found in _RIGHT_SIDE.finditer(text):
        items = _ITEM.finditer(text, *found.span("items")) if found["items"] else ()
        yield from (each for each in (found, *items) if each["word"])


def masked(text: str, words: dict[int, str]) -> str:
    """The text with a plain name in each word's place, which keeps every offset as it is."""
    characters = list(text)
    for start, word in words.items():
        characters[start : start + len(word)] = "_" * len(word)
    return "".join(characters)


def unmasked(node: ex.Expression, words: dict[int, str]) -> ex.Expression:
    if isinstance(node, ex.Path) and node.start in words:
        return ex.Literal(words[node.start], start=node.start, end=node.end)
    return node
