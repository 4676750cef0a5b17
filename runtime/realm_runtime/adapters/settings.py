"""Checks an adapter's config. Values may be secrets, so an error names only the key."""

from urllib.parse import SplitResult, urlsplit

from realm_grammar.javascript import stringify
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject
from realm_runtime.network.http_headers import HEADER_NAME, HEADER_VALUE

NO_STEP_CONFIG: JsonObject = {"type": "object", "additionalProperties": False}


def mapping(value: Json, key: str) -> JsonObject:
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"'{key}' must be a mapping")
    return value or {}


def section(value: Json, key: str, *known: str) -> JsonObject:
    """A mapping that has only the known keys."""
    for name in mapping(value, key):
        if name not in known:
            listed = f"It takes {', '.join(known)}." if known else "It takes none."
            hint = suggest(nearest(str(name), known), listed)
            raise ValueError(f"'{key}' has the unknown key '{name}'. {hint}")
    return value or {}


def text(value: Json, key: str) -> str:
    if value is None:
        raise ValueError(f"'{key}' is required")
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"'{key}' must be text that is not empty")
    return value.strip()


def address(value: Json, key: str) -> SplitResult:
    written = text(value, key)
    try:
        url = urlsplit(written)
        sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        sound = False
    if not sound or not written.isprintable() or " " in written:
        raise ValueError(f"'{key}' must be an http:// or https:// address")
    if "@" in url.netloc:
        raise ValueError(f"'{key}' must not hold a user name or password")
    return url._replace(fragment="")


def header_name(value: Json, key: str) -> str:
    if not isinstance(value, str) or not HEADER_NAME.fullmatch(value):
        raise ValueError(f"'{key}' must name a header with letters, digits and hyphens")
    return value.lower()


def header_value(value: Json, key: str) -> str:
    written = stringify(value) if isinstance(value, int | float) else value
    if not isinstance(written, str) or not HEADER_VALUE.fullmatch(written.strip()):
        raise ValueError(f"'{key}' must be one line of ASCII text")
    return written.strip()
