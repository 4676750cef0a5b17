"""The loop's limits, through the real Anthropic SDK and a real tool server."""

import json

import pytest

import realm
from realm_compiler.program.plan import Step
from realm_runtime.workers.agent.wording import limit_reached
from support.anthropic_server import (
    MODEL,
    AnthropicServer,
    error,
    message,
    submit,
    text,
    thinking,
    tool_use,
)
from support.tool_server import declaration
from support.workflows import COUNT, agent, compiled

GOOD, BAD = {"count": 1}, {"count": "one"}


@pytest.fixture
def drive(tmp_path, home):
    def drive(replies, *, times=1, environ=None, options=None, **keys):
        servers = {"mcp_servers": [declaration()]} if "tools" in keys else {}
        workflow = compiled(tmp_path, {"a": agent(input_schema=COUNT, **keys)}, **servers)
        choice = realm.AgentOptions(realm.ModelChoice("anthropic", MODEL), **(options or {}))
        with (
            AnthropicServer(replies) as model,
            realm.Realm(home, environ=model.env | (environ or {})) as store,
        ):
            run = store.start(workflow)
            for _ in range(times):
                run = store.drive(run.run_id, choice)
            record = store.inspect(run.run_id)
            return run, model.requests, [*record["evidence"], *record["unfinished"], None][0]

    return drive


def echo(words="hello"):
    return tool_use("test__echo", {"text": words})


def test_five_calls_with_two_left_run_two_and_then_demand_the_answer(drive):
    replies = [message(thinking(), *(echo() for _ in range(5))), message(submit(GOOD))]
    run, requests, attempt = drive(replies, tools=["test:echo"], max_tool_calls=2)
    assert run.phase == "completed"
    assert len(attempt["tool_calls"]) == 2
    *results, demand = requests[-1]["messages"][-1]["content"]
    assert [result["is_error"] for result in results] == [False, False, True, True, True]
    assert demand["text"] == limit_reached(Step(name="s", description="", execution="agent"))
    assert [tool["name"] for tool in requests[-1]["tools"]] == ["__realm_submit__"]
    assert "thinking" not in json.dumps(requests[-1])


def test_a_refused_answer_uses_up_a_call(drive):
    replies = [message(submit(BAD)), message(submit(GOOD))]
    run, requests, attempt = drive(replies, tools=["test:echo"], max_tool_calls=1)
    assert run.phase == "completed"
    assert "/count must be integer" in json.dumps(requests[1])
    assert limit_reached(Step(name="s", description="", execution="agent")) in json.dumps(
        requests[1]
    )
    assert attempt["cost"]["requests"] == 2


def test_an_unlisted_tool_is_recorded_and_counted_but_not_called(drive):
    replies = [message(tool_use("test__die")), message(submit(GOOD))]
    run, requests, attempt = drive(replies, tools=["test:echo"], max_tool_calls=1)
    assert run.phase == "completed"
    assert "Its tools: test__echo" in attempt["tool_calls"][0]["error"]
    assert limit_reached(Step(name="s", description="", execution="agent")) in json.dumps(
        requests[1]
    )


def test_a_call_that_times_out_is_reported_and_the_next_one_works(drive):
    replies = [message(tool_use("test__hang")), message(echo()), message(submit(GOOD))]
    _, _, attempt = drive(replies, tools=["test:hang", "test:echo"], tool_timeout=1)
    timed_out, echoed = attempt["tool_calls"]
    assert "timed out" in timed_out["error"]
    assert echoed["result"]["content"][0]["text"] == "hello"


def test_a_model_that_will_not_stop_calling_tools_is_stopped(drive):
    run, requests, attempt = drive(lambda _: message(echo()), tools=["test:echo"], max_tool_calls=1)
    assert (run.phase, run.diagnostics[0].code) == ("running", "MODEL_NO_ANSWER")
    assert (len(requests), len(attempt["tool_calls"])) == (3, 1)


@pytest.mark.parametrize("retries", [0, 2])
def test_repair_rounds_are_bounded_and_leave_the_run_open(drive, retries):
    run, requests, _ = drive(lambda _: message(submit(BAD)), options={"schema_retries": retries})
    assert len(requests) == retries + 1
    assert (run.phase, run.diagnostics[0].details["kind"]) == ("running", "validation_rejected")


