"""Gives the cells of a column their type. A cell that could mean two things is refused."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial

from realm_compiler.program.plan import Step
from realm_grammar.evaluation.text import as_text
from realm_grammar.values import Json, JsonObject

Converter = Callable[[str], Json]
"""It raises ValueError, with words that can follow the cell's text."""

_FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_MOST_DIGITS = 300
_GAPS = r" \xa0\u202f'\u2019"
_NUMBERS = {
    decimal: re.compile(
        rf"[-+]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}{_GAPS}][0-9]{{3}})+)"
        rf"(?:[{decimal}][0-9]+)?(?<=[0-9])(?:[eE][-+]?[0-9]{{1,2}})?"
    )
    for decimal, other in (".,", ",.")
}
_PLAIN = {
    decimal: str.maketrans({decimal: ".", **dict.fromkeys(other + " \xa0\u202f'\u2019")})
    for decimal, other in (".,", ",.")
}
_TIME = r"(?:[ T][0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?(?: [AP]M)?)?"
_YEAR_FIRST = re.compile(rf"([0-9]{{4}})([-/.])([0-9]{{1,2}})\2([0-9]{{1,2}}){_TIME}")
_YEAR_LAST = re.compile(rf"([0-9]{{1,2}})([-/.]) ?([0-9]{{1,2}})\2 ?([0-9]{{4}}){_TIME}")
_WITH_NAMES = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y")


class Stored(str):
    """The text of a workbook's cell that holds a number, so that its decimal mark is known."""


def converter(schema: JsonObject, cells: Sequence[str], step: Step, delimiter: str) -> Converter:
    """One cell of a column can show how the others are meant, so it looks at all `cells`."""
    kinds = schema.get("type", "string")
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if choices := schema.get("enum"):
        known = {as_text(each).casefold(): each for each in choices}
        return partial(_one_of, known | {as_text(each): each for each in choices})
    if "string" in kinds:
        is_date = schema.get("format") == "date"
        return cache(partial(_date, step.date_format, _day_first(cells))) if is_date else str
    if "boolean" in kinds:
        return partial(_one_of, _FLAGS)
    decimal = step.decimal or decimal_mark(cells, delimiter)
    return partial(_number, decimal, "number" not in kinds)


def _one_of(known: JsonObject, cell: str) -> Json:
    for spelling in (cell.strip(), cell.strip().casefold()):
        if spelling in known:
            return known[spelling]
    raise ValueError(f"is not one of {', '.join(dict.fromkeys(map(as_text, known.values())))}")


def decimal_mark(cells: Sequence[str], delimiter: str) -> str | None:
    """None if no cell shows it. A file that separates with commas has no bare decimal commas."""
    for text in (cell.strip() for cell in cells if not isinstance(cell, Stored)):
        fitting = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(text)]
        if len(fitting) == 1:
            return fitting[0]
    return "." if delimiter == "," and not any("," in cell for cell in cells) else None


def _number(decimal: str | None, is_whole: bool, cell: str) -> Json:
    text = cell.strip().replace("\u2212", "-")
    marks = "." if isinstance(cell, Stored) else decimal or ".,"
    plain = {text.translate(_PLAIN[mark]) for mark in marks if _NUMBERS[mark].fullmatch(text)}
    values = set(map(Decimal, plain))
    if is_whole and "e" in text.lower():
        raise ValueError("has lost digits to its exponent. Save the column as text")
    if is_whole:
        values = {value for value in values if value == value.to_integral_value()}
    if len(values) > 1:
        either = " or ".join(f"{value.normalize():f}" for value in sorted(values))
        raise ValueError(f"could be {either}. Give the step decimal: ',' or decimal: '.'")
    if not values:
        mark = f", with '{decimal}' as its decimal mark" if decimal else ""
        raise ValueError("is not a whole number" if is_whole else f"is not a number{mark}")
    value = values.pop()
    if value.adjusted() > _MOST_DIGITS:
        raise ValueError("has too many digits for a number. Make the column text")
    return int(value) if value == value.to_integral_value() else float(value)


def _day_first(cells: Sequence[str]) -> bool | None:
    for found in filter(None, (_YEAR_LAST.fullmatch(cell.strip()) for cell in cells)):
        if int(found[1]) > 12 or int(found[3]) > 12:
            return int(found[1]) > 12
    return None


def _date(format: str | None, is_day_first: bool | None, cell: str) -> str:
    text = cell.strip()
    for each in (format,) if format else _WITH_NAMES if re.search("(?i)[a-z]", text) else ():
        with suppress(ValueError, re.error):
            return datetime.strptime(text, each).date().isoformat()
    parts: tuple[str, ...] = ()
    if found := _YEAR_FIRST.fullmatch(text):
        parts = found.group(1, 3, 4)
    elif not format and (found := _YEAR_LAST.fullmatch(text)):
        # No country writes the month first between dots.
        is_day_first = is_day_first if is_day_first is not None or found[2] != "." else True
        if is_day_first is None and int(found[1]) != int(found[3]):
            example = found[2].join(("%d", "%m", "%Y"))
            raise ValueError(f"could be two dates. Say which, as in date_format: '{example}'")
        parts = found.group(4, 3, 1) if is_day_first else found.group(4, 1, 3)
    with suppress(ValueError, TypeError):
        return date(*map(int, parts)).isoformat()
    raise ValueError(
        f"is not a date as '{format}'" if format else "is not a date. Give the step a 'date_format'"
    )
