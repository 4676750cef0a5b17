"""Puts a streamed reply together, into the body that an unstreamed one would have had."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from realm_grammar.values import Json, JsonObject
from realm_runtime.models.sent_calls import StreamedCalls, arguments_in, joined

_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_LAST_RESPONSE_EVENTS = ("response.completed", "response.incomplete", "response.failed")
LAST_EVENTS = ("message_stop", "error", *_LAST_RESPONSE_EVENTS)
DONE = {"done": "[DONE]"}
"""This event stands for the line that ends a Chat Completions stream."""
_CHAT_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")


class Unfinished(Exception):
    """The stream ended before the reply did."""


def messages(events: Sequence[JsonObject]) -> JsonObject:
    message: JsonObject = {}
    blocks: list[tuple[JsonObject, defaultdict[str, list[str]]]] = []
    open_at: dict[Json, defaultdict[str, list[str]]] = {}  # Some gateways use an index again.
    for event in events:
        match event.get("type"):
            case "error":
                return event
            case "message_start":
                message = event["message"]
            case "content_block_start":
                open_at[event.get("index")] = pieces = defaultdict[str, list[str]](list)
                blocks.append((event["content_block"], pieces))
            case "content_block_delta" if key := _DELTAS.get(event["delta"]["type"]):
                pieces = open_at.get(event.get("index"), blocks[-1][1])
                pieces[key].append(event["delta"][key])
            case "message_delta":
                usage = _given(message.get("usage")) | _given(event.get("usage"))
                message |= event["delta"] | {"usage": usage}
    if not message.get("stop_reason"):
        raise Unfinished
    for block, pieces in blocks:
        for key, texts in pieces.items():
            if key == "partial_json":
                block["input"] = arguments_in(texts) or block.get("input") or {}
            else:
                block[key] = (block.get(key) or "") + joined(texts)
    return message | {"content": [block for block, _ in blocks]}


def responses(events: Sequence[JsonObject]) -> JsonObject:
    items, pieces = [], defaultdict[Json, list[str]](list)
    for event in events:
        if (kind := event.get("type")) == "response.output_item.done":
            items.append(event["item"])
        elif kind == "response.function_call_arguments.delta":
            pieces[event.get("item_id")].append(event["delta"])
        elif kind in _LAST_RESPONSE_EVENTS:
            whole: JsonObject = event["response"]
            for item in (items := whole.get("output") or items):
                if item.get("id") in pieces and item.get("arguments") in (None, "", "{}"):
                    item["arguments"] = joined(pieces[item["id"]])
            return whole | {"output": items}
        elif kind == "error" or event.get("error"):
            return {"error": event.get("error") or event}
    raise Unfinished


def chat(tools: Collection[str], events: Sequence[JsonObject]) -> JsonObject:
    """`tools` are the names that a call may have."""
    reply: JsonObject = {}
    choice: JsonObject = {}
    texts: defaultdict[str, list[str]] = defaultdict(list)
    fragments, details = list[JsonObject](), list[JsonObject]()
    for event in events:
        reply |= _filled(event)
        for part in (event.get("choices") or ())[:1]:
            choice |= _filled(part)
            delta = _given(part.get("delta"))
            for key in _CHAT_TEXTS:
                if key in delta:
                    texts[key].append(text_of(delta[key]))
            for detail in delta.get("reasoning_details", ()):
                _add_detail(details, detail)
            fragments += delta.get("tool_calls", ())
    has_ended = choice.get("finish_reason") or (choice and events[-1] == DONE)
    if not (has_ended or choice.get("error") or reply.get("error")):
        raise Unfinished
    message: JsonObject = {key: joined(pieces) for key, pieces in texts.items()}
    calls = StreamedCalls(fragments, tools).whole()
    message |= _filled({"tool_calls": calls, "reasoning_details": details})
    # Some servers send the whole message at the end, or each piece again. The deltas count.
    whole = message | _filled(choice.get("message")) | _filled(message)
    return reply | {"choices": [choice | {"message": whole}]}


def text_of(content: Json) -> str:
    """A Chat Completions content, which some servers send in parts."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] == "text")


def _add_detail(details: list[JsonObject], part: JsonObject) -> None:
    """OpenRouter streams one signed thought as many entries."""
    last = details[-1] if details else {}
    is_same = all(last.get(key) == part.get(key) for key in ("type", "index"))
    if last and is_same and "data" not in part:
        texts = (key for key in ("text", "summary") if part.get(key))
        last |= _filled(part) | {key: joined([last.get(key) or "", part[key]]) for key in texts}
    else:
        details.append(part)


def _given(fields: JsonObject | None) -> JsonObject:
    return {key: value for key, value in (fields or {}).items() if value is not None}


def _filled(fields: JsonObject | None) -> JsonObject:
    return {key: value for key, value in (fields or {}).items() if value}
