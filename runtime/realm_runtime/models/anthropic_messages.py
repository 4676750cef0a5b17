"""The Messages format. A turn's `native` is its list of content blocks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from realm_grammar.values import Json, JsonObject, compact, parse_json
from realm_runtime.models import strict
from realm_runtime.models.anthropic_caching import with_cache_markers
from realm_runtime.models.claude import traits_of
from realm_runtime.models.conversation import (
    ANSWER_TOOL,
    PDF,
    Media,
    ModelRequest,
    ModelTurn,
    Stop,
    ToolCall,
    ToolResult,
    ToolTurn,
    Turn,
    Usage,
    UserTurn,
)
from realm_runtime.models.endpoint import ReportedError
from realm_runtime.models.schemas import as_object_schema, fits_object
from realm_runtime.models.sent_calls import distinct_calls

_BELOW_LOW = ("none", "minimal")
_BLOCK_PATH = re.compile(r"messages\.(\d+)\.content\.(\d+)")
_THINKING = ("thinking", "redacted_thinking")
_STOPS: dict[str, Stop] = {
    "end_turn": "done",
    "tool_use": "done",
    "stop_sequence": "done",
    "pause_turn": "paused",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "context_full",
    "refusal": "refused",
    "schema_enforcement_failed": "discarded",
}


def offers_answer_tool(request: ModelRequest) -> bool:
    is_text = request.is_lean or (request.strict and not request.tools)
    return not is_text and request.answer_schema is not None and fits_object(request.answer_schema)


def body(model: str, request: ModelRequest) -> JsonObject:
    offered = strict.offered_tools(request, "anthropic")
    enforced = strict.enforced_answer(request, "anthropic")
    if offers_answer_tool(request):
        schema = as_object_schema(request.answer_schema)
        offered.append(strict.OfferedTool(ANSWER_TOOL, "Submit your final answer.", schema, False))
    tools = [_tool(tool) for tool in offered]
    traits = traits_of(model)
    sent: JsonObject = {
        "model": model,
        "max_tokens": request.max_output_tokens or traits.max_output_tokens,
        "messages": _messages(request, has_tools=bool(tools)),
    }
    if request.system.strip():
        sent["system"] = request.system
    if tools:
        sent["tools"] = tools
    if enforced:
        sent["output_config"] = {"format": {"type": "json_schema", "schema": enforced}}
    if request.temperature is not None:
        sent["temperature"] = request.temperature
    if effort := request.effort:
        sent.setdefault("output_config", {})["effort"] = "low" if effort in _BELOW_LOW else effort
        if traits.thinks_only_if_asked and effort not in _BELOW_LOW:
            sent["thinking"] = {"type": "adaptive"}
    task = request.turns[0]
    shared = _content(_blocks(task), ()) if getattr(task, "is_shared", False) else []
    return with_cache_markers(sent, request.caching, len(shared))


def _tool(tool: strict.OfferedTool) -> JsonObject:
    sent = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    return {**sent, "strict": True} if tool.strict else sent


def _messages(request: ModelRequest, *, has_tools: bool) -> list[JsonObject]:
    history = [(turn, _blocks(turn)) for turn in request.turns]
    # Tool blocks are refused in a request without tools, so they are retold as text.
    retell = not has_tools and any(b["type"] == "tool_use" for _, bs in history for b in bs)
    keeps = request.keep_thinking and not retell
    messages: list[JsonObject] = []
    for turn, blocks in history:
        dropped = () if keeps and isinstance(turn, ModelTurn) and turn.keep_thinking else _THINKING
        content = _content(
            [*chain.from_iterable(map(_retold, blocks))] if retell else blocks, dropped
        )
        role = "assistant" if isinstance(turn, ModelTurn) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        elif content:
            messages.append({"role": role, "content": content})
    return messages


def _content(blocks: list[JsonObject], dropped: Sequence[str]) -> list[JsonObject]:
    """Blank text is refused."""
    kept = (block for block in blocks if block["type"] not in dropped)
    return [block for block in kept if block["type"] != "text" or block["text"].strip()]


def _blocks(turn: Turn) -> list[JsonObject]:
    if isinstance(turn, UserTurn):
        return [*(block for each in turn.media for block in _attached(each)), _text(turn.text)]
    if not isinstance(turn, ModelTurn):
        return [_tool_result(result) for result in turn.results]
    if turn.native is not None:
        return [
            b if isinstance(b.get("input", {}), dict) else b | {"input": {}} for b in turn.native
        ]
    return [_text(turn.text), *map(_tool_use, turn.tool_calls)]


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _attached(media: Media) -> list[JsonObject]:
    return [_text(f"Attached: {media.name}"), _media(media)]


def _media(media: Media) -> JsonObject:
    source = {"type": "base64", "media_type": media.media_type, "data": media.data}
    return {"type": "document" if media.media_type == PDF else "image", "source": source}


def _safe_id(call_id: str) -> str:
    """A conversation begun with another provider may have ids that this one refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: f"_{ord(odd[0]):x}", call_id)


