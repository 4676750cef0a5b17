"""What goes over the wire to each provider, one request at a time."""

import asyncio
import random
from copy import deepcopy
from dataclasses import replace

import jsonschema
import pytest

from realm_grammar.diagnostics import RealmError
from realm_runtime.models import ModelChoice, check_choice
from realm_runtime.models.conversation import (
    Caching,
    ModelRequest,
    ModelTurn,
    ProviderError,
    ToolCall,
    ToolResult,
    ToolTurn,
    UserTurn,
)
from realm_runtime.models.schemas import as_object_schema
from realm_runtime.tools.spec import ToolSpec
from support import anthropic_server as claude
from support import openai_server as gpt
from support.workflows import COUNT

WIRES = ["messages", "responses", "chat"]
PLAIN = ModelRequest("a", "Reply in JSON.", (UserTurn("Go"),), answer_schema=COUNT)


def with_tools(*schemas, **fields):
    tools = (ToolSpec(f"t{n}", f"test:t{n}", "A tool", s) for n, s in enumerate(schemas))
    return replace(PLAIN, tools=tuple(tools), **fields)


def after(request, turn):
    results = ToolTurn(tuple(ToolResult(call.id, "done") for call in turn.tool_calls))
    return replace(request, turns=(*request.turns, turn, results))


def serving(wire, *replies):
    ok = {
        "messages": claude.message(claude.text("ok")),
        "responses": gpt.response(gpt.text("ok")),
        "chat": gpt.completion("ok"),
    }
    replies = [*replies, *[ok[wire]] * 3]
    if wire == "messages":
        return claude.AnthropicServer(replies)
    return gpt.OpenAIServer(replies, key=None if wire == "chat" else gpt.KEY)


def opened(server, **settings):
    if isinstance(server, claude.AnthropicServer):
        return check_choice(ModelChoice("anthropic", claude.MODEL, **settings), server.env)()
    url = None if server.env["OPENAI_API_KEY"] else server.base_url
    return check_choice(ModelChoice("openai", gpt.MODEL, base_url=url, **settings), server.env)()


def ask(server, request=PLAIN, **settings):
    async def once():
        provider = opened(server, **settings)
        try:
            return await provider.complete(request)
        finally:
            await provider.aclose()

    return asyncio.run(once())


def test_responses_stores_nothing_and_asks_for_json_unless_there_are_tools():
    with serving("responses") as server:
        ask(server)
        ask(server, with_tools(COUNT))
    plain, tooled = server.requests
    assert (plain["store"], plain["text"]["format"]) == (False, {"type": "json_object"})
    assert ("text" in tooled, tooled["tools"][0]["strict"]) == (False, False)


def test_a_local_server_is_sent_no_key_and_no_extras(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-another-environment")
    with serving("chat") as server:
        ask(server)
    assert "authorization" not in server.received[0].headers
    assert server.requests[0].keys() == {"model", "messages", "stream", "stream_options"}


@pytest.mark.parametrize(
    ("wire", "cache", "keyed"),
    [("responses", "auto", True), ("responses", "off", False), ("chat", "short", True)],
)
def test_the_cache_key_follows_the_fixed_prefix(wire, cache, keyed):
    with serving(wire) as server:
        for change in ({}, {"turns": (UserTurn("Other"),)}, {"system": "Other JSON."}):
            ask(server, replace(PLAIN, **change), prompt_cache=cache)
    first, same, other = (request.get("prompt_cache_key") for request in server.requests)
    assert (first == same, first != other) == (True, keyed)


def test_the_odd_calls_of_local_servers_are_tolerated():
    calls = [
        {"function": {"name": "t0", "arguments": {"count": 1}}},
        {"id": "call00001", "function": {"name": "t0", "arguments": ""}},
        {"id": "x", "function": {"name": "t0", "arguments": "{broken"}},
    ]
    reply = gpt.completion(None, *calls, finish="stop", usage={})
    request = with_tools(COUNT)
    with serving("chat", reply, reply) as server:
        for _ in range(2):
            request = after(request, turn := ask(server, request))
        assert ask(server, request).text == "ok"
    assert [call.arguments for call in turn.tool_calls] == [{"count": 1}, {}, "{broken"]
    assert turn.usage is None


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ('<think>{"count": 7}</think>{}', "{}"),
        ('Maybe {"count": 7}\n</think>\n{}', "{}"),
        ('<think>{"count": 7}', ""),
        ('{"tag": "<think></think>"}', '{"tag": "<think></think>"}'),
    ],
)
def test_thoughts_are_no_part_of_the_text(sent, kept):
    with serving("chat", gpt.completion(sent)) as server:
        assert ask(server).text == kept


@pytest.mark.parametrize(
    ("wire", "native"),
    [
        ("messages", None),
        ("chat", [gpt.reasoning(), gpt.function_call("t0")]),
        ("responses", {"role": "assistant", "reasoning_content": "Hm."}),
    ],
)
def test_a_turn_from_another_wire_format_is_rebuilt(wire, native):
    turn = ModelTurn("So.", (ToolCall("functions.t0:0", "t0", {}),), native=native)
    with serving(wire) as server:
        assert ask(server, after(with_tools(COUNT), turn)).text == "ok"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (gpt.error(429, headers={"retry-after-ms": 1500, "retry-after": 2}), ("rate_limited", 1.5)),
        (gpt.error(429, headers={"retry-after-ms": "x", "retry-after": 2}), ("rate_limited", 2)),
        (gpt.response(status="failed", error={"code": "server_error"}), ("overloaded", None)),
    ],
)
def test_a_passing_failure_can_be_retried(reply, expected):
    with serving("responses", reply) as server, pytest.raises(ProviderError) as caught:
        ask(server)
    assert caught.value.retryable
    assert (caught.value.diagnostic.details["kind"], caught.value.retry_after) == expected


