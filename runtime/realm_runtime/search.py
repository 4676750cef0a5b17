"""Finds runs and gates by words. Case, accents and punctuation do not count."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, compact
from realm_runtime.codes import Code

_LONGEST_QUERY = 300
_OF_A_TEXT, _OF_A_VALUE = 2_000, 20_000
_SHORT = re.compile(r"[a-z0-9]{1,2}")
_IGNORED = re.compile(r"[\u0300-\u036f'\u2019]")
"""These are accents and apostrophes."""
_START_OF_ID = re.compile(r"[0-9a-f-]{4,36}")


class Term(NamedTuple):
    """A run fits if its words have `text` in them, or its id begins with `id_start`."""

    text: str
    id_start: str | None

    def fits(self, run_id: str, words: str) -> bool:
        return self.text in words or bool(self.id_start and run_id.startswith(self.id_start))


def words_of(*values: Json) -> str:
    """Only the start of a long text or of a large value is searched."""
    texts = []
    for value in values:
        room = _OF_A_VALUE
        for text in _texts(value):
            texts.append(text[:_OF_A_TEXT])
            if (room := room - len(texts[-1]) - 1) < 0:
                break
    return f" {' '.join(_words(' '.join(texts)))} "


def terms_of(query: str) -> list[Term]:
    """A word of one or two letters or digits must stand alone, or "order B" would find all."""
    if len(query) > _LONGEST_QUERY:
        message = f"A search may have {_LONGEST_QUERY} characters."
        raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, "Use fewer words."))
    terms = []
    for typed in query.lower().split():
        if words := _words(typed):
            before, after = (" " if _SHORT.fullmatch(words[end]) else "" for end in (0, -1))
            id_start = typed if _START_OF_ID.fullmatch(typed) else None
            terms.append(Term(before + " ".join(words) + after, id_start))
    # No run has two blanks in a row, so punctuation alone finds none.
    return [Term("  ", None)] if query.strip() and not terms else terms


def _words(text: str) -> list[str]:
    plain = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return re.findall(r"[^\W_]+", plain)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _texts(each)
    else:
        yield value if isinstance(value, str) else compact(value)