def test_refusals_add_up_across_drives_until_the_step_fails(drive):
    run, requests, _ = drive(lambda _: message(submit(BAD)), times=2)
    assert (run.phase, len(requests)) == ("failed", 6)


def test_a_model_that_always_adds_prose_is_asked_once_more(drive):
    run, requests, _ = drive(lambda _: message(text('Fertig: {"count": 1}')))
    assert (run.phase, run.diagnostics[0].code, len(requests)) == ("running", "MODEL_NO_ANSWER", 2)


def test_each_try_at_the_answer_may_be_sent_back_once_for_its_prose(drive):
    words = ['So: {"count": "one"}', '{"count": "one"}', 'Sorry: {"count": 1}', '{"count": 1}']
    assert drive([message(text(each)) for each in words])[0].step_outputs == {"a": GOOD}


def test_after_the_last_call_a_send_back_names_no_tool_that_is_not_offered(drive):
    replies = [message(echo()), message(text('So: {"count": 1}')), message(submit(GOOD))]
    run, requests, _ = drive(replies, tools=["test:echo"], max_tool_calls=1)
    assert run.phase == "completed" and "__realm_decline__" not in json.dumps(requests[2])
    assert "say why" in json.dumps(requests[2]["messages"][-1])


@pytest.mark.parametrize(
    ("words", "recorded", "quoted"),
    [("plain", True, True), ("plain", False, False), ("plum-7341-" * 4, True, False)],
)
def test_broken_json_goes_back_and_is_quoted_only_if_it_may_be_recorded(
    drive, words, recorded, quoted
):
    broken = f'{{"note": "{words}"x", "inner": {{"count": 7}}}}'
    run, requests, _ = drive(
        [message(text(broken)), message(submit(GOOD))],
        environ={"TOKEN": "plum-7341-" * 4},
        options={"record_model_text": recorded},
    )
    told = json.dumps(requests[1]["messages"][-1])
    assert run.step_outputs == {"a": GOOD}
    assert f"broken at line 1, column {len(words) + 12}" in told
    assert (words[:5] in told) == quoted


def test_a_cut_off_reply_is_not_accepted_even_if_it_parses(drive):
    run, _, attempt = drive([message(submit(GOOD), stop="max_tokens")])
    assert run.phase == "running"
    assert "cut off" in run.diagnostics[0].message
    assert attempt["cost"]["output_tokens"] == 5


def test_a_continued_step_repeats_no_request_and_no_call(drive):
    replies = [message(thinking("hm"), echo()), error(400), message(submit(GOOD))]
    run, requests, attempt = drive(replies, tools=["test:echo"], times=2)
    assert run.phase == "completed"
    assert requests[2] == requests[1]
    assert len(attempt["tool_calls"]) == 1


def test_a_secret_reaches_neither_the_model_nor_the_record(drive):
    replies = [message(echo("plum-7341")), message(submit(GOOD))]
    _, requests, attempt = drive(
        replies, environ={"TOKEN": "plum-7341"}, tools=["test:echo"], prompt="Use plum-7341."
    )
    assert attempt["prompt"] == "Use [REDACTED]."
    assert requests[1]["messages"][-1]["content"][0]["content"] == "[REDACTED]"
    assert attempt["tool_calls"][0]["args"] == {"text": "[REDACTED]"}


def test_a_conversation_that_no_longer_fits_starts_over(drive):
    replies = [message(submit({})), error(400, "prompt is too long"), message(submit(GOOD))]
    run, requests, _ = drive(replies, tools=["test:echo"], times=2)
    assert (run.phase, requests[2]) == ("completed", requests[0])


def test_a_conversation_that_may_have_had_an_effect_goes_on_from_where_it_was(drive):
    replies = [message(echo()), error(400, "prompt is too long"), message(submit(GOOD))]
    run, requests, _ = drive(replies, tools=["test:echo"], times=2)
    assert (run.phase, requests[2]) == ("completed", requests[1])


def test_a_driver_that_loses_its_lease_stops_and_does_not_pay_again(drive):
    environ = {"REALM_LEASE_SECONDS": "0.0001"}
    run, requests, _ = drive(lambda _: message(submit(GOOD), delay=0.1), environ=environ)
    assert (run.phase, run.diagnostics[0].code) == ("running", "STATE_CLAIM_LOST")
    assert len(requests) <= 1
