"""Every filter, with the JSON types it takes and gives. Those written here are Realm's own."""

import hashlib
import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Context, Decimal

from realm_grammar.evaluation.jinja import call, filled
from realm_grammar.evaluation.jinja_filters import JINJA_FILTERS, fields_of
from realm_grammar.evaluation.spec import DATE_FORMS, Absent, FilterSpec, IllTyped
from realm_grammar.evaluation.spreadsheet import as_csv
from realm_grammar.evaluation.text import as_text, check_size, checked_number
from realm_grammar.expressions import MISSING, Expression, Filter, Literal, Path, json_type, lookup
from realm_grammar.locations import host_of
from realm_grammar.values import Json

_MONTHS = "January February March April May June July August September October November December"
_UNITS = {"year": 31536000, "month": 2592000, "day": 86400, "hour": 3600, "minute": 60, "second": 1}


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


def _trim(text: str, chars: str | None = None) -> str:
    return text.strip(chars and "".join(set(chars)))


def _truncate(text: str, length: int, **further: Json) -> Json:
    if further:
        return call("truncate", text, length, **further)
    if len(text) <= length:
        return text
    cut = max(text.rfind(blank, 0, length + 1) for blank in " \t\n")
    return text[: cut if cut > 0 else length].rstrip() + "…"


def _replace(text: str, old: str, new: str, count: int | None = None) -> str:
    count = text.count(old) if count is None else min(count, text.count(old))
    check_size(len(text) + count * (len(new) - len(old)))
    return text.replace(old, new, count)


def _indent(text: str, width: int = 4, **further: Json) -> Json:
    if further:
        check_size(len(text) + width * (len(text.splitlines()) + 1))
        return call("indent", text, width, **further)
    lines = text.split("\n")
    check_size(len(text) + width * sum(map(bool, lines)))
    return "\n".join(line and " " * width + line for line in lines)


def fence(value: Json) -> str:
    """The tag is made of the text's own hash, so the text cannot hold it."""
    text = as_text(value)
    tag = "data-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
    return f"<{tag}>\n{text}\n</{tag}>"


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise IllTyped("needs an ISO 8601 date") from None


def _date(text: str, form: str = "short") -> str:
    at = _moment(text)
    month, rest, time = _MONTHS.split()[at.month - 1], f" {at.day}, {at.year}", f"{at:%H:%M}"
    short = month[:3] + rest
    return (short, month + rest, at.date().isoformat(), time, f"{short}, {time}")[
        DATE_FORMS.index(form)
    ]


def _from_now(text: str, now: datetime) -> str:
    seconds = (_moment(text) - now).total_seconds()
    unit = next((name for name, size in _UNITS.items() if abs(seconds) >= size), "second")
    count = int(abs(seconds) / _UNITS[unit] + 0.5)
    amount = f"{count} {unit}{'' if count == 1 else 's'}"
    return f"in {amount}" if seconds > 0 else f"{amount} ago"


def _join(items: list[Json], d: str = ", ", attribute: str = "") -> str:
    check_size(len(d) * (len(items) - 1))
    return d.join(map(as_text, fields_of(items, attribute, "") if attribute else items))


def _and_join(items: list[Json]) -> str:
    if len(items) < 3:
        return _join(items, " and ")
    return f"{_join(items[:-1])}, and {as_text(items[-1])}"


def _pluck(items: list[Json], key: str) -> list[Json]:
    found = (lookup(item, (key,)) for item in items if json_type(item) == "object")
    return [value for value in found if value is not MISSING]


def _flatten(items: list[Json]) -> list[Json]:
    return [x for item in items for x in (item if json_type(item) == "array" else [item])]


def _host(url: Json) -> str:
    if not (isinstance(url, str) and (host := host_of(url))):
        raise Absent("is not given a URL")
    return host


def _unique(items: list[Json], **further: Json) -> Json:
    if further:
        return call("unique", items, **further)
    return list({(json_type(item), as_text(item)): item for item in items}.values())


def _sum(items: list[Json], attribute: str = "", start: Json = 0) -> Json:
    numbers = [start, *(fields_of(items, attribute) if attribute else items)]
    if any(json_type(each) != "number" for each in numbers):
        raise IllTyped("needs a list of numbers")
    return checked_number(sum(numbers))


def _fixed(number: float | str, places: int) -> Decimal:
    return Decimal(number).quantize(Decimal(10) ** -places, ROUND_HALF_UP, Context(prec=5000))


