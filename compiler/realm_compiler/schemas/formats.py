"""The formats, and the keywords for text, that generators write beyond the standard's."""

import json
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from typing import Any

from realm_grammar.values import Json, JsonObject

STANDARD = frozenset(
    """date date-time time duration email idn-email hostname idn-hostname ipv4 ipv6 uri iri
    uri-reference iri-reference uri-template uuid json-pointer relative-json-pointer
    regex""".split()  # noqa: SIM905
)
NOTES = frozenset(
    """binary password path file-path directory-path new-path float double time-delta unix-time
    color color-hex html markdown commonmark textarea multiline text string char""".split()  # noqa: SIM905
)
"""Formats that say how a value is stored or shown, and that any value of the type fits."""
INTEGER_RANGES = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
    "uint": (0, 2**64 - 1),
}
BOUNDS = {
    **dict.fromkeys(("ge", "formatMinimum"), (">=", operator.ge)),
    **dict.fromkeys(("gt", "formatExclusiveMinimum"), (">", operator.gt)),
    **dict.fromkeys(("le", "formatMaximum"), ("<=", operator.le)),
    **dict.fromkeys(("lt", "formatExclusiveMaximum"), ("<", operator.lt)),
}
_ORDERED = {"date": date, "date-time": datetime, "time": time, "duration": timedelta}
_BASE64 = r"(?:[{0}]{{4}})*(?:[{0}]{{2}}(?:==){1}|[{0}]{{3}}={1})?"


def standard_format(name: str, text: str) -> bool:
    return bool(_standard_validator(name).is_valid(text))


@cache
def _standard_validator(name: str) -> Any:
    import jsonschema_rs

    return jsonschema_rs.validator_for({"format": name}, validate_formats=True)


def _matches(pattern: str) -> Callable[[str], bool]:
    return lambda text: re.fullmatch(pattern, text, re.ASCII) is not None


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def check(text: str) -> bool:
        try:
            parse(text)
        except (ValueError, RecursionError):
            return False
        return True

    return check


def _address(kind: str) -> Callable[[str], bool]:
    def parse(text: str) -> object:
        import ipaddress

        return getattr(ipaddress, kind)(text)

    return _parses(parse)


def _is_uuid(version: int, text: str) -> bool:
    return standard_format("uuid", text) and text[14] == str(version) and text[19] in "89abAB"


def _is_named_email(text: str) -> bool:
    address = text.rpartition("<")[2][:-1] if text.endswith(">") else text
    return standard_format("idn-email", address)


def _is_token(text: str) -> bool:
    from base64 import urlsafe_b64decode

    def header(part: str) -> object:
        return json.loads(urlsafe_b64decode(part + "=="))

    return _matches(r"[\w-]+\.[\w-]+\.[\w-]*")(text) and _parses(header)(text.partition(".")[0])


def _is_integer(low: int, high: int, text: str) -> bool:
    return _matches(r"-?\d{1,20}")(text) and low <= int(text) <= high


CHECKED: dict[str, Callable[[str], bool]] = {
    # APIs send a large integer as text, since JavaScript would round it.
    **{name: partial(_is_integer, *ends) for name, ends in INTEGER_RANGES.items()},
    **{f"uuid{version}": partial(_is_uuid, version) for version in range(1, 9)},
    **dict.fromkeys(("byte", "base64"), _matches(_BASE64.format("A-Za-z0-9+/", ""))),
    **dict.fromkeys(("json", "json-string"), _parses(json.loads)),
    **dict.fromkeys(("decimal", "number"), _matches(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")),
    **dict.fromkeys(("ipv4interface", "cidrv4"), _address("IPv4Interface")),
    **dict.fromkeys(("ipv6interface", "cidrv6"), _address("IPv6Interface")),
    **dict.fromkeys(("ipvanyinterface", "cidr"), _address("ip_interface")),
    **dict.fromkeys(("ipvanyaddress", "ip"), _address("ip_address")),
    "ipv4network": _address("IPv4Network"),
    "ipv6network": _address("IPv6Network"),
    "ipvanynetwork": _address("ip_network"),
    "base64url": _matches(_BASE64.format(r"\w-", "?")),
    "fraction": _matches(r"[-+]?(\d+/0*[1-9]\d*|(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?)"),
    "guid": partial(standard_format, "uuid"),
    "url": partial(standard_format, "iri"),
    "uriref": partial(standard_format, "uri-reference"),
    "multi-host-uri": _matches(r"[A-Za-z][\w+.-]*://\S*"),
    "name-email": _is_named_email,
    "jwt": _is_token,
    "zoneinfo": _matches(r"[A-Za-z][\w+-]*(/[\w+-]+)*"),
}
KNOWN = STANDARD.union(NOTES, CHECKED)


def bound_keyword(name: str) -> type:
    """The validator's keyword for a bound on text: a date, a time, a duration or a decimal."""
    sign, holds = BOUNDS[name]

    class Bound:
        def __init__(self, node: JsonObject, limit: Json, _path: object) -> None:
            self._limit = limit
            self._kind = ordered_as(node, limit)

        def validate(self, value: Json) -> None:
            if isinstance(value, str):
                with suppress(ValueError, ArithmeticError):
                    if holds(in_order(self._kind, value), in_order(self._kind, self._limit)):
                        return
                raise ValueError(f"must be {sign} {self._limit}")

    return Bound


def ordered_as(node: JsonObject, limit: Json) -> type:
    from decimal import Decimal

    branches = node.get("anyOf")
    parts = [node, *branches] if isinstance(branches, list) else [node]
    names = [str(part.get("format")) for part in parts if isinstance(part, dict)]
    if kind := next((_ORDERED[name] for name in names if name in _ORDERED), None):
        return kind
    is_number = any(isinstance(part, dict) and part.get("type") == "number" for part in parts)
    return str if isinstance(limit, str) and not is_number else Decimal


def in_order(kind: type, value: Json) -> Any:
    """Raises ValueError for a value that is not of this kind. No offset means UTC."""
    parsed = _adapter(kind).validate_python(value)
    is_naive = isinstance(parsed, datetime | time) and parsed.tzinfo is None
    return parsed.replace(tzinfo=UTC) if is_naive else parsed


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
