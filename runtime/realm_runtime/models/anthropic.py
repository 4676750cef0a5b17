"""Anthropic's Messages API."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.models import strict
from realm_runtime.models.anthropic_caching import with_cache_markers
from realm_runtime.models.choice import (
    ModelChoice,
    PromptCache,
    read_base_url,
    require_key,
    require_model,
)
from realm_runtime.models.conversation import (
    ANSWER_TOOL,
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

_MAX_OUTPUT_TOKENS = {"claude-3-5": 8192, "claude-3-haiku": 4096, "claude-3-opus": 4096}
_DEFAULT_MAX_OUTPUT_TOKENS = 16384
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
    key = require_key(environ, "ANTHROPIC_API_KEY")
    url = read_base_url(environ, "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
    return partial(AnthropicProvider, require_model(choice), key, url, choice.prompt_cache)


class AnthropicProvider:
    def __init__(self, model: str, key: str, base_url: str, cache: PromptCache) -> None:
        import anthropic

        self._model = model
        self._cache = cache
        self._endpoint = Endpoint(anthropic, f"Anthropic ({model})", key)
        self._client = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=base_url,
            max_retries=0,
            timeout=anthropic.Timeout(None, connect=CONNECT_SECONDS),
        )
        self._api = self._client.messages.with_raw_response

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        if self._model.startswith(_WITHOUT_STRICT):
            return "provider_unsupported"
        return strict.obstacle(request, "anthropic")

    async def complete(self, request: ModelRequest) -> ModelTurn:
        body = _body(self._model, request)
        body = with_cache_markers(body, self._cache, goes_on=bool(request.tools))
        return await self._endpoint.exchange(
            self._api.create(**body),
            _read_turn,
            _downgrade_reason if request.strict else None,
        )

    async def aclose(self) -> None:
        await self._client.close()


def _downgrade_reason(status: int, words: str) -> str | None:
    if status == 503:
        return "grammar_unavailable" if "grammar" in words.lower() else "service_unavailable"
    return strict.downgrade_reason(status, words)


def _body(model: str, request: ModelRequest) -> JsonObject:
    offered = strict.offered_tools(request, "anthropic")
    enforced = strict.enforced_answer(request, "anthropic")
    if not enforced and request.answer_schema is not None and fits_object(request.answer_schema):
        schema = as_object_schema(request.answer_schema)
        offered.append(strict.OfferedTool(ANSWER_TOOL, "Submit your final answer.", schema, False))
    tools = [_tool(tool) for tool in offered]
    caps = (cap for prefix, cap in _MAX_OUTPUT_TOKENS.items() if model.startswith(prefix))
    body: JsonObject = {
        "model": model,
        "max_tokens": next(caps, _DEFAULT_MAX_OUTPUT_TOKENS),
        "messages": _messages(request, has_tools=bool(tools)),
    }
    if request.system.strip():
        body["system"] = request.system
    if tools:
        body["tools"] = tools
    if enforced:
        body["output_config"] = {"format": {"type": "json_schema", "schema": enforced}}
    return body


def _tool(tool: strict.OfferedTool) -> JsonObject:
    sent = {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
    return {**sent, "strict": True} if tool.strict else sent


def _messages(request: ModelRequest, *, has_tools: bool) -> list[JsonObject]:
    history = [(turn, _blocks(turn)) for turn in request.turns]
    # Tool blocks are refused in a request without tools, so they are retold as text.
    retell = not has_tools and any(b["type"] == "tool_use" for _, bs in history for b in bs)
    dropped = _THINKING if retell or not request.keep_thinking else ()
    messages: list[JsonObject] = []
    for turn, blocks in history:
        content = [
            _as_text(block) if retell else block
            for block in blocks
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
        return [_text(turn.text)]
    if not isinstance(turn, ModelTurn):
        return [_tool_result(result) for result in turn.results]
    if turn.native is not None:
        return list(turn.native)
    return [_text(turn.text), *map(_tool_use, turn.tool_calls)]


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _safe_id(call_id: str) -> str:
    """A conversation begun with another provider may have ids that this one refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: f"_{ord(odd[0]):x}", call_id)


def _tool_use(call: ToolCall) -> JsonObject:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return {"type": "tool_use", "id": _safe_id(call.id), "name": call.name, "input": arguments}


def _tool_result(result: ToolResult) -> JsonObject:
    return {
        "type": "tool_result",
        "tool_use_id": _safe_id(result.call_id),
        "content": result.text if result.text.strip() else "(no output)",
        "is_error": result.is_error,
    }


def _as_text(block: JsonObject) -> JsonObject:
    if block["type"] == "tool_use":
        return _text(f"Tool call {block['id']}: {block['name']} {compact(block['input'])}")
    if block["type"] == "tool_result":
        outcome = "Error" if block["is_error"] else "Result"
        return _text(f"{outcome} of tool call {block['tool_use_id']}:\n{block['content']}")
    return block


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
    )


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
