"""JSON as JavaScript writes it, for the hashes that must equal the TypeScript Realm's."""

import re
from decimal import Decimal

from realm_grammar.values import Json, compact

_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_LARGEST_ARRAY_INDEX = 2**32 - 2


def number_text(number: float) -> str:
    shortest = Decimal(repr(number or 0)).normalize()
    return format(shortest, "f" if not number or 1e-6 <= abs(number) < 1e21 else "e")


def stringify(value: Json) -> str:
    """`1.0` is `1`, and keys that are array indexes come first, ascending."""
    if isinstance(value, dict):
        keys = sorted(value, key=_key_order)
        return "{" + ",".join(f"{compact(key)}:{stringify(value[key])}" for key in keys) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(stringify, value)) + "]"
    return number_text(value) if isinstance(value, float) else compact(value)


def _key_order(key: str) -> int:
    after_indexes = _LARGEST_ARRAY_INDEX + 1
    return min(int(key), after_indexes) if _ARRAY_INDEX.fullmatch(key) else after_indexes