@pytest.mark.parametrize(("is_long", "ttl"), [(False, None), (True, "1h")])
def test_cache_markers_move_with_the_tail_and_leave_thinking_alone(is_long, ttl):
    request = with_tools(COUNT, caching=Caching(True, True, True, is_long))
    replies = [claude.message(claude.thinking(), claude.tool_use("t0")) for _ in range(5)]
    with serving("messages", *replies) as server:
        for _ in replies:
            before = deepcopy(request)
            turn = ask(server, request)
            assert request == before
            request = after(request, turn)
    last = server.requests[-1]
    marked = claude.marked_blocks(last)
    assert [block["cache_control"].get("ttl") for block in marked] == [ttl] * 3
    assert last["messages"][-1]["content"][-1] in marked


@pytest.mark.parametrize(
    ("wire", "schema", "strict_tools"),
    [
        ("messages", COUNT, 20),
        ("messages", COUNT | {"required": [], "properties": dict.fromkeys("abcde", COUNT)}, 4),
        ("responses", COUNT, 25),
        ("responses", {"type": "object", "additionalProperties": False}, 25),
    ],
)
def test_only_eligible_tools_within_the_limits_are_strict(wire, schema, strict_tools):
    with serving(wire) as server:
        ask(server, with_tools({"type": "object"}, *[schema] * 25, strict=True))
    marks = [bool(tool.get("strict")) for tool in server.requests[0]["tools"]]
    assert (marks[0], sum(marks)) == (False, strict_tools)


@pytest.mark.parametrize(
    ("wire", "asked", "reason"),
    [
        ("messages", replace(PLAIN, answer_schema=COUNT | {"required": []}), None),
        ("responses", replace(PLAIN, answer_schema=COUNT | {"required": []}), "gate_ineligible"),
        ("messages", replace(PLAIN, answer_schema=None), "gate_ineligible"),
        ("messages", with_tools({"type": "object"}), "gate_ineligible"),
        ("chat", PLAIN, "compat_endpoint"),
    ],
)
def test_the_obstacle_to_strict_output_is_named(wire, asked, reason):
    with serving(wire) as server:
        assert opened(server).strict_obstacle(asked) == reason


def test_a_reference_into_an_unenforced_keyword_stays_reachable():
    either = {"oneOf": [{"type": "string", "maxLength": 3}, {"type": "null"}]}
    properties = {"maxLength": either, "b": {"$ref": "#/properties/maxLength/oneOf/0"}}
    schema = COUNT | {"required": ["b"], "properties": properties}
    with serving("messages") as server:
        ask(server, replace(PLAIN, answer_schema=schema, strict=True))
    sent = server.requests[0]["output_config"]["format"]["schema"]
    assert sent["properties"].keys() == properties.keys()
    assert not jsonschema.Draft202012Validator(sent).is_valid({"b": 1})


@pytest.mark.parametrize("wire", WIRES)
def test_schemas_that_providers_refuse_are_adapted(wire):
    union = {"oneOf": [COUNT, {"properties": {"again": {"$ref": "#/oneOf/0"}}}]}
    listed = {"properties": {"any": {"type": "array"}}, "not": {"required": ["x"]}}
    with serving(wire) as server:
        assert ask(server, with_tools(union, listed, {})).text == "ok"


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(
    ("schema", "keyword"),
    [
        ({"type": "string"}, "type"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "$ref"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "$ref"),
        ({"anyOf": 3}, "anyOf"),
    ],
)
def test_a_schema_that_cannot_be_adapted_stops_before_any_request(wire, schema, keyword):
    with serving(wire) as server, pytest.raises(ProviderError) as caught:
        ask(server, with_tools(schema))
    assert all(word in caught.value.diagnostic.message for word in ("test:t0", f"'{keyword}'"))
    assert server.requests == []


def test_an_adapted_schema_accepts_what_its_branches_describe():
    rng = random.Random(6)
    samples = {"string": "x", "integer": 1, "null": None}
    for _ in range(100):
        kinds = [{name: rng.choice(list(samples)) for name in rng.sample("abc", 2)} for _ in "123"]
        branches = [{"properties": {n: {"type": t} for n, t in kind.items()}} for kind in kinds]
        branches[0]["properties"]["z"] = {"$ref": f"#/anyOf/{rng.randrange(3)}"}
        original = deepcopy(schema := {"anyOf": branches})
        adapted = jsonschema.Draft202012Validator(as_object_schema(schema))
        assert schema == original
        for kind in kinds:
            assert adapted.is_valid({name: samples[t] for name, t in kind.items()} | {"z": {}})


@pytest.mark.parametrize(
    "choice",
    [
        ModelChoice("script", "m", base_url="http://127.0.0.1/v1"),
        ModelChoice("openai", "m", base_url="127.0.0.1:8080"),
        ModelChoice("openai", "m", strict_base_url=True),
        ModelChoice("openai", "m", prompt_cache="ever"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(choice):
    with pytest.raises(RealmError) as caught:
        check_choice(choice, {})
    assert caught.value.code == "PROVIDER_SETTING_INVALID"
