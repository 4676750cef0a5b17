"""Turns what a tool returned into what the model is shown and what the record keeps."""

import math
from dataclasses import dataclass

from realm_grammar.limits import MAX_DEPTH, MAX_TOOL_RESULT_CHARS
from realm_grammar.values import Json, JsonObject, compact, parse_json, well_formed
from realm_runtime.redaction import Redactor

# A result is stored a few levels down in an event.
_MAX_RESULT_DEPTH = MAX_DEPTH - 10


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """One finished call. Every field is redacted."""

    result: Json | None
    """For the record, in MCP's own names. One that is too large is recorded as `text`."""
    text: str
    """For the model."""
    error: str | None = None
    structured: Json | None = None
    """The structured content, never cut."""
    cut_chars: int = 0
    """How many characters `text` lost."""


def failed_outcome(message: str, redactor: Redactor) -> ToolOutcome:
    """The outcome of a call that has no result."""
    text, cut_chars = _cut(redactor.text(well_formed(message)))
    return ToolOutcome(None, text, error=text, cut_chars=cut_chars)


def outcome_of(reply: JsonObject, redactor: Redactor) -> ToolOutcome:
    """The outcome of a `tools/call` result."""
    reply = storable(reply)
    blocks = [_without_binary(block, redactor) for block in reply["content"]]
    parts = [_block_text(block) for block in blocks]
    structured = redactor.value(reply.get("structuredContent"))
    extra: JsonObject = {"isError": True} if reply.get("isError") else {}
    kept: JsonObject = {"content": blocks}
    if structured is not None:
        notes = {data: _placeholder(b) for b in reply["content"] if (data := _binary(b))}
        shown = (
            redactor.value(_with_notes(reply["structuredContent"], notes)) if notes else structured
        )
        kept["structuredContent"] = shown
        if not _repeats(reply["structuredContent"], reply["content"]):
            parts.append(compact(shown))
    text, cut_chars = _cut("\n".join(parts) or "(The tool returned no content.)")
    if cut_chars or len(compact(kept)) > MAX_TOOL_RESULT_CHARS:
        kept = {"content": [{"type": "text", "text": text}]}
    return ToolOutcome(kept | extra, text, text if extra else None, structured, cut_chars)


def storable(value: Json, depth: int = 1) -> Json:
    """A copy with no lone surrogate, NaN, infinity or runaway nesting."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict | list) and depth > _MAX_RESULT_DEPTH:
        return "[nested too deeply to keep]"
    if isinstance(value, dict):
        return {well_formed(key): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    return value


def _cut(text: str) -> tuple[str, int]:
    excess = len(text) - MAX_TOOL_RESULT_CHARS
    if excess <= 0:
        return text, 0
    return (
        f"{text[:MAX_TOOL_RESULT_CHARS]}\n[The result was cut: {excess} more characters.]",
        excess,
    )


def _binary(block: JsonObject) -> str:
    """The block's base64 data, if it has any."""
    return str(block.get("data") or block.get("resource", {}).get("blob") or "")


def _placeholder(block: JsonObject) -> str:
    kind = block.get("resource", block).get("mimeType", "binary")
    size = len(_binary(block).rstrip("=")) * 3 // 4
    return f"[{block['type']} not shown: {kind}, {size} bytes]"


def _without_binary(block: JsonObject, redactor: Redactor) -> JsonObject:
    """The redacted block, with a placeholder in the place of binary data."""
    if _binary(block):
        block = {"type": "text", "text": _placeholder(block)}
    return {key: item if key == "type" else redactor.value(item) for key, item in block.items()}


def _block_text(block: JsonObject) -> str:
    if block["type"] == "text":
        return str(block["text"])
    resource = block.get("resource", {})
    if "text" in resource:
        return f"[resource {resource.get('uri', '')}]\n{resource['text']}"
    return compact(block)


def _with_notes(value: Json, notes: dict[str, str]) -> Json:
    """Structured content often holds a block's base64 again, bare or in a `data:` URL."""
    if isinstance(value, dict):
        return {key: _with_notes(item, notes) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_notes(item, notes) for item in value]
    if isinstance(value, str):
        for data, note in notes.items():
            if value == data or len(data) > len(note):
                value = value.replace(data, note)
    return value


def _repeats(structured: Json, blocks: list[JsonObject]) -> bool:
    """Whether the text says it all already, perhaps without the one key that SDKs wrap it in."""
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    values = [_parsed(text) for text in texts]
    said = [*texts, *values, texts, values, "\n".join(texts), *blocks, blocks] if blocks else []
    is_wrapper = isinstance(structured, dict) and len(structured) == 1
    return structured in said or (is_wrapper and next(iter(structured.values())) in said)


def _parsed(text: str) -> Json:
    try:
        return parse_json(text)
    except ValueError:
        return text
