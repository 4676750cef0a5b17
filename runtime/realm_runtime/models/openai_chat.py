"""The Chat Completions format. A turn's `native` is its message, an object."""

import math

from realm_grammar.values import Json, JsonObject
from realm_runtime.models import openai_parts as parts
from realm_runtime.models import streams, strict
from realm_runtime.models.chat_roles import add_user
from realm_runtime.models.conversation import (
    PDF,
    Media,
    ModelRequest,
    ModelTurn,
    Stop,
    ToolCall,
    ToolTurn,
    Usage,
    UserTurn,
)
from realm_runtime.models.endpoint import ReportedError

_THINKING = ("reasoning_content", "reasoning", "reasoning_details")
_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "eos", "eos_token"), "done"),
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use", "tool_call", "complete"), "done"),
    **dict.fromkeys(("length", "max_tokens"), "cut_off"),
    "model_length": "context_full",
    "content_filter": "refused",
}


def body(model: str, request: ModelRequest, marker: JsonObject) -> JsonObject:
    """The `marker`, if there is one, goes on the parts after which the prompt is cached."""
    sent: JsonObject = {"model": model, "messages": _messages(request, marker)}
    if tools := strict.offered_tools(request, "openai"):
        sent["tools"] = [_tool(tool) for tool in tools]
    if schema := strict.enforced_answer(request, "openai"):
        answer_format = parts.answer_format(schema)
        sent["response_format"] = {"type": "json_schema", "json_schema": answer_format}
    return sent | parts.given(
        temperature=request.temperature,
        reasoning_effort=request.effort,
        max_tokens=request.max_output_tokens,
    )


def _tool(tool: strict.OfferedTool) -> JsonObject:
    marked = {"strict": True} if tool.strict else {}
    return {"type": "function", "function": parts.function(tool) | marked}


def _messages(request: ModelRequest, marker: JsonObject) -> list[JsonObject]:
    messages: list[JsonObject] = []
    if request.system.strip():
        messages.append({"role": "system", "content": _content(UserTurn(request.system), marker)})
    for before, turn in zip((None, *request.turns), request.turns, strict=False):
        if isinstance(turn, ToolTurn):
            messages += (
                {"role": "tool", "tool_call_id": r.call_id, "content": parts.result_text(r)}
                for r in turn.results
            )
            # A tool's message can hold only text.
            if images := tuple(image for result in turn.results for image in result.images):
                shown = UserTurn("These images are part of the tool results.", images)
                add_user(messages, _content(shown, {}))
        elif isinstance(turn, UserTurn):
            gap = "" if isinstance(before, UserTurn) and before.is_shared else "\n\n"
            add_user(messages, _content(turn, marker if turn.is_shared else {}), gap)
        elif turn.text.strip() or turn.tool_calls:
            messages.append(_assistant(turn))
    # A server that thinks wants the field beside every call, also where it sent none.
    if any("reasoning_content" in message for message in messages):
        for message in (message for message in messages if "tool_calls" in message):
            message.setdefault("reasoning_content", "")
    return messages


def _content(turn: UserTurn, marker: JsonObject) -> Json:
    if not (turn.media or marker):
        return turn.text
    attached = [part for each in turn.media for part in _attached(each)]
    return parts.marked(attached, "text", turn.text, marker)


def _attached(media: Media) -> list[JsonObject]:
    url = parts.data_url(media)
    if media.media_type == PDF:
        return [{"type": "file", "file": {"filename": parts.pdf_name(media), "file_data": url}}]
    name = {"type": "text", "text": f"Attached: {media.name}"}
    return [name, {"type": "image_url", "image_url": {"url": url}}]


def _assistant(turn: ModelTurn) -> JsonObject:
    """Rebuilt, as servers send calls in shapes that they would refuse. Thinking is kept as is."""
    native = turn.native if isinstance(turn.native, dict) else {}
    message: JsonObject = {"role": "assistant", "content": turn.text}
    message |= {key: native[key] for key in _THINKING if native.get(key) is not None}
    calls: list[JsonObject] = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": parts.arguments_text(call)},
        }
        for call in turn.tool_calls
    ]
    signed = [each for each in native.get("tool_calls") or () if each.get("extra_content")]
    by_id = {each.get("id"): each for each in signed}
    for call, original in zip(calls, native.get("tool_calls") or (), strict=False):
        # Gemini signs its thinking here. A call whose id was replaced goes by its place.
        is_named = any(each.get("id") == call["id"] for each in native["tool_calls"])
        if extra := (by_id.get(call["id"], {}) if is_named else original).get("extra_content"):
            call["extra_content"] = extra
    return message | {"tool_calls": calls} if calls else message


def read_turn(request: ModelRequest, reply: Json) -> ModelTurn:
    if error := reply.get("error") or reply["choices"][0].get("error"):
        raise ReportedError(error)
    choice = reply["choices"][0]
    message = choice["message"]
    sent = [(call.get("id"), call["function"]) for call in message.get("tool_calls") or ()]
    usage = parts.read_usage(reply.get("usage"), "prompt_tokens", "completion_tokens")
    calls, reason = parts.read_calls(request, sent), choice.get("finish_reason")
    # A reason that we do not know gives no assurance that the reply is whole.
    stop = _STOPS.get(str(reason).lower(), "discarded")
    if not reason and _shows_its_end(request, calls, usage):
        stop = "done"
    return ModelTurn(
        text=parts.without_thoughts(streams.text_of(message.get("content"))),
        tool_calls=calls,
        stop="refused" if message.get("refusal") else stop,
        usage=usage,
        model=str(reply.get("model") or ""),
        native=message,
        detail=str(
            message.get("refusal") or (f"finish_reason {reason}" if reason else "no finish_reason")
        ),
        service_tier=str(reply.get("service_tier") or ""),
    )


def _shows_its_end(request: ModelRequest, calls: tuple[ToolCall, ...], usage: Usage | None) -> bool:
    """Say whether a reply without a finish_reason can be told from one that was cut short.

    A server counts tokens only at the end. Without a count, only JSON shows that it is whole.
    """
    if usage:
        return usage.output_tokens < (request.max_output_tokens or math.inf)
    if not calls:
        return not request.wants_text
    schemas = {tool.name: tool.input_schema for tool in request.tools}
    return bool(calls[-1].arguments or not schemas.get(calls[-1].name, {}).get("properties"))
