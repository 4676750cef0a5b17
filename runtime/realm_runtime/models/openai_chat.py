"""The Chat Completions format. A turn's `native` is its message, an object."""

from realm_grammar.values import Json, JsonObject
from realm_runtime.models import openai_parts as parts
from realm_runtime.models import strict
from realm_runtime.models.conversation import ModelRequest, ModelTurn, Stop, ToolTurn, UserTurn
from realm_runtime.models.endpoint import ReportedError

_THINKING = ("reasoning_content", "reasoning", "reasoning_details")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "eos", "eos_token"), "done"),
    "length": "cut_off",
    "model_length": "context_full",
    "content_filter": "refused",
}


def body(model: str, request: ModelRequest) -> JsonObject:
    sent: JsonObject = {"model": model, "messages": _messages(request)}
    if tools := strict.offered_tools(request, "openai"):
        sent["tools"] = [_tool(tool) for tool in tools]
    elif schema := strict.enforced_answer(request, "openai"):
        answer_format = parts.answer_format(schema)
        sent["response_format"] = {"type": "json_schema", "json_schema": answer_format}
    return sent


def _tool(tool: strict.OfferedTool) -> JsonObject:
    marked = {"strict": True} if tool.strict else {}
    return {"type": "function", "function": parts.function(tool) | marked}


def _messages(request: ModelRequest) -> list[JsonObject]:
    messages: list[JsonObject] = []
    if request.system.strip():
        messages.append({"role": "system", "content": request.system})
    for turn in request.turns:
        if isinstance(turn, ToolTurn):
            messages += (
                {"role": "tool", "tool_call_id": r.call_id, "content": parts.result_text(r)}
                for r in turn.results
            )
        elif not isinstance(turn, UserTurn):
            if turn.text.strip() or turn.tool_calls:
                messages.append(_assistant(turn, request.keep_thinking))
        elif messages and messages[-1]["role"] == "user":
            # Many chat templates refuse two messages in a row from the user.
            messages[-1]["content"] += f"\n\n{turn.text}"
        else:
            messages.append({"role": "user", "content": turn.text})
    return messages


def _assistant(turn: ModelTurn, keep_thinking: bool) -> JsonObject:
    """Rebuilt, as servers send calls in shapes that they would refuse. Thinking is kept as is."""
    native = turn.native if keep_thinking and isinstance(turn.native, dict) else {}
    message: JsonObject = {"role": "assistant", "content": turn.text}
    message |= {key: native[key] for key in _THINKING if native.get(key)}
    calls: list[JsonObject] = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": parts.arguments_text(call)},
        }
        for call in turn.tool_calls
    ]
    for call, original in zip(calls, native.get("tool_calls") or (), strict=False):
        if "extra_content" in original:  # Gemini signs its thinking here.
            call["extra_content"] = original["extra_content"]
    return message | {"tool_calls": calls} if calls else message


def read_turn(request: ModelRequest, reply: Json) -> ModelTurn:
    if error := reply.get("error") or reply["choices"][0].get("error"):
        raise ReportedError(error)
    choice = reply["choices"][0]
    message = choice["message"]
    calls = ((call.get("id"), call["function"]) for call in message.get("tool_calls") or ())
    # A reason that we do not know gives no assurance that the reply is whole.
    stop = _STOPS.get(choice.get("finish_reason"), "discarded")
    return ModelTurn(
        text=parts.without_thoughts(_text(message.get("content"))),
        tool_calls=parts.read_calls(request, calls),
        stop="refused" if message.get("refusal") else stop,
        usage=parts.read_usage(reply.get("usage"), "prompt_tokens", "completion_tokens"),
        model=str(reply.get("model") or ""),
        native=message,
    )


def _text(content: Json) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] == "text")