def _duration(milliseconds: float) -> str:
    if milliseconds < 0:
        raise IllTyped("needs a number that is not negative")
    minutes, seconds = divmod(int(milliseconds // 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60}m {seconds}s"
    return f"{minutes}m {seconds}s" if minutes else f"{seconds}s"


def _yesno(value: bool, yes: str | None = None, no: str | None = None) -> str:
    return (("yes", "no") if yes is None or no is None else (yes, no))[not value]


def _default(value: Json, default_value: Json = "", boolean: bool = False) -> Json:
    return default_value if value is None or (boolean and not value) else value


FORMAT_FILTERS = {"as_markdown": "markdown", "as_diff": "diff"}
"""These change no text. They say how a page is to show it."""

_BY_FIELD = "case_sensitive:flag attribute:field"

OWN_FILTERS = {
    "default": FilterSpec(_default, "any", "any", "default_value boolean:flag"),
    "upper": FilterSpec(str.upper, "string"),
    "lower": FilterSpec(str.lower, "string"),
    "trim": FilterSpec(_trim, "string", "string", "chars:text"),
    "capitalize": FilterSpec(_capitalize, "string"),
    "title": FilterSpec(lambda v: re.sub(r"\S+", lambda m: _capitalize(m[0]), v), "string"),
    "truncate": FilterSpec(
        _truncate, "string", "string", "length:count killwords:flag end:text leeway:count", 1
    ),
    "replace": FilterSpec(_replace, "string", "string", "old:nonempty new:text count:count", 2),
    "split": FilterSpec(str.split, "string", "array", "sep:nonempty maxsplit:count"),
    "code": FilterSpec(lambda v: f"`{v}`", "string"),
    "fence": FilterSpec(fence, "any"),
    **dict.fromkeys(FORMAT_FILTERS, FilterSpec(str, "string")),
    "indent": FilterSpec(_indent, "string", "string", "width:count first:flag blank:flag"),
    "date": FilterSpec(_date, "string", "string", "form:form"),
    "from_now": FilterSpec(_from_now, "string", needs_clock=True),
    "join": FilterSpec(_join, "array", "string", "d:text attribute:field"),
    "and_join": FilterSpec(_and_join, "array"),
    "bullets": FilterSpec(lambda v: "• " + _join(v, "\n• ") if v else "", "array"),
    "csv": FilterSpec(as_csv, "array"),
    "first": FilterSpec(lambda v: filled(v)[0], "array", "item"),
    "last": FilterSpec(lambda v: filled(v)[-1], "array", "item"),
    "count": FilterSpec(len, "array object string", "count"),
    "limit": FilterSpec(lambda v, n: v[:n], "array", "same", "n:count", 1),
    "pluck": FilterSpec(_pluck, "array", "array", "key:text", 1),
    "compact": FilterSpec(lambda v: [x for x in v if x is not None], "array", "array"),
    "flatten": FilterSpec(_flatten, "array", "array"),
    "host": FilterSpec(_host, "string null"),
    "unique": FilterSpec(_unique, "array", "same", _BY_FIELD),
    "sum": FilterSpec(_sum, "array", "number", "attribute:field start"),
    "floor": FilterSpec(math.floor, "number", "number"),
    "ceil": FilterSpec(math.ceil, "number", "number"),
    "abs": FilterSpec(abs, "number", "number"),
    "number_format": FilterSpec(
        lambda v, places=0: f"{_fixed(str(v), places):z,f}", "number", "string", "places:places"
    ),
    "percent": FilterSpec(
        lambda v, places=0: f"{_fixed(v * 100, places):zf}%", "number", "string", "places:places"
    ),
    "duration": FilterSpec(_duration, "number"),
    "yesno": FilterSpec(_yesno, "boolean", "string", "yes:text no:text"),
}
FILTERS = OWN_FILTERS | JINJA_FILTERS

KEEPS_ITEMS = {"limit", "sort", "unique", "compact", "reverse", "list", "[:]"}
KEEPS_ITEMS |= {"select", "reject", "selectattr", "rejectattr"}
"""These give some of a list's own items, unchanged."""


def source_of_items(node: Expression) -> Path | None:
    """The list whose items an expression only picks or orders."""
    while isinstance(node, Filter) and node.name in KEEPS_ITEMS:
        node = node.operand
    return node if isinstance(node, Path) else None


def mapped_filter(node: Filter) -> Filter | None:
    """For `map('name', …)`, the filter that each item goes through."""
    match node.arguments[: len(node.arguments) - len(node.keywords)]:
        case (Literal(str(name)) as named, *_) if node.name == "map" != name:
            span = named.start, named.end
            return replace(node, name=name, arguments=node.arguments[1:], name_span=span)
    return None
