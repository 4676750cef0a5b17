"""Puts a streamed reply together, into the body that an unstreamed one would have had."""

from collections import defaultdict
from collections.abc import Sequence

from realm_grammar.values import Json, JsonObject, parse_json

_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_LAST_RESPONSE_EVENTS = ("response.completed", "response.incomplete", "response.failed")
LAST_EVENTS = ("message_stop", "error", *_LAST_RESPONSE_EVENTS)
_CHAT_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")


class Unfinished(Exception):
    """The stream ended before the reply did."""


def messages(events: Sequence[JsonObject]) -> JsonObject:
    message: JsonObject = {}
    blocks: dict[int, JsonObject] = {}
    pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "error":
                return event
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta" if key := _DELTAS.get(event["delta"]["type"]):
                pieces[event["index"], key].append(event["delta"][key])
            case "message_delta":
                usage = _given(message.get("usage")) | _given(event.get("usage"))
                message |= event["delta"] | {"usage": usage}
    if not message.get("stop_reason"):
        raise Unfinished
    for (index, key), texts in pieces.items():
        if key != "partial_json":
            blocks[index][key] = (blocks[index].get(key) or "") + _joined(texts)
        elif text := _joined(texts).strip():
            blocks[index]["input"] = _parsed(text)
    return message | {"content": list(blocks.values())}


def responses(events: Sequence[JsonObject]) -> JsonObject:
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    for event in events:
        if event.get("type") in _LAST_RESPONSE_EVENTS:
            whole: JsonObject = event["response"]
            return whole | {"output": whole.get("output") or items}
        if event.get("type") == "error" or event.get("error"):
            return {"error": event.get("error") or event}
    raise Unfinished


def chat(events: Sequence[JsonObject]) -> JsonObject:
    reply: JsonObject = {}
    choice: JsonObject = {}
    texts: defaultdict[str, list[str]] = defaultdict(list)
    calls, details = _Calls(), list[JsonObject]()
    for event in events:
        reply |= _given(event)
        for part in (event.get("choices") or ())[:1]:
            choice |= {key: value for key, value in part.items() if value}
            delta = _given(part.get("delta"))
            for key in _CHAT_TEXTS:
                if key in delta:
                    texts[key].append(text_of(delta[key]))
            for detail in delta.get("reasoning_details", ()):
                _add_detail(details, detail)
            for call in delta.get("tool_calls", ()):
                calls.add(call)
    if not (choice.get("finish_reason") or choice.get("error") or reply.get("error")):
        raise Unfinished
    message: JsonObject = {key: _joined(pieces) for key, pieces in texts.items()}
    message |= _given({"tool_calls": calls.whole() or None, "reasoning_details": details or None})
    return reply | {"choices": [choice | {"message": message}]}


def text_of(content: Json) -> str:
    """A Chat Completions content, which some servers send in parts."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] == "text")


class _Calls:
    """Some servers give every call the same `index`, or none."""

    def __init__(self) -> None:
        self._all: list[tuple[JsonObject, list[Json]]] = []
        self._newest: dict[Json, tuple[JsonObject, list[Json]]] = {}

    def add(self, delta: JsonObject) -> None:
        index, function = delta.get("index"), _given(delta.get("function"))
        call, pieces = self._newest.get(index, ({}, []))
        has_other_id = delta.get("id") and call.get("id") not in (None, delta["id"])
        begins_again = function.get("name") and function.get("arguments") and _are_whole(pieces)
        if not call or has_other_id or begins_again:
            call, pieces = self._newest[index] = {"function": {}}, []
            self._all.append((call, pieces))
        call |= {key: delta[key] for key in ("id", "extra_content") if delta.get(key)}
        if function.get("name"):
            call["function"]["name"] = function["name"]
        pieces.append(function.get("arguments", ""))

    def whole(self) -> list[JsonObject]:
        for call, pieces in self._all:
            is_object = isinstance(pieces[-1], dict)
            call["function"]["arguments"] = pieces[-1] if is_object else _joined(pieces)
        return [call for call, _ in self._all]


def _are_whole(pieces: list[Json]) -> bool:
    last = pieces[-1] if pieces else ""
    if isinstance(last, dict):
        return True
    return last.rstrip().endswith("}") and isinstance(_parsed(_joined(pieces)), dict)


def _add_detail(details: list[JsonObject], part: JsonObject) -> None:
    """OpenRouter streams one signed thought as many entries."""
    last = details[-1] if details else {}
    is_same = all(last.get(key) == part.get(key) for key in ("type", "index"))
    if last and is_same and "data" not in part:
        texts = (key for key in ("text", "summary") if part.get(key))
        joined = {key: _joined([last.get(key) or "", part[key]]) for key in texts}
        last |= {key: value for key, value in part.items() if value} | joined
    else:
        details.append(part)


def _joined(pieces: Sequence[str]) -> str:
    """A delta may end between the halves of a surrogate pair."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _parsed(text: str) -> Json:
    try:
        return parse_json(text)
    except ValueError:
        return text


def _given(fields: JsonObject | None) -> JsonObject:
    return {key: value for key, value in (fields or {}).items() if value is not None}
