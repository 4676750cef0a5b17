"""A loopback Messages API with scripted replies, refusing what Anthropic is known to refuse."""

import hashlib
import itertools
import json
import re
from dataclasses import replace

from support.loopback import LoopbackServer, Reply

KEY = "sk-ant-loopback-key"
MODEL = "claude-sonnet-5-5"
_call_numbers = itertools.count(1)


def text(words):
    return {"type": "text", "text": words}


def thinking(words=""):
    """The server signs it."""
    return {"type": "thinking", "thinking": words}


def tool_use(name, arguments=None):
    call_id = f"toolu_{next(_call_numbers)}"
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments or {}}


def submit(answer):
    return tool_use("__realm_submit__", answer)


def message(*blocks, stop=None, usage=None, delay=0):
    calls = any(block["type"] == "tool_use" for block in blocks)
    body = {
        "id": "msg_loopback",
        "type": "message",
        "role": "assistant",
        "content": list(blocks),
        "stop_reason": stop or ("tool_use" if calls else "end_turn"),
        "usage": usage or {"input_tokens": 10, "output_tokens": 5},
    }
    return Reply(body, delay=delay)


def error(status, words="failed", retry_after=None):
    kinds = {401: "authentication", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
    kind = kinds.get(status, "api" if status >= 500 else "invalid_request")
    body = {"type": "error", "error": {"type": f"{kind}_error", "message": words}}
    return Reply(body, status, {} if retry_after is None else {"retry-after": retry_after})


class AnthropicServer(LoopbackServer):
    """`replies` is a list of Reply, or a function from a request's body to one."""

    def __init__(self, replies=(), models=(MODEL,)):
        super().__init__()
        queue = iter(()) if callable(replies) else iter(replies)
        spent = error(400, "the loopback server has no reply left")
        self._reply_to = replies if callable(replies) else lambda body: next(queue, spent)
        self._models = models

    @property
    def env(self):
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}

    def respond(self, path, headers, body):
        if headers.get("authorization") != f"Bearer {KEY}":
            return error(401, "invalid API key")
        if path != "/v1/messages":
            return error(404, "not found")
        if body.get("model") not in self._models:
            return error(404, f"model: {body.get('model')}")
        if fault := next(itertools.chain(_tool_faults(body), _history_faults(body)), None):
            return error(400, fault)
        return _signed(self._reply_to(body), body)


def _signed(reply, request):
    if not isinstance(reply.body, dict) or reply.body.get("type") != "message":
        return reply
    content = [
        block | {"signature": _signature(block, request, request["messages"])}
        if block["type"] == "thinking"
        else block
        for block in reply.body["content"]
    ]
    return replace(reply, body=reply.body | {"content": content, "model": request["model"]})


def _signature(block, request, earlier):
    bound = [block["thinking"], request.get("system"), request.get("tools"), earlier]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def _tool_faults(body):
    tools = body.get("tools", [])
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: this model does not support forced tool use"
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tools: names must be unique"
    for tool in tools:
        schema = tool["input_schema"]
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", tool["name"]):
            yield f"tools: invalid name {tool['name']}"
        if schema.get("type") != "object" or "properties" not in schema:
            yield "input_schema: must be an object with properties"
        if schema.keys() & {"anyOf", "oneOf", "allOf"}:
            yield "input_schema does not support oneOf, allOf, or anyOf at the top level"


def _history_faults(body):
    messages = body["messages"]
    if not messages or messages[0]["role"] != "user":
        yield "messages: the first message must be the user's"
    awaited = []
    for index, entry in enumerate(messages):
        content = entry["content"]
        blocks = [text(content)] if isinstance(content, str) else content
        if not blocks:
            yield f"messages.{index}: content must be non-empty"
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(answered) != sorted(awaited):
            yield f"messages.{index}: each tool_use needs one tool_result in the next message"
        if any(block["type"] != "tool_result" for block in blocks[: len(answered)]):
            yield f"messages.{index}: tool_result blocks must come first"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            yield from _block_faults(block, body, messages[:index])
    if awaited:
        yield "messages: tool_use ids were found without tool_result blocks"


def _block_faults(block, body, earlier):
    kind = block["type"]
    if kind == "text" and not block["text"].strip():
        yield "text content blocks must contain non-whitespace text"
    if kind == "tool_use" and not body.get("tools"):
        yield "requests with tool_use blocks must define tools"
    if kind == "tool_result" and block.get("is_error") and not block.get("content"):
        yield "tool_result: content cannot be empty if is_error is true"
    if kind == "thinking" and block.get("signature") != _signature(block, body, earlier):
        yield "invalid signature in thinking block"
