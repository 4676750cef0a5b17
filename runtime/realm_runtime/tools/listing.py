"""Reads a server's tools one by one, so that an odd one troubles only those who use it."""

from dataclasses import dataclass

from realm_grammar.values import Json, JsonObject, compact, well_formed
from realm_runtime.tools.results import storable


@dataclass(frozen=True, slots=True)
class Tool:
    definition: JsonObject
    """The description and schemas as the server gave them, which is what a pin covers."""
    description: str
    input_schema: JsonObject
    read_only: bool
    non_destructive: bool
    idempotent: bool
    fault: str | None
    """This says why the tool cannot be used."""
    instructions: str = ""
    """What its server says of how to use its tools."""


def tools_in(entries: list[Json]) -> dict[str, Tool]:
    """An entry with no name is passed over, as no step can ask for it."""
    named = (e for e in entries if isinstance(e, dict) and isinstance(e.get("name"), str))
    return {well_formed(entry["name"]): _tool(entry) for entry in named}


def _tool(entry: JsonObject) -> Tool:
    given = {
        "description": entry.get("description") or "",
        "input_schema": entry.get("inputSchema"),
    }
    if entry.get("outputSchema") is not None:
        given["output_schema"] = entry["outputSchema"]
    definition = storable(given)
    schema = definition["input_schema"]
    schema = {} if schema in (None, True, []) else schema
    fault = _fault(schema)
    if isinstance(how := entry.get("execution"), dict) and how.get("taskSupport") == "required":
        fault = "it must be called as a task, which Realm does not support"
    hints = entry["annotations"] if isinstance(entry.get("annotations"), dict) else {}
    read_only = hints.get("readOnlyHint") is True
    return Tool(
        definition,
        _text(definition["description"]),
        _mended({} if fault else schema),
        read_only,
        read_only or hints.get("destructiveHint") is False,
        hints.get("idempotentHint") is True,
        fault,
    )


def _fault(schema: Json) -> str | None:
    if not isinstance(schema, dict):
        return "its inputSchema is not a JSON object"
    kind = schema.get("type") or "object"
    if "object" not in (kind if isinstance(kind, list) else [kind]):
        return "the 'type' of its inputSchema is not 'object'"
    if not isinstance(schema.get("properties") or {}, dict):
        return "the 'properties' of its inputSchema are not a JSON object"
    return None


def _mended(schema: JsonObject) -> JsonObject:
    """The schema with the root that MCP asks for. The server still checks the arguments."""
    mended = schema | {"type": "object"}
    if "properties" in schema:
        mended["properties"] = {
            name: each if isinstance(each, dict | bool) else {"description": _text(each)}
            for name, each in (schema["properties"] or {}).items()
        }
    required = schema.get("required")
    if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
        mended.pop("required", None)
    if not isinstance(schema.get("$schema"), str):
        mended.pop("$schema", None)
    return mended


def _text(value: Json) -> str:
    return value if isinstance(value, str) else compact(value)
