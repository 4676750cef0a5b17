"""Finds the known name that a misspelt one most likely means."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

_LONGEST_NAME = 100
_COMPARISONS = 200_000
_PART = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def nearest(word: str, names: Iterable[str]) -> str | None:
    if len(word) > _LONGEST_NAME:
        return None
    by_folded = {name.casefold(): name for name in names if name != word}
    matches = get_close_matches(word.casefold(), by_folded, n=5, cutoff=0.65)
    return next((by_folded[each] for each in matches if _is_related(word, by_folded[each])), None)


def _is_related(word: str, name: str) -> bool:
    """The word must be a slip, a short form or the same words. Shared letters are not enough."""
    parts = [set(_PART.findall(_HUMP.sub("_", each).casefold())) for each in (word, name)]
    short, long = sorted((word.casefold(), name.casefold()), key=len)
    if long.startswith(short) or parts[0] <= parts[1] or parts[1] <= parts[0]:
        return True
    return _edits(short, long) <= max(1, len(long) // 3)


class Speller:
    """Suggests names within a budget, so that many mistakes among many names stay quick."""

    def __init__(self) -> None:
        self._left = _COMPARISONS

    def nearest(self, word: str, names: Collection[str], besides: str | None = None) -> str | None:
        self._left -= len(names)
        return (
            nearest(word, (name for name in names if name != besides)) if self._left > 0 else None
        )


def suggest(guess: str | None, otherwise: str) -> str:
    """Returns a hint that offers the guess, if there is one."""
    return f"Did you mean '{guess}'?" if guess else otherwise


def within_few_edits(word: str, names: Iterable[str]) -> str | None:
    """Returns the nearest name only if it is so near that the word may be refused as a slip."""
    allowed = min(2, len(word) // 3 + 1)
    guess = nearest(word, names)
    return guess if guess and _edits(word, guess) <= allowed else None


def _edits(first: str, second: str) -> int:
    """Counts the letters to add, drop or change. Two in the wrong order count as one edit."""
    above = row = list(range(len(second) + 1))
    for done, letter in enumerate(first, 1):
        before, above, row = above, row, [done]
        for at, other in enumerate(second):
            row.append(min(row[at] + 1, above[at + 1] + 1, above[at] + (letter != other)))
            if at and done > 1 and (first[done - 2], letter) == (other, second[at - 1]):
                row[-1] = min(row[-1], before[at - 1] + 1)
    return row[-1]
