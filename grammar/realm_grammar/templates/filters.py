"""Every filter, with the JSON types it takes and gives."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Context, Decimal

from realm_grammar.expressions import MISSING, json_type, lookup
from realm_grammar.templates.text import as_text, check_size
from realm_grammar.values import Json

_MONTHS = "January February March April May June July August September October November December"
_UNITS = {"year": 31536000, "month": 2592000, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_FORMS = ("short", "long", "iso", "time", "datetime")


class IllTyped(Exception):
    """A filter cannot work with its input or arguments."""


@dataclass(frozen=True)
class FilterSpec:
    function: Callable[..., Json]
    input: str
    result: str = "string"
    arguments: tuple[str, ...] = ()
    required: int = 0
    needs_clock: bool = False

    def check_count(self, count: int) -> None:
        if count < self.required:
            raise IllTyped(f"needs {self.required} argument(s), and has {count}")
        if count > len(self.arguments):
            raise IllTyped(f"takes at most {len(self.arguments)} argument(s), and has {count}")

    @staticmethod
    def convert(kind: str, value: Json) -> Json:
        if kind == "any":
            return value
        text = as_text(value)
        if kind == "form" and text not in _FORMS:
            raise IllTyped(f"takes one of {', '.join(_FORMS)}")
        if kind == "nonempty" and not text:
            raise IllTyped("needs an argument that is not empty")
        if kind not in ("count", "places"):
            return text
        if not re.fullmatch(r"[0-9]{1,18}", text):
            raise IllTyped("needs a whole number, 0 or more")
        if kind == "places" and int(text) > 100:
            raise IllTyped("takes at most 100 places")
        return int(text)

    def apply(self, value: Json, arguments: list[Json], now: datetime) -> Json:
        if self.input not in ("any", json_type(value)):
            raise IllTyped(f"takes {self.input} input, not {json_type(value)}")
        converted = map(self.convert, self.arguments, arguments)
        return self.function(value, *([now] if self.needs_clock else []), *converted)


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


def _truncate(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    cut = max(text.rfind(blank, 0, length + 1) for blank in " \t\n")
    return text[: cut if cut > 0 else length].rstrip() + "…"


def _replace(text: str, old: str, new: str) -> str:
    check_size(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _indent(text: str, width: int) -> str:
    lines = text.split("\n")
    check_size(len(text) + width * sum(map(bool, lines)))
    return "\n".join(line and " " * width + line for line in lines)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise IllTyped("needs an ISO 8601 date") from None


def _date(text: str, form: str = "short") -> str:
    at = _moment(text)
    month, rest, time = _MONTHS.split()[at.month - 1], f" {at.day}, {at.year}", f"{at:%H:%M}"
    short = month[:3] + rest
    return (short, month + rest, at.date().isoformat(), time, f"{short}, {time}")[
        _FORMS.index(form)
    ]


def _from_now(text: str, now: datetime) -> str:
    seconds = (_moment(text) - now).total_seconds()
    unit = next((name for name, size in _UNITS.items() if abs(seconds) >= size), "second")
    count = int(abs(seconds) / _UNITS[unit] + 0.5)
    amount = f"{count} {unit}{'' if count == 1 else 's'}"
    return f"in {amount}" if seconds > 0 else f"{amount} ago"


def _filled(items: list[Json]) -> list[Json]:
    if not items:
        raise IllTyped("needs a list that is not empty")
    return items


def _join(items: list[Json], separator: str = ", ") -> str:
    check_size(len(separator) * (len(items) - 1))
    return separator.join(map(as_text, items))


def _and_join(items: list[Json]) -> str:
    if len(_filled(items)) < 3:
        return _join(items, " and ")
    return f"{_join(items[:-1])}, and {as_text(items[-1])}"


def _pluck(items: list[Json], key: str) -> list[Json]:
    found = (lookup(item, (key,)) for item in items if json_type(item) == "object")
    return [value for value in found if value is not MISSING]


def _flatten(items: list[Json]) -> list[Json]:
    return [x for item in items for x in (item if json_type(item) == "array" else [item])]


def _unique(items: list[Json]) -> list[Json]:
    return list({(json_type(item), as_text(item)): item for item in items}.values())


def _sum(items: list[Json]) -> str:
    total = 0
    for item in items:
        if json_type(item) != "number":
            raise IllTyped("needs a list of numbers")
        total += item
    return as_text(total)


def _fixed(number: float | str, places: int) -> Decimal:
    return Decimal(number).quantize(Decimal(10) ** -places, ROUND_HALF_UP, Context(prec=5000))


def _round(number: float, places: int = 0) -> str:
    if number % 1 == 0:
        return as_text(number)
    scale = 10**places
    return as_text(math.floor(number * scale + 0.5) / scale)


def _duration(milliseconds: float) -> str:
    if milliseconds < 0:
        raise IllTyped("needs a number that is not negative")
    minutes, seconds = divmod(int(milliseconds // 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60}m {seconds}s"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"


def _yesno(value: bool, *words: str) -> str:
    return (words if len(words) == 2 else ("yes", "no"))[not value]


FILTERS = {
    "default": FilterSpec(lambda v, other="": other if v is None else v, "any", "any", ("any",)),
    "upper": FilterSpec(str.upper, "string"),
    "lower": FilterSpec(str.lower, "string"),
    "trim": FilterSpec(str.strip, "string"),
    "capitalize": FilterSpec(_capitalize, "string"),
    "title": FilterSpec(lambda v: re.sub(r"\S+", lambda m: _capitalize(m[0]), v), "string"),
    "truncate": FilterSpec(_truncate, "string", "string", ("count",), 1),
    "replace": FilterSpec(_replace, "string", "string", ("nonempty", "text"), 2),
    "split": FilterSpec(str.split, "string", "array", ("nonempty",), 1),
    "code": FilterSpec(lambda v: f"`{v}`", "string"),
    "indent": FilterSpec(_indent, "string", "string", ("count",), 1),
    "date": FilterSpec(_date, "string", "string", ("form",)),
    "from_now": FilterSpec(_from_now, "string", needs_clock=True),
    "join": FilterSpec(_join, "array", "string", ("text",)),
    "and_join": FilterSpec(_and_join, "array"),
    "bullets": FilterSpec(lambda v: "• " + _join(_filled(v), "\n• "), "array"),
    "first": FilterSpec(lambda v: _filled(v)[0], "array", "any"),
    "last": FilterSpec(lambda v: _filled(v)[-1], "array", "any"),
    "count": FilterSpec(lambda v: str(len(v)), "array"),
    "limit": FilterSpec(lambda v, n: v[:n], "array", "array", ("count",), 1),
    "pluck": FilterSpec(_pluck, "array", "array", ("text",), 1),
    "compact": FilterSpec(lambda v: [x for x in v if x is not None], "array", "array"),
    "flatten": FilterSpec(_flatten, "array", "array"),
    "sort": FilterSpec(lambda v: sorted(v, key=as_text), "array", "array"),
    "unique": FilterSpec(_unique, "array", "array"),
    "sum": FilterSpec(_sum, "array"),
    "round": FilterSpec(_round, "number", "string", ("places",)),
    "floor": FilterSpec(lambda v: as_text(v // 1), "number"),
    "ceil": FilterSpec(lambda v: as_text(-(-v // 1)), "number"),
    "abs": FilterSpec(lambda v: as_text(abs(v)), "number"),
    "number_format": FilterSpec(
        lambda v, n=0: f"{_fixed(str(v), n):z,f}", "number", "string", ("places",)
    ),
    "percent": FilterSpec(
        lambda v, n=0: f"{_fixed(v * 100, n):zf}%", "number", "string", ("places",)
    ),
    "duration": FilterSpec(_duration, "number"),
    "yesno": FilterSpec(_yesno, "boolean", "string", ("text", "text")),
}
