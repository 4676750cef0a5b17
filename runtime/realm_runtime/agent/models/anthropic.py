"""Anthropic's Messages API."""

from collections.abc import Callable, Mapping
from functools import partial

from realm_grammar.values import Json, JsonObject, compact, parse_json
from realm_runtime.agent.conversation import (
    ANSWER_TOOL,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
    Stop,
    ToolCall,
    ToolResult,
    Turn,
    Usage,
    UserTurn,
)
from realm_runtime.agent.models.choice import ModelChoice, read_base_url, require_key, require_model
from realm_runtime.agent.models.failures import Failure
from realm_runtime.agent.models.schemas import as_object_schema, fits_object

_CONNECT_SECONDS = 30
_MAX_OUTPUT_TOKENS = {"claude-3-5": 8192, "claude-3-haiku": 4096, "claude-3-opus": 4096}
_DEFAULT_MAX_OUTPUT_TOKENS = 16384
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
    return partial(AnthropicProvider, require_model(choice), key, url)


class AnthropicProvider:
    def __init__(self, model: str, key: str, base_url: str) -> None:
        import anthropic

        self._model = model
        self._key = key
        self._client = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=base_url,
            max_retries=0,
            timeout=anthropic.Timeout(None, connect=_CONNECT_SECONDS),
        )

    def strict_obstacle(self, request: ModelRequest) -> str | None:
        return "provider_unsupported"

    async def complete(self, request: ModelRequest) -> ModelTurn:
        reply = await self._send(_body(self._model, request))
        try:
            return _read_turn(parse_json(reply))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._error(Failure.BAD_REPLY, reply.strip() or "an empty body") from None

    async def aclose(self) -> None:
        await self._client.close()

    async def _send(self, body: JsonObject) -> str:
        """The reply's own text: the SDK's parsed form is neither validated nor exact."""
        import anthropic

        try:
            raw = await self._client.messages.with_raw_response.create(**body)
        except anthropic.APIStatusError as error:
            detail = f"HTTP {error.status_code}, {_error_message(error.body)}"
            failure = Failure.of_status(error.status_code)
            if failure is Failure.REJECTED and "prompt is too long" in detail:
                failure = Failure.CONTEXT_FULL
            raise self._error(failure, detail, error.response.headers.get("retry-after")) from None
        except anthropic.APIConnectionError as error:
            timed_out = isinstance(error, anthropic.APITimeoutError)
            failure = Failure.CONNECTION_TIMEOUT if timed_out else Failure.CONNECTION_ERROR
            cause = str(error.__cause__ or "") or error.message
            raise self._error(failure, f"{self._client.base_url.host}, {cause}") from None
        return str(raw.http_response.text)

    def _error(self, failure: Failure, detail: str, wait: str | None = None) -> ProviderError:
        # A gateway may echo the key.
        detail = detail.replace(self._key, "[REDACTED]")
        return failure.error(f"Anthropic ({self._model})", detail, wait)


def _error_message(body: Json) -> str:
    match body:
        case {"error": {"message": str(message)}}:
            return message
    return str(body or "no reason given")


def _body(model: str, request: ModelRequest) -> JsonObject:
    tools = [_tool(tool.name, tool.description, tool.input_schema) for tool in request.tools]
    if request.answer_schema is not None and fits_object(request.answer_schema):
        tools.append(_tool(ANSWER_TOOL, "Submit your final answer.", request.answer_schema))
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
    return body


def _tool(name: str, description: str, schema: Json) -> JsonObject:
    return {"name": name, "description": description, "input_schema": as_object_schema(schema)}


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


def _tool_use(call: ToolCall) -> JsonObject:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _tool_result(result: ToolResult) -> JsonObject:
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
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
