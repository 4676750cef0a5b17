"""Reads a tool's result block by block, so that an odd part costs nothing of the rest."""

import base64
import re
from contextlib import suppress

from realm_grammar.values import Json, JsonObject, compact

_TEXTUAL = re.compile(r"text/|[/+](json|xml|yaml|x-yaml|x-ndjson|javascript|sql|toml)\b")


def readable(result: JsonObject) -> JsonObject:
    """Return the result in the shape that MCP asks for. What has another shape becomes text."""
    content, structured = result.get("content"), result.get("structuredContent")
    rest = {key: it for key, it in result.items() if key not in ("_meta", "resultType", "isError")}
    if content is None and structured is None:
        content = [rest] if any(each is not None for each in rest.values()) else []
    blocks = content if isinstance(content, list) else [content]
    return {
        "content": [_block(each) for each in blocks if each is not None],
        "structuredContent": structured,
        "isError": result.get("isError") not in (None, False, "", "false", "False"),
    }


def _block(block: Json) -> JsonObject:
    match block:
        case {"type": "text", "text": str()} | {"type": "resource_link", "uri": str()}:
            return _known(block, "text", "uri", "name", "title", "description", "mimeType", "size")
        case {"type": "image" | "audio", "data": str()}:
            return _known(block, "data", "mimeType")
        case {"type": "resource", "resource": {"text": str()} | {"blob": str()} as resource}:
            return _known(block) | {"resource": _resource(resource)}
        case {"type": "text", "text": value} | ({"text": str(value)} | str(value)):
            return {"type": "text", "text": value if isinstance(value, str) else compact(value)}
    return {"type": "text", "text": compact(block)}


def _known(fields: JsonObject, *names: str) -> JsonObject:
    kept = ("type", *names, "annotations", "_meta")
    return {name: fields[name] for name in kept if fields.get(name) is not None}


def _resource(given: JsonObject) -> JsonObject:
    """Some servers send even a text file in base64."""
    resource = {key: it for key in ("uri", "mimeType") if isinstance(it := given.get(key), str)}
    if isinstance(given.get("text"), str):
        return resource | {"text": given["text"]}
    if _TEXTUAL.search(resource.get("mimeType", "")):
        with suppress(ValueError):
            return resource | {"text": base64.b64decode(given["blob"]).decode("utf-8-sig")}
    return resource | {"blob": given["blob"]}
