"""A loopback Messages API with scripted replies, refusing what Anthropic is known to refuse."""

import base64
import hashlib
import itertools
import json
import re
from dataclasses import replace

from support.loopback import LoopbackServer, Reply
from support.wire_schemas import dangling_references, subschemas

KEY = "sk-ant-loopback-key"
MODEL = "claude-sonnet-5-5"
_NOT_STRICT = {"minimum", "maximum", "minLength", "maxLength", "maxItems", "oneOf", "not"}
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
        return self.answer(body, headers["anthropic-version"])

    def answer(self, body, version):
        if body.get("model") not in self._models:
            return error(404, f"model: {body.get('model')}")
        if "temperature" in body and version == "2026-10-21":
            return error(400, "temperature: Extra inputs are not permitted")
        if paths := list(_oversized_images(body)):
            refusal = error(400, "At least one of the image dimensions exceed max allowed size")
            refusal.body["error"]["details"] = {
                "error_code": "image_dimensions_too_large",
                "paths": paths,
            }
            return refusal
        checks = (_setting_faults, _tool_faults, _strict_faults, _cache_faults, _history_faults)
        if fault := next((fault for check in checks for fault in check(body)), None):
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
    tools = [_unmarked(tool) for tool in request.get("tools", [])]
    texts = [request.get("system", []), *(entry["content"] for entry in earlier)]
    bound = [block["thinking"], tools, [list(map(_unmarked, _blocks(t))) for t in texts]]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def _blocks(content):
    return [text(content)] if isinstance(content, str) else content


def _unmarked(block):
    return {key: value for key, value in block.items() if key != "cache_control"}


def marked_blocks(body):
    contents = [body.get("tools", []), body.get("system", [])]
    contents += [entry["content"] for entry in body["messages"]]
    return [block for content in contents for block in _blocks(content) if "cache_control" in block]


def _setting_faults(body):
    effort, is_old = body.get("output_config", {}).get("effort"), "-4-5" in body["model"]
    if "temperature" in body and re.search(r"claude-\w+-(4-[78]|5)", body["model"]):
        yield "temperature is deprecated for this model"
    if effort not in (None, "low", "medium", "high", "xhigh", "max"):
        yield "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'"
    if effort and is_old and "opus" not in body["model"]:
        yield "This model does not support the effort parameter"


def _oversized_images(body):
    """A PNG's width follows its first 16 bytes."""
    for at, entry in enumerate(body["messages"]):
        for place, block in enumerate(_blocks(entry["content"])):
            for inner, part in enumerate(_blocks(block.get("content", ""))):
                head = base64.b64decode(part["source"]["data"])[:20] if "source" in part else b""
                if head[12:16] == b"IHDR" and int.from_bytes(head[16:]) > 8000:
                    yield f"messages.{at}.content.{place}.content.{inner}"


def _cache_faults(body):
    marked = marked_blocks(body)
    if len(marked) > 4:
        yield "a maximum of 4 blocks with cache_control may be provided"
    lifetimes = [block["cache_control"].get("ttl", "5m") for block in marked]
    if not set(lifetimes) <= {"1h", "5m"} or lifetimes != sorted(lifetimes):
        yield "cache_control: ttl is 5m or 1h, and 1h may not follow 5m"
    for block in marked:
        if block["cache_control"].get("type") != "ephemeral":
            yield "cache_control: type must be ephemeral"
        if "thinking" in block.get("type", "") or block.get("text") == "":
            yield "cache_control cannot be set on thinking or empty text"


def _strict_faults(body):
    schemas = [tool["input_schema"] for tool in body.get("tools", []) if tool.get("strict")]
    if len(schemas) > 20:
        yield "too many strict tools"
    if "format" in body.get("output_config", {}):
        schemas.append(body["output_config"]["format"]["schema"])
    nodes = [node for schema in schemas for node in subschemas(schema)]
    if sum(len(n.get("properties", {}).keys() - set(n.get("required", ()))) for n in nodes) > 24:
        yield "too many optional parameters"
    for node in nodes:
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        yield from (f"{keyword} is not supported" for keyword in node.keys() & _NOT_STRICT)
    for schema in schemas:
        yield from dangling_references(schema)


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
        yield from dangling_references(schema)


def _history_faults(body):
    messages = body["messages"]
    if not messages or messages[0]["role"] != "user":
        yield "messages: the first message must be the user's"
    awaited = []
    for index, entry in enumerate(messages):
        blocks = _blocks(entry["content"])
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
    if kind == "tool_use" and not re.fullmatch(r"[A-Za-z0-9_-]+", block["id"]):
        yield "tool_use.id: does not match the pattern"
    if kind == "tool_use" and not body.get("tools"):
        yield "requests with tool_use blocks must define tools"
    if kind == "tool_result" and block.get("is_error") and not block.get("content"):
        yield "tool_result: content cannot be empty if is_error is true"
    if kind == "thinking" and block.get("signature") != _signature(block, body, earlier):
        yield "The thinking block is bound to a different conversation"
