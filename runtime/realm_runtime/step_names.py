"""How scripts and fixtures name work: exactly, or all elements or all rounds at once."""

import re
from collections.abc import Mapping
from typing import TypeVar

Entry = TypeVar("Entry")

_ELEMENT = re.compile(r"\[\d+\]$")
_ROUND = re.compile(r"\.\d+(?=\.)")


def names_for(work: str) -> list[str]:
    """The most exact first: `polish.2.check[3]`, and at last `polish.check`."""
    step = _ELEMENT.sub("", work)
    return [work, step, _ROUND.sub("", work), _ROUND.sub("", step)]


def entry_for(entries: Mapping[str, Entry], work: str) -> Entry | None:
    return next((entries[name] for name in names_for(work) if name in entries), None)
