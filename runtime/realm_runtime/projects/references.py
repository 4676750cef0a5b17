"""The `${secret:NAME}` references in a manifest's text."""

import re
from collections.abc import Iterator, Mapping

from realm_grammar.diagnostics import KeyPath, Place
from realm_grammar.values import Json

# The last alternative is a near miss, which would otherwise be sent as if it were the credential.
_TOKEN = re.compile(r"\$\$|\$\{secret:(?P<name>[A-Z0-9_]+)\}|\$\{+\s*(?i:secrets?)\s*(?:[:.}]|\Z)")


def references(value: Json, path: KeyPath = ()) -> Iterator[tuple[Place, str | None]]:
    """The place and name of each reference, in keys too. A malformed one has no name."""
    if isinstance(value, str):
        for token in _TOKEN.finditer(value):
            if token[0] != "$$":
                yield Place(path, offsets=token.span()), token["name"]
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from ((Place((*path, key), on_key=True), name) for _, name in references(key))
            yield from references(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from references(item, (*path, index))


def substitute(value: Json, secrets: Mapping[str, str]) -> Json:
    """A copy of a value whose references are sound. A secret's own text is never read again."""
    if isinstance(value, str):
        return _TOKEN.sub(lambda token: secrets[token["name"]] if token["name"] else "$", value)
    if isinstance(value, dict):
        return {key: substitute(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, secrets) for item in value]
    return value
