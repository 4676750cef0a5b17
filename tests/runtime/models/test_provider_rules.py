"""A step goes on whatever rules its provider has, and takes nothing for an answer that is none."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest

from realm_runtime.models.claude import traits_of
from realm_runtime.workers.agent.wording import RESULT_CLEARED
from support import anthropic_server as claude
from support import openai_server as gpt
from support.asking import outcomes
from support.loopback import EVENTS, Reply
from support.streaming import framed
from support.wires import CHAT, MESSAGES, RESPONSES, named, why_stopped

GOOD, PAGES = '{"count": 1}', ["library:page"]
QUICK = {"max_attempts": 2, "backoff": "fixed", "base_delay_ms": 1}


def on(*wires):
    return pytest.mark.parametrize("wire", wires, ids=named)


def page(n):
    return "library__page", {"n": n}


@on(MESSAGES)
@pytest.mark.parametrize(
    ("model", "settings", "sent", "is_told"),
    [
        ("claude-haiku-4-5", {"temperature": 0}, {"temperature": 0}, False),
        ("claude-sonnet-5-5", {"temperature": 0}, {}, True),
        ("claude-haiku-4-5", {"effort": "high"}, {}, True),
        ("claude-sonnet-5-5", {"effort": "none"}, {"output_config": {"effort": "low"}}, False),
        ("claude-opus-4-8", {"effort": "max"}, {"output_config": {"effort": "max"}, "thinking": {"type": "adaptive"}}, False),
    ],
)  # fmt: skip
def test_claude_is_sent_each_setting_as_it_takes_it(wire, bench, model, settings, sent, is_told):
    bench.choice = replace(bench.choice, model=model)
    assert bench.start(**settings).drive([wire.says(GOOD)]).phase == "completed"
    [request] = bench.requests
    assert {
        k: request[k] for k in ("temperature", "output_config", "thinking") if k in request
    } == sent
    assert ("SETTING_NOT_SENT" in bench.warnings) == is_told


@pytest.mark.parametrize(
    ("name", "cap", "lacks"),
    [
        ("anthropic.claude-opus-5-5", 64_000, ("temperature",)),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 64_000, ("effort",)),
        ("claude-opus-4-20250514", 32_000, ("effort",)),
        ("claude-opus-4-5@20251101", 64_000, ()),
        ("claude-3-5-haiku-latest", 8192, ("effort",)),
        ("kimi-k3", 16_384, ()),
    ],
)
def test_a_claude_model_is_known_under_any_of_its_names(name, cap, lacks):
    assert (traits_of(name).max_output_tokens, traits_of(name).lacks) == (cap, lacks)


@on(RESPONSES)
@pytest.mark.parametrize("commentary", ['{"count": 9}', "I will look first."])
def test_commentary_is_never_the_answer_and_goes_back_with_its_phase(wire, bench, commentary):
    aside = gpt.text(commentary, "commentary")
    replies = [gpt.response(aside), gpt.response(aside, gpt.text(GOOD, "final_answer"))]
    assert bench.start(structured_output="strict").drive(replies).step_outputs == {
        "a": {"count": 1}
    }
    assert bench.requests[1]["input"][-1]["phase"] == "commentary"


@on(RESPONSES)
def test_the_closing_request_keeps_the_phase(wire, bench):
    first = gpt.response(
        gpt.reasoning(), gpt.text("Reading.", "commentary"), gpt.function_call(*page(1))
    )
    bench.start(tools=PAGES, max_tool_calls=1).drive([first, wire.says(GOOD)])
    said = [item for item in bench.requests[1]["input"] if item.get("role") == "assistant"]
    assert [(item["content"], item["phase"]) for item in said] == [("Reading.", "commentary")]


@on(MESSAGES)
def test_a_changed_tool_does_not_jam_a_continued_step(wire, bench, monkeypatch):
    bench.start(tools=PAGES).drive([wire.calls(page(1)), wire.error(401)])
    monkeypatch.setattr("realm_runtime.tools.listing._text", lambda text: f"{text} Now faster.")
    assert bench.drive([wire.says(GOOD)]).phase == "completed"
    assert (bench.calls, "signature" in json.dumps(bench.requests[-1])) == (["1"], False)


def takes_turns(body):
    roles = [each["role"] for each in body["messages"] if each["role"] != "system"]
    return "tool" not in roles and all(one != other for one, other in pairwise(roles))


@on(CHAT)
@pytest.mark.parametrize(
    ("is_taken", "refusal"),
    [
        (takes_turns, gpt.error(400, "Conversation roles must alternate user/assistant/user/...")),
        (takes_turns, gpt.error(500, "Jinja Exception: Conversation roles must alternate")),
        (lambda body: body["messages"][0]["role"] == "user", gpt.error(400, "System role not supported")),
        (lambda body: body["messages"][0]["role"] == "user", gpt.error(400, "Developer instruction is not enabled")),
    ],
)  # fmt: skip
def test_any_order_of_roles_is_met(wire, bench, is_taken, refusal):
    turns = iter([wire.calls(page(1), page(2)), wire.calls(page(3)), wire.says(GOOD)])
    run = bench.start(tools=PAGES, max_tool_calls=3).drive(
        lambda it: next(turns) if is_taken(it) else refusal
    )
    assert (run.phase, sorted(bench.calls)) == ("completed", ["1", "2", "3"])
    assert len(bench.requests) == 4 and "page 3" in json.dumps(bench.requests[-1])


@on(CHAT)
@pytest.mark.parametrize(
    "refusal",
    [
        gpt.error(400, "Trying to keep the first 9100 tokens when context the overflows."),
        gpt.error(422, "`inputs` tokens + `max_new_tokens` must be <= 4096"),
        gpt.error(429, "Request too large for gpt on tokens per min (TPM): Limit 30000"),
        gpt.error(500, "Context size has been exceeded."),
        gpt.error(500, "the input is too long"),
        gpt.error(400, "Die Eingabe ist zu lang."),
    ],
    ids=lambda it: it.body["error"]["message"][:20],
)
def test_a_step_goes_on_whatever_the_words_for_too_long(wire, bench, refusal):
    turns = iter([*(wire.calls(page(n)) for n in (1, 2, 3)), wire.says(GOOD)])
    run = bench.start(size=6000, tools=PAGES, retry=QUICK).drive(
        lambda body: refusal if len(json.dumps(body)) > 16_000 else next(turns)
    )
    assert (run.phase, bench.calls) == ("completed", ["1", "2", "3"])
    assert "CONTEXT_CLEARED" in bench.warnings


@on(CHAT)
def test_a_refusal_that_is_not_about_length_clears_nothing(wire, bench):
    turns = iter([wire.calls(page(n)) for n in (1, 2, 3)])
    run = bench.start(size=6000, tools=PAGES).drive(lambda _: next(turns, gpt.error(400, "No.")))
    assert why_stopped(run) == "rejected"
    assert bench.drive([wire.says(GOOD)]).phase == "completed"
    assert RESULT_CLEARED not in json.dumps(bench.requests[-1])


@pytest.mark.parametrize(
    ("status", "words", "kind"),
    [
        (429, "Too many tokens, please wait. Or reduce the length of your prompt.", "rate_limited"),
        (503, "upstream: maximum context length lookup failed", "overloaded"),
        (502, "model_not_found, insufficient_quota", "overloaded"),
        (
            400,
            "`max_tokens` must be less than or equal to 8192, less than `context_window`",
            "rejected",
        ),
        (400, "Input image is too large", "rejected"),
        (400, "Invalid schema for function 'set_context_size': maximum is no number", "rejected"),
        (401, "The prompt is too long for a key that has expired", "authentication"),
    ],
)
def test_a_status_outranks_words(wire, status, words, kind):
    assert outcomes(wire, [wire.error(status, words)]) == [kind]


@pytest.mark.parametrize(
    ("wire", "event", "kind"),
    [
        (
            MESSAGES,
            {"type": "error", "error": {"type": "billing_error", "message": "No."}},
            "quota",
        ),
        (
            RESPONSES,
            {"type": "error", "code": "data_residency_mismatch", "message": "No."},
            "rejected",
        ),
        (RESPONSES, {"type": "error", "code": "image_parse_error", "message": "No."}, "rejected"),
    ],
    ids=named,
)
def test_a_lasting_fault_in_a_stream_is_not_tried_again(wire, event, kind):
    assert outcomes(wire, [Reply(framed(event), headers=EVENTS)]) == [kind]


@on(CHAT)
def test_azure_takes_effort_once_the_decline_tool_is_left_out(wire, bench):
    bench.choice = replace(bench.choice, model="gpt-5.4")
    assert bench.start(effort="low").drive([wire.says(GOOD)]).phase == "completed"
    assert (bench.requests[-1]["reasoning_effort"], "tools" in bench.requests[-1]) == ("low", False)


@on(CHAT)
def test_an_alias_can_choose_responses_and_name_a_deployment(wire, bench):
    bench.alias(model="openai:gpt-5.4", effort="low")
    run = bench.start(model="m", tools=PAGES).drive()
    assert "api: responses" in run.diagnostics[0].hint
    bench.alias(model="openai:gpt-5.4", effort="low", api="responses", deployment="spare")
    assert bench.drive([RESPONSES.says(GOOD)]).phase == "completed"
    assert (bench.server.received[-1].path, bench.requests[-1]["model"]) == (
        "/v1/responses",
        "spare",
    )


@on(CHAT)
def test_a_filtered_prompt_is_a_refusal(wire, bench):
    assert (
        why_stopped(bench.start().drive([gpt.error(400, "Filtered.", "content_filter")]))
        == "refused"
    )


@on(MESSAGES)
def test_only_the_image_that_is_refused_is_dropped(wire, bench):
    shots = [wire.calls(("library__picture", {"n": width})) for width in (10, 9000, 20)]
    run = bench.start(tools=["library:picture"]).drive([*shots, wire.says(GOOD)])
    results = [it["content"][0]["content"] for it in bench.requests[-1]["messages"][2::2]]
    assert (run.phase, [isinstance(each, list) for each in results]) == (
        "completed",
        [True, False, True],
    )


@on(MESSAGES)
def test_inference_kept_in_the_us_costs_a_tenth_more(wire, bench):
    usage = {"input_tokens": 1_000_000, "output_tokens": 0, "inference_geo": "us"}
    run = bench.start().drive([claude.message(claude.text(GOOD), usage=usage)], keep_limits=False)
    assert run.cost["usd"] == pytest.approx(2.2)
