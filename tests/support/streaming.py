"""A reply's body as the events in which its provider would stream it."""

import json


def as_stream(body):
    """None for what is no model's reply."""
    if not isinstance(body, dict):
        return None
    kinds = {"message": message_events, "response": _responses, "chat.completion": _chat}
    events = kinds.get(body.get("object") or body.get("type"))
    return events and "".join(map(framed, events(body))).encode(errors="backslashreplace")


def framed(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"


def _pieces(text):
    width = max(7, len(text) // 3)
    return [text[at : at + width] for at in range(0, len(text), width)]


def message_events(body):
    usage = body["usage"]
    begun = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": begun | {"stop_details": None}}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        empty = {key: "" for key in ("text", "thinking", "signature") if key in block}
        texts = {(f"{key}_delta", key): block[key] for key in empty}
        if "input" in block:
            empty["input"] = {}
            texts["input_json_delta", "partial_json"] = json.dumps(
                block["input"], ensure_ascii=False
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for (kind, key), text in texts.items():
            for piece in _pieces(text):
                delta = {"type": kind, key: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": body["stop_reason"], "stop_details": body.get("stop_details")}
    counts = {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": delta, "usage": counts}
    yield {"type": "message_stop"}


def _responses(body):
    yield {"type": "response.created", "response": body | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    ending = body["status"] if body["status"] in ("completed", "incomplete") else "failed"
    yield {"type": f"response.{ending}", "response": body}


def _chat(body):
    [choice] = body["choices"]
    message = choice["message"]

    def chunk(delta, finish=None):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": None}

    yield chunk({"role": "assistant"})
    for key, value in message.items():
        if key not in ("role", "tool_calls"):
            pieces = _pieces(value) if value and isinstance(value, str) else [value]
            yield from (chunk({key: piece}) for piece in pieces)
    for index, call in enumerate(message.get("tool_calls") or ()):
        sent = call["function"].get("arguments")
        first, *rest = ["", *_pieces(sent)] if isinstance(sent, str) else [sent]
        head = call | {"index": index, "function": call["function"] | {"arguments": first}}
        yield chunk({"tool_calls": [head]})
        for piece in rest:
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    yield body | {"object": "chat.completion.chunk", "choices": []}
    yield "[DONE]"
