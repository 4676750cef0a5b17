"""Whether a name is so near to another that it must be a slip of the hand."""

import re
from collections.abc import Iterable

_SEPARATORS = re.compile(r"[\s_.-]+")
_WORD_BREAK = re.compile(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])")
SHORTEST_WITH_SLIP = 5
"""Among shorter names, such as `to`, `top` and `tag`, one letter makes another word."""


def is_slip(given: str, known: str, takes_any: bool) -> bool:
    """`takes_any` says that a name which the workflow does not mention may still be used."""
    short, long = sorted((letters_of(given), letters_of(known)), key=len)
    if len(long) < SHORTEST_WITH_SLIP or len(long) - len(short) > 1:
        return False
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    is_longer = len(long) > len(short)
    if is_longer and short[at:] == long[at + 1 :]:
        may_be_another = at in (0, len(short))  # As `item` is beside `items`.
    elif not is_longer and short[at + 1 :] == long[at + 1 :]:
        may_be_another = True  # As `sender` is beside `gender`.
    elif not is_longer and short[at:] == long[at : at + 2][::-1] + long[at + 2 :]:
        may_be_another = False
    else:
        return False
    return not (may_be_another and takes_any) and not _are_numbered(given, known)


def _are_numbered(first: str, second: str) -> bool:
    """Whether a digit or a lone letter tells them apart, as in `line2` or `team_b`."""

    def stem(name: str) -> str:
        words = _WORD_BREAK.split(re.sub(r"\d", "", name))
        return "".join(word for word in words if len(word) > 1).casefold()

    return stem(first) == stem(second)


def letters_of(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def slip_for(given: str, known: Iterable[str], takes_any: bool) -> str | None:
    """The known name that it differs from only in case and separators, or by one slip."""
    is_near = (
        n for n in known if letters_of(n) == letters_of(given) or is_slip(given, n, takes_any)
    )
    return next(is_near, None)
