"""Anthropic's Messages API."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from realm_grammar.limits import MIB
from realm_grammar.values import Json, JsonObject, compact, parse_json
from realm_runtime.models import streams, strict
from realm_runtime.models.anthropic_caching import with_cache_markers
from realm_runtime.models.choice import (
    ModelChoice,
    PromptCache,
    key_and_address,
    overridden_headers,
    read_key,
    require_model,
)
from realm_runtime.models.conversation import (
    ANSWER_TOOL,
    PDF,
    Carrier,
    Media,
    ModelRequest,
    ModelTurn,
    Provider,
    Stop,
    ToolCall,
    ToolResult,
    Turn,
    Usage,
    UserTurn,
)
from realm_runtime.models.endpoint import CONNECT_SECONDS, Endpoint, ReportedError
from realm_runtime.models.schemas import as_object_schema, fits_object

_MAX_OUTPUT_TOKENS = {
    "claude-3-5": 8192,
    **dict.fromkeys(("claude-3-haiku", "claude-3-opus"), 4096),
    **dict.fromkeys(("claude-opus-4-0", "claude-opus-4-1", "claude-opus-4-2"), 32_000),
    "claude-": 64_000,
    "": 16_384,
}
"""The first prefix that fits is used."""
_MOST_IMAGE_CHARS = 5 * MIB
_WITHOUT_STRICT = ("claude-3", "claude-sonnet-4-2", "claude-sonnet-4-0", "claude-opus-4-2")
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


def prepare(choice: ModelChoice, environ: Mapping[str, str]) -> Callable[[], Provider]:
    key, url = key_and_address(choice, environ)
    workspace = read_key(environ, "ANTHROPIC_WORKSPACE_ID")
    headers = overridden_headers(choice, environ, key)
    if not key:
        headers |= dict.fromkeys(("Authorization", "X-Api-Key"))
    elif workspace:
        headers["anthropic-workspace-id"] = workspace
    return partial(AnthropicProvider, require_model(choice), key, url, choice.prompt_cache, headers)


class AnthropicProvider:
    def __init__(
        self,
        model: str,
        key: str,
        base_url: str,
        cache: PromptCache,
        headers: Mapping[str, str | None],
    ) -> None:
        import anthropic

        self._model = model
        self._cache = cache
        self._endpoint = Endpoint(anthropic, f"Anthropic ({model})", key)
        sent: JsonObject = {name: value or anthropic.omit for name, value in headers.items()}
        self._client = anthropic.AsyncAnthropic(
            api_key=key or "none",  # With none, the SDK would look for credentials of its own.
            base_url=base_url,
            max_retries=0,
            timeout=anthropic.Timeout(None, connect=CONNECT_SECONDS),
            default_headers=sent,
        )
        self._api = self._client.messages.with_streaming_response

    def media_obstacle(self, media: Media) -> str | None:
        is_too_large = media.media_type != PDF and len(media.data) > _MOST_IMAGE_CHARS
        return "Anthropic takes no image over 3.75 MiB" if is_too_large else None

    def can_decline(self, request: ModelRequest) -> bool:
        return True

    def carrier(self, request: ModelRequest) -> Carrier:
        if _offers_answer_tool(request):
            return "tool"
        return "format" if strict.is_all_enforced(request, "anthropic") else "prompt"

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        if self._model.startswith(_WITHOUT_STRICT):
            return "provider_unsupported"
        return strict.obstacle(request, "anthropic")

    async def complete(self, request: ModelRequest) -> ModelTurn:
        body = _body(self._model, request)
        body = with_cache_markers(body, self._cache, goes_on=bool(request.tools))
        # The SDK has dropped `temperature`, which older models still take.
        extra = {} if request.temperature is None else {"temperature": request.temperature}
        sending = self._api.create(**body, stream=True, extra_body=extra)
        try:
            return await self._endpoint.exchange(
                sending, request, streams.messages, _read_turn, _downgrade_reason
            )
        finally:
            request.meter.usage = _usage_at_start(request.meter.events)

    async def aclose(self) -> None:
        await self._client.close()


def usual_cap(model: str) -> int:
    return next(cap for prefix, cap in _MAX_OUTPUT_TOKENS.items() if model.startswith(prefix))


def _usage_at_start(events: Sequence[str]) -> Usage | None:
    with suppress(ValueError, LookupError, TypeError):
        return _read_usage(parse_json(events[0])["message"]["usage"])
    return None


def _downgrade_reason(status: int, words: str) -> str | None:
    if status == 503:
        return "grammar_unavailable" if "grammar" in words.lower() else "service_unavailable"
    return strict.downgrade_reason(status, words)


def _offers_answer_tool(request: ModelRequest) -> bool:
    is_enforced = request.strict and not request.tools
    return (
        not is_enforced and request.answer_schema is not None and fits_object(request.answer_schema)
    )


def _body(model: str, request: ModelRequest) -> JsonObject:
    offered = strict.offered_tools(request, "anthropic")
    enforced = strict.enforced_answer(request, "anthropic")
    if _offers_answer_tool(request):
        schema = as_object_schema(request.answer_schema)
        offered.append(strict.OfferedTool(ANSWER_TOOL, "Submit your final answer.", schema, False))
    tools = [_tool(tool) for tool in offered]
    body: JsonObject = {
        "model": model,
        "max_tokens": request.max_output_tokens or usual_cap(model),
        "messages": _messages(request, has_tools=bool(tools)),
    }
    if request.system.strip():
        body["system"] = request.system
    if tools:
        body["tools"] = tools
    if enforced:
        body["output_config"] = {"format": {"type": "json_schema", "schema": enforced}}
    if request.effort:
        body.setdefault("output_config", {})["effort"] = request.effort
    return body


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
        content = [
            block
            for block in (chain.from_iterable(map(_retold, blocks)) if retell else blocks)
            if block["type"] not in dropped and (block["type"] != "text" or block["text"].strip())
        ]
        role = "assistant" if isinstance(turn, ModelTurn) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        elif content:
            messages.append({"role": role, "content": content})
    return messages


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


def _read_turn(reply: Json) -> ModelTurn:
    if error := reply.get("error"):
        raise ReportedError(error)
    blocks = reply["content"]
    if not isinstance(blocks, list):
        raise TypeError("content is not a list")
    return ModelTurn(
        text="".join(block["text"] for block in blocks if block["type"] == "text"),
        tool_calls=tuple(_read_call(block) for block in blocks if block["type"] == "tool_use"),
        # A reason that we do not know gives no assurance that the reply is whole.
        stop=_STOPS.get(reply["stop_reason"], "discarded"),
        usage=_read_usage(reply.get("usage")),
        model=str(reply.get("model") or ""),
        native=blocks,
        detail=_detail(reply),
        service_tier=str((reply.get("usage") or {}).get("service_tier") or ""),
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
