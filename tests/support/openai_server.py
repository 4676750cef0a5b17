"""Loopback Responses and Chat Completions with scripted replies, refusing what OpenAI refuses."""

import hashlib
import itertools
import json
import re
from dataclasses import replace

from support.loopback import LoopbackServer, Reply
from support.wire_schemas import dangling_references, subschemas

KEY = "sk-loopback-key"
MODEL = "gpt-6-luna"
_numbers = itertools.count(1)


def text(words, phase=None):
    part = {"type": "output_text", "text": words, "annotations": []}
    return {
        "type": "message",
        "id": f"msg_{next(_numbers)}",
        "role": "assistant",
        "status": "completed",
        "content": [part],
    } | ({"phase": phase} if phase else {})


def refusal(words):
    return text("") | {"content": [{"type": "refusal", "refusal": words}]}


def reasoning():
    item_id = f"rs_{next(_numbers)}"
    return {"type": "reasoning", "id": item_id, "summary": [], "encrypted_content": _seal(item_id)}


def function_call(name, arguments=None):
    number = next(_numbers)
    ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
    return {"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments or {})}


def response(*items, incomplete=None, usage=None, **fields):
    body = {
        "id": "resp_loopback",
        "object": "response",
        "created_at": 0,
        "model": MODEL,
        "status": "incomplete" if incomplete else "completed",
        "incomplete_details": incomplete and {"reason": incomplete},
        "error": None,
        "output": list(items),
        "usage": usage or {"input_tokens": 10, "output_tokens": 5},
    }
    return Reply(body | fields)


def chat_call(name, arguments=None):
    function = {"name": name, "arguments": json.dumps(arguments or {})}
    return {"id": f"call_{next(_numbers)}", "type": "function", "function": function}


def completion(content=None, *calls, finish=None, usage=None, **fields):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls) or None, **fields}
    reason = finish or ("tool_calls" if calls else "stop")
    body = {
        "object": "chat.completion",
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 5} if usage is None else usage,
    }
    return Reply(body)


def error(status, words="failed", code=None, headers=None):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return Reply({"error": {"message": words, "type": kind, "code": code}}, status, headers or {})


class OpenAIServer(LoopbackServer):
    """`replies` is a list of Reply, or a function from a request's body to one.

    With `key=None` it asks for no key, like a local server.
    """

    def __init__(self, replies=(), models=(MODEL,), key=KEY):
        super().__init__()
        queue = iter(()) if callable(replies) else iter(replies)
        spent = error(400, "the loopback server has no reply left")
        self._reply_to = replies if callable(replies) else lambda body: next(queue, spent)
        self._models = models
        self._key = key
        self._reasoning_before = {}

    @property
    def base_url(self):
        return f"{self.url}/v1"

    @property
    def env(self):
        return {"OPENAI_API_KEY": self._key or "", "OPENAI_BASE_URL": self.base_url}

    def respond(self, path, headers, body):
        if self._key and (sent := headers.get("authorization")) != f"Bearer {self._key}":
            return error(401, f"Incorrect API key provided: {sent}", "invalid_api_key")
        return self.answer(body, path)

    def answer(self, body, path):
        checks = {"/v1/responses": self._responses_faults, "/v1/chat/completions": _chat_faults}
        if (path := path.partition("?")[0]) not in checks:
            return error(404, "not found")
        if body.get("model") not in self._models:
            return error(404, f"The model {body.get('model')} does not exist", "model_not_found")
        if fault := next(checks[path](body), None):
            return error(400, fault)
        reply = self._reply_to(body)
        if isinstance(reply.body, dict) and reply.body.get("object") == "response":
            return self._issued(reply, body)
        return reply

    def _issued(self, reply, request):
        items = [dict(item) for item in reply.body["output"]]
        for before, item in itertools.pairwise(items):
            if before["type"] == "reasoning":
                self._reasoning_before[item["id"]] = before["id"]
        if "reasoning.encrypted_content" not in request.get("include", ()):
            for item in items:
                item.pop("encrypted_content", None)
        return replace(reply, body=reply.body | {"output": items})

    def _responses_faults(self, body):
        items = [{"type": "message"} | item for item in body["input"]]
        wanted = body.get("text", {}).get("format", {})
        if "prompt_cache_options" in body and body["model"].startswith(("gpt-4", "gpt-5.4")):
            yield "prompt_cache_options is not supported on this model"
        yield from _tool_faults([{"strict": True} | tool for tool in body.get("tools", [])])
        if wanted.get("type") == "json_schema":
            yield from _strict_faults(wanted["schema"])
        if wanted.get("type") == "json_object" and "json" not in json.dumps(items).lower():
            yield "input messages must contain the word 'json' to use json_object"
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            needed = self._reasoning_before.get(item.get("id"))
            if needed and before.get("id") != needed:
                yield f"{item['id']} was provided without its required reasoning item"
            if item["type"] == "reasoning" and item.get("encrypted_content") != _seal(item["id"]):
                yield f"{item['id']} not found: items are not kept when store is false"
            if item["type"] == "reasoning" and "id" not in after:
                yield f"{item['id']} was provided without its required following item"
        calls = [item["call_id"] for item in items if item["type"] == "function_call"]
        outputs = [item["call_id"] for item in items if item["type"] == "function_call_output"]
        if sorted(set(calls)) != sorted(outputs) or len(calls) != len(outputs):
            yield "each function call needs an id of its own and one output"


def _seal(item_id):
    return hashlib.sha256(item_id.encode()).hexdigest()


def _chat_faults(body):
    if body.get("tools") == []:
        yield "tools: [] is too short"
    yield from _tool_faults([tool["function"] for tool in body.get("tools", [])])
    if wanted := body.get("response_format", {}).get("json_schema"):
        yield from _strict_faults(wanted["schema"])
    if body["model"].startswith("gpt-5.4") and body.get("tools") and body.get("reasoning_effort"):
        yield "Function tools with reasoning_effort are not supported. Use /v1/responses instead."
    roles = [message["role"] for message in body["messages"]]
    if ("tool", "user") in itertools.pairwise(roles):
        yield "Unexpected role 'user' after role 'tool'"
    awaited, seen = [], set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                yield "a tool message must answer a call of the message before it"
            awaited.remove(message["tool_call_id"])
            continue
        if awaited:
            yield "tool_calls must be followed by a tool message for each"
        for call in message.get("tool_calls", ()):
            if not call.get("id") or call["id"] in seen:
                yield "each tool call needs an id of its own"
            if not isinstance(call["function"]["arguments"], str):
                yield "arguments must be a string"
            seen.add(call["id"])
            awaited.append(call["id"])
    if awaited:
        yield "tool_calls must be followed by a tool message for each"


def _tool_faults(functions):
    for function in functions:
        schema = function["parameters"]
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", function["name"]):
            yield f"invalid name {function['name']}"
        if schema.get("type") != "object" or "properties" not in schema:
            yield "parameters must be an object with properties"
        if schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
            yield "parameters may not have oneOf, anyOf, allOf, enum or not at the top level"
        if any(node.get("type") == "array" and "items" not in node for node in subschemas(schema)):
            yield "array schema missing items"
        yield from _strict_faults(schema) if function.get("strict") else dangling_references(schema)


def _strict_faults(schema):
    yield from dangling_references(schema)
    for node in subschemas(schema):
        refused = node.keys() & {"allOf", "oneOf", "not", "if", "uniqueItems"}
        yield from (f"{keyword} is not permitted" for keyword in refused)
        if node.get("type") != "object":
            continue
        if node.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        if "required" not in node or set(node["required"]) != set(node["properties"]):
            yield "required must list every property"