def _tool_use(call: ToolCall) -> JsonObject:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return {"type": "tool_use", "id": _safe_id(call.id), "name": call.name, "input": arguments}


def _tool_result(result: ToolResult) -> JsonObject:
    text = result.text if result.text.strip() else "(no output)"
    return {
        "type": "tool_result",
        "tool_use_id": _safe_id(result.call_id),
        "content": [_text(text), *map(_media, result.images)] if result.images else text,
        "is_error": result.is_error,
    }


def _retold(block: JsonObject) -> list[JsonObject]:
    if block["type"] == "tool_use":
        return [_text(f"Tool call {block['id']}: {block['name']} {compact(block['input'])}")]
    if block["type"] != "tool_result":
        return [block]
    outcome, content = "Error" if block["is_error"] else "Result", block["content"]
    first, *images = [_text(content)] if isinstance(content, str) else content
    return [_text(f"{outcome} of tool call {block['tool_use_id']}:\n{first['text']}"), *images]


def read_turn(reply: Json) -> ModelTurn:
    if error := reply.get("error"):
        raise ReportedError(error)
    blocks = reply["content"]
    if not isinstance(blocks, list):
        raise TypeError("content is not a list")
    sent = [_read_call(block) for block in blocks if block["type"] == "tool_use"]
    calls, usage = distinct_calls(sent), reply.get("usage") or {}
    return ModelTurn(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        tool_calls=calls,
        # A reason that we do not know gives no assurance that the reply is whole.
        stop=_STOPS.get(reply["stop_reason"], "discarded"),
        usage=_read_usage(usage),
        model=str(reply.get("model") or ""),
        native=blocks if list(calls) == sent else None,
        detail=_detail(reply),
        service_tier=str(usage.get("service_tier") or ""),
        region=str(usage.get("inference_geo") or ""),
    )


def _detail(reply: JsonObject) -> str:
    details = reply.get("stop_details") or {}
    said = (reply["stop_reason"], details.get("category"), details.get("explanation"))
    return ", ".join(str(each) for each in said if each)


def _read_call(block: JsonObject) -> ToolCall:
    match block:
        case {"id": str(call_id), "name": str(name), "input": arguments}:
            sent = arguments if isinstance(arguments, dict | str) else compact(arguments)
            return ToolCall(call_id, name, sent)
    raise ValueError("a tool call lacks its id, name or input")


def _read_usage(usage: Json) -> Usage | None:
    match usage:
        case {"input_tokens": int(uncached), "output_tokens": int(output)}:
            read = usage.get("cache_read_input_tokens") or 0
            written = usage.get("cache_creation_input_tokens") or 0
            return Usage(uncached + read + written, output, read, written)
    return None


def usage_at_start(events: Sequence[str]) -> Usage | None:
    with suppress(ValueError, LookupError, TypeError):
        return _read_usage(parse_json(events[0])["message"]["usage"])
    return None


def calls_named(objection: str, sent: JsonObject, request: ModelRequest) -> list[str]:
    """List the calls whose results a refusal points to, as in `messages.2.content.0`."""
    named = set()
    for message, block in _BLOCK_PATH.findall(objection):
        with suppress(LookupError):
            named.add(sent["messages"][int(message)]["content"][int(block)]["tool_use_id"])
    results = (r for turn in request.turns if isinstance(turn, ToolTurn) for r in turn.results)
    return [result.call_id for result in results if _safe_id(result.call_id) in named]
