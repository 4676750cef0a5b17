import asyncio
from dataclasses import replace

import pytest

from realm_grammar.diagnostics import RealmError
from realm_runtime.models import ModelChoice, check_choice
from realm_runtime.models.conversation import (
    ANSWER_TOOL,
    ModelRequest,
    ProviderError,
    ToolResult,
    ToolTurn,
    Usage,
    UserTurn,
)
from realm_runtime.tools.spec import ToolSpec
from support.anthropic_server import (
    MODEL,
    AnthropicServer,
    error,
    message,
    text,
    thinking,
    tool_use,
)
from support.loopback import Reply

CLAUDE = ModelChoice("anthropic", MODEL)
UNION = {"anyOf": [{"properties": {"a": {"type": "string"}}}, {"$ref": "#/anyOf/0"}]}
REQUEST = ModelRequest(
    "review[3]", "Be brief.", (UserTurn("Go"),), (ToolSpec("read", "notes:read", "Read", UNION),)
)


def ask(environ, request=REQUEST, choice=CLAUDE):
    async def once():
        provider = check_choice(choice, environ)()
        try:
            return await provider.complete(request)
        finally:
            await provider.aclose()

    return asyncio.run(once())


def after(turn):
    results = ToolTurn(tuple(ToolResult(call.id, "", is_error=True) for call in turn.tool_calls))
    return replace(REQUEST, turns=(*REQUEST.turns, turn, results, UserTurn("Go on")))


def test_thinking_is_replayed_until_the_tools_change():
    replies = [message(thinking(), text(""), tool_use("read")), *[message(text("ok"))] * 3]
    with AnthropicServer(replies) as server:
        turn = ask(server.env)
        assert ask(server.env, after(turn)).text == "ok"
        assert server.requests[1]["messages"][1]["content"][0] == turn.native[0]
        last = replace(after(turn), tools=(), answer_schema=UNION)
        with pytest.raises(ProviderError, match="different conversation"):
            ask(server.env, last)
        assert ask(server.env, replace(last, keep_thinking=False)).text == "ok"
        assert ask(server.env, replace(last, answer_schema={"type": "array"})).text == "ok"
        assert "tools" not in server.requests[-1]


def test_a_cut_off_reply_says_so_and_counts_cached_tokens():
    usage = {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 4}
    with AnthropicServer([message(text("{}"), stop="max_tokens", usage=usage)]) as server:
        turn = ask(server.env)
    assert (turn.stop, turn.usage) == ("cut_off", Usage(5, 2, 4))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (error(401), ("authentication", False, None)),
        (error(404), ("unknown_model", False, None)),
        (error(429, retry_after=7), ("rate_limited", True, 7)),
        (error(529, retry_after="soon"), ("overloaded", True, None)),
        (error(400, "prompt is too long"), ("context_full", False, None)),
        (Reply("<html>"), ("bad_reply", True, None)),
        (Reply({}), ("bad_reply", True, None)),
    ],
)
def test_a_failure_is_named_after_one_request(reply, expected):
    with AnthropicServer([reply]) as server, pytest.raises(ProviderError) as caught:
        ask(server.env)
    failed = caught.value
    assert (failed.diagnostic.details["kind"], failed.retryable, failed.retry_after) == expected
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("choice", "key", "code"),
    [
        (ModelChoice("other"), "k", "UNKNOWN_PROVIDER"),
        (CLAUDE, " ", "API_KEY_MISSING"),
        (ModelChoice("anthropic"), "k", "MODEL_MISSING"),
        (ModelChoice("script"), "", "SCRIPT_INVALID"),
    ],
)
def test_an_unusable_choice_is_refused(choice, key, code):
    with pytest.raises(RealmError) as caught:
        check_choice(choice, {"ANTHROPIC_API_KEY": key})
    assert caught.value.code == code


def test_a_script_plays_its_turns_then_runs_out(tmp_path):
    path = tmp_path / "turns.yaml"
    path.write_text("steps: {review: [{call: 'notes:read'}, {answer: {ok: true}}]}")
    choice = ModelChoice("script", script=str(path))
    first = ask({}, choice=choice)
    assert first.tool_calls[0].name == "read"
    second = ask({}, after(first), choice)
    assert [(c.name, c.arguments) for c in second.tool_calls] == [(ANSWER_TOOL, {"ok": True})]
    with pytest.raises(ProviderError, match="needs turn 3"):
        ask({}, replace(REQUEST, turns=(first, second)), choice)


def test_a_bad_script_names_its_file_and_fault(tmp_path):
    path = tmp_path / "turns.yaml"
    path.write_text("steps: {review: [{txet: hello}]}")
    with pytest.raises(RealmError, match=r"turns\.yaml.*txet"):
        check_choice(ModelChoice("script", script=str(path)), {})
