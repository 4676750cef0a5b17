"""What `read`, `list`, `write`, `http` and `wait_for` are called with, and what each gives."""

import posixpath
from collections.abc import Iterator

from realm_grammar.diagnostics import KeyPath
from realm_grammar.values import Json, JsonObject

FORMATS = {
    **{f".{name}": name for name in ("csv", "tsv", "xlsx", "json", "jsonl", "yaml")},
    **{".ndjson": "jsonl", ".yml": "yaml", ".tab": "tsv", ".xlsm": "xlsx"},
}
TABLES = ("csv", "tsv", "xlsx")
_ARGUMENTS = {
    "write": ("path", "content"),
    "http": ("method", "url", "query", "headers", "auth", "json", "form", "body"),
    "wait_for": ("key",),
}
_TEXT = {"type": "string"}


def format_of(path: str) -> str:
    return FORMATS.get(posixpath.splitext(path)[1].lower(), "text")


def templated_in(key: str, written: Json) -> Iterator[tuple[str, KeyPath, Json]]:
    """Yield each argument's name, the keys at which it is written, and its value."""
    if isinstance(written, str):
        yield {"read": "path", "list": "pattern", "http": "url"}[key], (key,), written
    elif written:
        yield from (
            (name, (key, name), written[name]) for name in _ARGUMENTS[key] if name in written
        )


def fields_given(
    key: str, written: Json, columns: Json = None, format: str | None = None
) -> JsonObject:
    """Return the schema of each field of the step's output."""
    if key == "read":
        return {
            "data": _data_in(format or format_of(written), columns),
            "text": _TEXT,
            "path": _TEXT,
        }
    if key == "list":
        return {"paths": {"type": "array", "items": _TEXT}}
    if key == "write":
        return {"path": _TEXT}
    has_pages = isinstance(written, dict) and written.get("pages") not in (None, False)
    return {"status": {"type": "integer"}, "data": {}} | (
        {"items": {"type": "array"}} if has_pages else {}
    )


def with_event(returns: Json) -> JsonObject:
    """Return the schema of a `wait_for`: the event as `data`, and its declared fields beside it."""
    if not isinstance(returns, dict):
        return {"properties": {"data": {}}, "required": ["data"], "additionalProperties": False}
    if "data" in (fields := returns.get("properties", {})):
        return returns
    required = ["data", *(name for name in returns.get("required", ()) if name in fields)]
    shared = {key: returns[key] for key in ("$defs", "definitions") if key in returns}
    whole = {"properties": fields | {"data": returns}, "required": required}
    return shared | whole | {"type": "object", "additionalProperties": False}


def _data_in(format: str, columns: Json) -> JsonObject:
    """The columns that the author did not name are kept too."""
    others = {"type": "object", "additionalProperties": _TEXT if format in TABLES else True}
    if columns is None and format not in TABLES:
        return {}
    return {"type": "array", "items": (columns or {}) | others}
