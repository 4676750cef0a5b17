"""Turns what a tool returned into what the model is shown and what the record keeps."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.limits import MAX_DEPTH, MAX_TOOL_RESULT_CHARS
from realm_grammar.values import Json, JsonObject, compact, parse_json, well_formed, why_unstorable
from realm_runtime.redaction import Redactor, Tally

# A result is stored a few levels down in an event.
_MAX_RESULT_DEPTH = MAX_DEPTH - 10
_TOO_DEEP = "[nested too deeply to keep]"
_TEXT_OR_BARE_MARK = re.compile(r'"(?:[^"\\]|\\.)*+"?|((?:[\d.-]*+\[REDACTED\])++[\d.]*+)|[\d.-]++')


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """One finished call. Every field is redacted."""

    result: Json | None
    """For the record, in MCP's own names. One that is too large is recorded as `text`."""
    text: str
    """The model is shown this."""
    error: str | None = None
    structured: Json | None = None
    """The structured content is never cut."""
    cut_chars: int = 0
    """How many characters `text` lost."""
    hidden: tuple[str, ...] = ()
    """The variables whose values were hidden."""
    whole_text: str = ""
    """The tool's own text, never cut."""
    marks: tuple[str, ...] = ()
    """What stands for binary data in `whole_text`, or for deep nesting there or in `structured`."""
    parsed: Json | None = None
    """The object or list that `whole_text` spells, if there is no structured content."""
    binaries: tuple[tuple[str, str], ...] = ()
    """The mark and the base64 data of each binary block."""
    blocked: Sequence[Diagnostic] = ()
    """These tell a person what a sandbox kept from the tool. They are not redacted yet."""
    has_replaced: bool = False
    """Bytes that were not UTF-8 have become U+FFFD."""
    files: Sequence[JsonObject] = ()
    """These are the embedded and the linked files, each apart from the tool's other words."""
    has_timed_out: bool = False


def failed_outcome(message: str, redactor: Redactor) -> ToolOutcome:
    """The outcome of a call that has no result."""
    tally = Tally(redactor.for_errors)
    whole = tally.hide(well_formed(message))
    text, cut_chars = _cut(whole)
    return ToolOutcome(None, text, text, None, cut_chars, tally.names, whole)


def outcome_of(reply: JsonObject, redactor: Redactor) -> ToolOutcome:
    """The outcome of a `tools/call` result."""
    given, reply = reply, storable(reply)
    extra: JsonObject = {"isError": True} if reply.get("isError") else {}
    tally = Tally(redactor.for_errors if extra else redactor)
    notes = [_placeholder(block, tally) for block in reply["content"]]
    blocks = [
        {"type": "text", "text": note} if note else _redacted(block, tally)
        for block, note in zip(reply["content"], notes, strict=True)
    ]
    parts = [(_heading(block), _block_text(block)) for block in blocks]
    structured = tally.hide(reply.get("structuredContent"))
    kept: JsonObject = {"content": blocks}
    if structured is not None:
        binary = {_binary(b): note for b, note in zip(reply["content"], notes, strict=True) if note}
        shown = (
            tally.hide(_with_notes(reply["structuredContent"], binary)) if binary else structured
        )
        kept["structuredContent"] = shown
        if not _repeats(reply["structuredContent"], reply["content"]):
            parts.append(("", compact(shown)))
    text, cut_chars = _cut("\n".join(map("".join, parts)) or "(The tool returned no content.)")
    if cut_chars or len(compact(kept)) > MAX_TOOL_RESULT_CHARS:
        kept = {"content": [{"type": "text", "text": text}]}
    if reply != given and _TOO_DEEP in compact(reply):
        notes.append(_TOO_DEEP)
    whole_text = "\n".join(body for _, body in parts)
    parsed = None if extra or isinstance(structured, dict) else _spelt_by(whole_text, tally)
    return ToolOutcome(
        kept | extra,
        text,
        text if extra else None,
        structured,
        cut_chars,
        hidden=tally.names,
        whole_text=whole_text,
        parsed=parsed,
        files=[
            _file(b, tally) for b in reply["content"] if b["type"] in ("resource", "resource_link")
        ],
        marks=tuple(dict.fromkeys(filter(None, notes))),
        binaries=tuple(
            (note, _binary(b)) for b, note in zip(reply["content"], notes, strict=False) if note
        ),
    )


def _file(block: JsonObject, tally: Tally) -> JsonObject:
    given = block.get("resource", block)
    names = {"uri": "uri", "mime_type": "mimeType", "text": "text"}
    file: JsonObject = {ours: tally.hide(given[its]) for ours, its in names.items() if its in given}
    parsed = _spelt_by(file.get("text", ""), tally)
    return file if parsed is None else file | {"json": parsed}


def _spelt_by(text: str, tally: Tally) -> Json | None:
    """Read from the redacted text, so that a secret which spans fields stays hidden."""
    if tally.names:  # A hidden number leaves a mark with no quotes around it.
        text = _TEXT_OR_BARE_MARK.sub(lambda m: f'"{m[1]}"' if m[1] else m[0], text)
    value = _parsed(text.removeprefix("\ufeff"))
    if not isinstance(value, dict | list) or why_unstorable(value):
        return None
    # An escape may have kept a secret from being seen in the text.
    return tally.hide(value) if "\\" in text else value


def storable(value: Json, depth: int = 1) -> Json:
    """A copy with no lone surrogate, NaN, infinity or runaway nesting."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict | list) and depth > _MAX_RESULT_DEPTH:
        return _TOO_DEEP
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


def _placeholder(block: JsonObject, tally: Tally) -> str:
    """What stands for the block, if it is binary."""
    if not (data := _binary(block)):
        return ""
    kind = " ".join(str(tally.hide(block.get("resource", block).get("mimeType", "binary"))).split())
    return f"[{block['type']} not shown: {kind[:200]}, {len(data.rstrip('=')) * 3 // 4} bytes]"


def _redacted(block: JsonObject, tally: Tally) -> JsonObject:
    return {key: item if key == "type" else tally.hide(item) for key, item in block.items()}


def _heading(block: JsonObject) -> str:
    resource = block.get("resource", {})
    return f"[resource {resource.get('uri', '')}]\n" if "text" in resource else ""


def _block_text(block: JsonObject) -> str:
    holder = block if block["type"] == "text" else block.get("resource", {})
    return str(holder["text"]) if "text" in holder else compact(block)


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
