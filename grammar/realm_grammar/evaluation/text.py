"""How values are written into a prompt, and how large the result may be."""

import math
import re
from collections.abc import Mapping

from realm_grammar.javascript import number_text
from realm_grammar.limits import MAX_NUMBER_DIGITS, MAX_VALUE_BYTES, MIB
from realm_grammar.values import Json, compact


class RenderLimit(Exception):
    """Rendering went past a limit, which the message names."""


def check_size(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise RenderLimit(
            f"The rendered text is larger than the limit of {MAX_VALUE_BYTES // MIB} MiB"
        )


def check_digits(digits: float) -> None:
    if digits >= MAX_NUMBER_DIGITS:
        raise RenderLimit(f"A number is longer than the limit of {MAX_NUMBER_DIGITS} digits")


def checked_number(number: Json) -> Json:
    """Raises ArithmeticError for one that JSON does not have."""
    if isinstance(number, int):
        check_digits(math.log10(abs(number) or 1))
    elif isinstance(number, complex) or not math.isfinite(number):
        raise ArithmeticError
    return number


def spells_number(value: Json) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"\s*[-+]?[0-9]+(\.[0-9]+)?\s*", value))


def as_text(value: Json) -> str:
    """Strings as they are, numbers as JavaScript writes them, the rest as indented JSON."""
    if isinstance(value, str):
        return value
    return _json_text(value, "\n")


def _json_text(value: Json, new_line: str) -> str:
    """The `json` module has no way to write floats as JavaScript does."""
    if type(value) is int:
        return str(value)
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, str | int | None):
        return compact(value)
    is_map, inner = isinstance(value, Mapping), new_line + "  "
    lines, size = [], 0
    for item in value:
        line = (
            f"{compact(item)}: {_json_text(value[item], inner)}"
            if is_map
            else _json_text(item, inner)
        )
        size += len(inner) + len(line)
        check_size(size)
        lines.append(line)
    opening, closing = ("{", "}") if is_map else ("[", "]")
    body = f"{inner}{f',{inner}'.join(lines)}{new_line}" if lines else ""
    return f"{opening}{body}{closing}"
