"""The `${secret:NAME}` and `${NAME}` references in a manifest's text."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from realm_grammar.diagnostics import KeyPath, Place
from realm_grammar.values import Json

# The third alternative is a near miss, which would otherwise be sent as if it were the credential.
_TOKEN = re.compile(
    r"\$\$|\$\{secret:(?P<secret>[A-Z0-9_]+)\}|\$\{+\s*(?i:secrets?)\s*(?:[:.}]|\Z)"
    r"|\$\{(?P<variable>[A-Za-z_]\w*)(?::-(?P<fallback>[^}]*))?\}"
)


class Reference(NamedTuple):
    place: Place
    name: str
    """It is empty if the reference is malformed."""
    is_secret: bool
    fallback: str | None


def references(value: Json, path: KeyPath = ()) -> Iterator[Reference]:
    """Find the references in a value, and in its keys too."""
    if isinstance(value, str):
        yield from (_read(token, path) for token in _TOKEN.finditer(value) if token[0] != "$$")
    elif isinstance(value, dict):
        for key, item in value.items():
            place = Place((*path, key), on_key=True)
            yield from (each._replace(place=place) for each in references(key))
            yield from references(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from references(item, (*path, index))


def substitute(value: Json, text_of: Callable[[Reference], str]) -> Json:
    """A copy of a value whose references are sound. What is filled in is never read again."""
    if isinstance(value, str):
        return _TOKEN.sub(lambda it: "$" if it[0] == "$$" else text_of(_read(it, ())), value)
    if isinstance(value, dict):
        return {key: substitute(item, text_of) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, text_of) for item in value]
    return value


def _read(token: re.Match[str], path: KeyPath) -> Reference:
    name = token["secret"] or token["variable"] or ""
    return Reference(
        Place(path, offsets=token.span()), name, not token["variable"], token["fallback"]
    )
