"""The Responses format. A turn's `native` is its list of output items."""

from realm_grammar.values import Json, JsonObject
from realm_runtime.models import openai_parts as parts
from realm_runtime.models import strict
from realm_runtime.models.conversation import (
    PDF,
    Media,
    ModelRequest,
    ModelTurn,
    Stop,
    ToolTurn,
    Turn,
    UserTurn,
)
from realm_runtime.models.endpoint import ReportedError
from realm_runtime.models.schemas import fits_object

_WITHOUT_REASONING = ("gpt-3", "gpt-4", "chatgpt-", "ft:gpt-3", "ft:gpt-4")
_POLICY_ERRORS = ("invalid_prompt", "bio_policy", "misalignment_policy_violation")
_INCOMPLETE: dict[str | None, Stop] = {"content_filter": "refused", "steered": "discarded"}


def body(model: str, request: ModelRequest, marker: JsonObject) -> JsonObject:
    """The `marker`, if there is one, goes on the parts after which the prompt is cached."""
    # JSON mode looks for the word JSON in the input, and `instructions` is no part of that.
    system = _message("system", _content(request.system, (), marker))
    items = [system] if request.system.strip() else []
    items += (
        item for turn in request.turns for item in _items(turn, request.keep_thinking, marker)
    )
    sent: JsonObject = {"model": model, "input": items, "store": False}
    if not model.startswith(_WITHOUT_REASONING):
        sent["include"] = ["reasoning.encrypted_content"]
    if tools := strict.offered_tools(request, "openai"):
        # Left out, `strict` would be true.
        sent["tools"] = [
            {"type": "function", **parts.function(t), "strict": t.strict} for t in tools
        ]
    if schema := strict.enforced_answer(request, "openai"):
        sent["text"] = {"format": {"type": "json_schema", **parts.answer_format(schema)}}
    elif (
        not (request.tools or request.wants_text)
        and fits_object(request.answer_schema)
        and "json" in request.system.lower()
    ):
        sent["text"] = {"format": {"type": "json_object"}}
    return sent | parts.given(
        temperature=request.temperature,
        reasoning=request.effort and {"effort": request.effort},
        max_output_tokens=request.max_output_tokens,
    )


def _content(text: str, media: tuple[Media, ...], marker: JsonObject) -> Json:
    if not (media or marker):
        return text
    return parts.marked([p for each in media for p in _attached(each)], "input_text", text, marker)


def _attached(media: Media) -> list[JsonObject]:
    url = parts.data_url(media)
    if media.media_type == PDF:
        return [{"type": "input_file", "filename": parts.pdf_name(media), "file_data": url}]
    name = {"type": "input_text", "text": f"Attached: {media.name}"}
    return [name, {"type": "input_image", "image_url": url, "detail": "auto"}]


def _message(role: str, content: Json) -> JsonObject:
    return {"type": "message", "role": role, "content": content}


def _items(turn: Turn, keep_thinking: bool, marker: JsonObject) -> list[JsonObject]:
    if isinstance(turn, UserTurn):
        return [_message("user", _content(turn.text, turn.media, marker if turn.is_shared else {}))]
    if isinstance(turn, ToolTurn):
        return [
            {
                "type": "function_call_output",
                "call_id": r.call_id,
                "output": _content(parts.result_text(r), r.images, {}),
            }
            for r in turn.results
        ]
    if keep_thinking and turn.keep_thinking and _can_replay(turn):
        return list(turn.native)
    # Rebuilt items have no ids, which would tie them to the reasoning that is left out.
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": parts.arguments_text(call),
        }
        for call in turn.tool_calls
    ]
    said = [
        _message("assistant", _text_of([item])) | parts.given(phase=item.get("phase"))
        for item in (turn.native if isinstance(turn.native, list) else ())
        if item["type"] == "message"
    ] or [_message("assistant", turn.text)]
    return [*(each for each in said if each["content"].strip()), *calls]


def _text_of(messages: list[JsonObject]) -> str:
    said = (part for message in messages for part in message["content"])
    return "\n".join(part["text"] for part in said if part["type"] == "output_text")


def _can_replay(turn: ModelTurn) -> bool:
    """Nothing is stored, so reasoning must carry its content. It must also lead to something."""
    items = turn.native
    if not isinstance(items, list) or not items or items[-1]["type"] == "reasoning":
        return False
    call_ids = [item.get("call_id") for item in items if item["type"] == "function_call"]
    return call_ids == [call.id for call in turn.tool_calls] and all(
        item.get("encrypted_content") for item in items if item["type"] == "reasoning"
    )


def read_turn(request: ModelRequest, reply: Json) -> ModelTurn:
    usage = parts.read_usage(reply.get("usage"), "input_tokens", "output_tokens")
    model = str(reply.get("model") or "")
    if error := reply.get("error"):
        if isinstance(error, dict) and error.get("code") in _POLICY_ERRORS:
            return ModelTurn(stop="refused", usage=usage, model=model, detail=error["code"])
        raise ReportedError(error)
    items = reply["output"]
    if not isinstance(items, list):
        raise TypeError("output is not a list")
    messages = [item for item in items if item["type"] == "message"]
    # Commentary tells what the model is about to do. It is never an answer, whatever it looks like.
    final = [each for each in messages if each.get("phase") != "commentary"]
    sent = ((item.get("call_id"), item) for item in items if item["type"] == "function_call")
    calls = parts.read_calls(request, sent)
    said = (part for message in messages for part in message["content"])
    refused = [part.get("refusal") for part in said if part["type"] == "refusal"]
    reason = (reply.get("incomplete_details") or {}).get("reason")
    stop = "refused" if refused else _stop(reply, reason)
    return ModelTurn(
        text=parts.without_thoughts(_text_of(final)),
        tool_calls=calls,
        stop="paused" if stop == "done" and messages and not (final or calls) else stop,
        usage=usage,
        model=model,
        native=items,
        detail=str(refused[0] if refused else reason or reply["status"]),
        service_tier=str(reply.get("service_tier") or ""),
    )


def _stop(reply: JsonObject, reason: str | None) -> Stop:
    if reply["status"] == "incomplete":
        return _INCOMPLETE.get(reason, "cut_off")
    if reply["status"] != "completed":
        return "discarded"
    is_cut = any(item.get("status") == "incomplete" for item in reply["output"])
    return "cut_off" if is_cut else "done"
