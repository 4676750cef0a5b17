"""What Responses and Chat Completions have in common."""

import re
from collections.abc import Iterable

from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.models.conversation import (
    Media,
    ModelRequest,
    ModelTurn,
    ToolCall,
    ToolResult,
    Usage,
)
from realm_runtime.models.sent_calls import arguments_in, distinct_calls
from realm_runtime.models.strict import OfferedTool

# Some chat templates open the tag themselves. No JSON string holds a raw line break, so a closing
# tag followed by one is not part of an answer.
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A.*?</think>[ \t\r]*\n", re.DOTALL)


def function(tool: OfferedTool) -> JsonObject:
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}


def answer_format(schema: JsonObject) -> JsonObject:
    return {"name": "answer", "schema": schema, "strict": True}


def given(**settings: Json) -> JsonObject:
    return {name: value for name, value in settings.items() if value is not None}


def marked(files: list[JsonObject], kind: str, text: str, marker: JsonObject) -> list[JsonObject]:
    """Return the parts of a message, with the `marker` on the last. `kind` is that of a text."""
    *earlier, last = files if files and not text else [*files, {"type": kind, "text": text}]
    return [*earlier, last | marker]


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.data}"


def pdf_name(media: Media) -> str:
    """OpenAI goes by the ending."""
    return media.name if media.name.endswith(".pdf") else f"{media.name}.pdf"


def arguments_text(call: ToolCall) -> str:
    """Servers parse the arguments of earlier calls, and refuse a request if they cannot."""
    return compact(call.arguments) if isinstance(call.arguments, dict) else "{}"


def result_text(result: ToolResult) -> str:
    """Neither format has a flag for an error."""
    text = result.text if result.text.strip() else "(no output)"
    return f"Error: {text}" if result.is_error else text


def without_thoughts(text: str) -> str:
    return _THOUGHTS.sub("", text, count=1)


def read_calls(
    request: ModelRequest, sent: Iterable[tuple[Json, JsonObject]]
) -> tuple[ToolCall, ...]:
    """`sent` has each call's id and function."""
    turns = (turn for turn in request.turns if isinstance(turn, ModelTurn))
    taken = {call.id for turn in turns for call in turn.tool_calls}
    return distinct_calls((_read_call(*each) for each in sent), taken)


def _read_call(call_id: Json, called: JsonObject) -> ToolCall:
    if not isinstance(called["name"], str):
        raise TypeError("a tool call has no name")
    arguments = arguments_in([called.get("arguments")])
    return ToolCall(call_id if isinstance(call_id, str) else "", called["name"], arguments)


def read_usage(usage: Json, input_name: str, output_name: str) -> Usage | None:
    input_tokens, output_tokens = _count(usage, input_name), _count(usage, output_name)
    if not input_tokens:  # Servers that do not count send nothing, or zeros.
        return None
    details = usage.get(f"{input_name}_details")
    read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
    # Gemini counts its thinking only in the total.
    output_tokens = max(output_tokens, _count(usage, "total_tokens") - input_tokens)
    return Usage(input_tokens, output_tokens, read, written)


def _count(counts: Json, name: str) -> int:
    value = counts.get(name) if isinstance(counts, dict) else None
    return max(value, 0) if isinstance(value, int) else 0
