"""What a drive does on each wire format and cloud, through the real SDKs and a real tool server."""

import json
import socketserver
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

import realm
from realm_compiler.program.plan import Step
from realm_runtime.workers.agent.wording import limit_reached
from support import openai_server as gpt
from support.clouds import CLOUDS, GEMINI, INVOKE_MODEL
from support.loopback import Reply
from support.tool_server import declaration
from support.wires import CHAT, MESSAGES, RESPONSES, named, why_stopped
from support.workflows import COUNT, agent, compiled

GOOD, BAD = '{"count": 1}', '{"count": "one"}'
TWO_QUICK_TRIES = {"max_attempts": 2, "backoff": "fixed", "base_delay_ms": 1}


@pytest.fixture(params=[MESSAGES, RESPONSES, CHAT, *CLOUDS], ids=named)
def wire(request):
    return request.param


@pytest.fixture
def drive(wire, tmp_path, home):
    def drive(replies=(), *, url=None, model=None, key=None, timeout=60, **keys):
        servers = {"mcp_servers": [declaration()]} if "tools" in keys else {}
        step = agent(**{"input_schema": COUNT, "retry": TWO_QUICK_TRIES, **keys})
        workflow = compiled(tmp_path, {"a": step}, **servers)
        with wire.server(replies) as server:
            keyed = {"key": key} if key else {}
            choice, environ = wire.connect(url or server.url, model or wire.model, **keyed)
            if wire is GEMINI and "structured_output" in keys:
                choice = replace(choice, base_url=environ["GEMINI_BASE_URL"], strict_base_url=True)
            with realm.Realm(home, environ=environ) as store:
                options = realm.AgentOptions(choice, llm_timeout=timeout)
                run = store.drive(store.start(workflow).run_id, options)
                record = store.inspect(run.run_id)
        return run, server.requests, [*record["evidence"], *record["unfinished"], None][0]

    return drive


def test_a_tool_round_trip_sends_thinking_back(wire, drive):
    replies = [wire.echoes("one"), wire.says(GOOD)]
    run, requests, _ = drive(replies, tools=["test:echo"])
    assert run.step_outputs == {"a": {"count": 1}}
    assert wire.results(requests[1]) == ["one"]
    assert wire.thinking in json.dumps(requests[1])
    assert not any("tool_choice" in request for request in requests)


def test_calls_over_the_limit_are_answered_and_the_closing_request_is_bare(wire, drive):
    replies = [wire.echoes(*"abcde"), wire.says(GOOD)]
    run, requests, attempt = drive(replies, tools=["test:echo"], max_tool_calls=2)
    assert (run.phase, len(attempt["tool_calls"])) == ("completed", 2)
    results = wire.results(requests[1])
    assert results[:2] == ["a", "b"]
    assert ["limit" in result for result in results[2:]] == [True] * 3
    assert limit_reached(Step(name="s", description="", execution="agent")) in json.dumps(
        requests[1]
    )
    assert (wire.thinking in json.dumps(requests[1])) == (wire in (CHAT, GEMINI))
    assert "__realm_decline__" not in json.dumps(requests[1])
    assert "test__echo" not in json.dumps(requests[1].get("tools"))


def test_a_cut_off_call_is_not_run(wire, drive):
    run, _, attempt = drive([wire.echoes("one", cut=True)], tools=["test:echo"])
    assert why_stopped(run) == "cut_off"
    assert not attempt.get("tool_calls")


def test_a_refused_answer_is_repaired_and_both_requests_are_counted(wire, drive):
    run, requests, attempt = drive([wire.says(BAD), wire.says(GOOD)])
    assert run.phase == "completed"
    assert "/count must be integer" in json.dumps(requests[1])
    counts = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    assert [attempt["cost"][name] for name in counts] == [20, 10, 12, 2]


def test_an_empty_reply_is_asked_for_again(wire, drive):
    assert drive([wire.says(""), wire.says(GOOD)])[0].phase == "completed"


@pytest.mark.parametrize(
    ("wire", "reply", "kind"),
    [
        (MESSAGES, MESSAGES.says(GOOD, "max_tokens"), "cut_off"),
        (MESSAGES, MESSAGES.says(GOOD, "model_context_window_exceeded"), "context_full"),
        (MESSAGES, MESSAGES.says(GOOD, "refusal"), "refused"),
        (MESSAGES, MESSAGES.says(GOOD, "schema_enforcement_failed"), "discarded"),
        (MESSAGES, MESSAGES.says(GOOD, "something_new"), "discarded"),
        (RESPONSES, RESPONSES.says(GOOD, "max_output_tokens"), "cut_off"),
        (RESPONSES, RESPONSES.says(GOOD, "max_messages"), "cut_off"),
        (RESPONSES, RESPONSES.says(GOOD, "reasoning_deadline_exceeded"), "cut_off"),
        (RESPONSES, RESPONSES.says(GOOD, "content_filter"), "refused"),
        (RESPONSES, RESPONSES.says(GOOD, "steered"), "discarded"),
        (RESPONSES, gpt.response(gpt.text(GOOD), gpt.refusal("No.")), "refused"),
        (RESPONSES, gpt.response(gpt.text(GOOD), status="cancelled"), "discarded"),
        (RESPONSES, gpt.response(status="failed", error={"code": "bio_policy"}), "refused"),
        (CHAT, CHAT.says(GOOD, "length"), "cut_off"),
        (CHAT, CHAT.says(GOOD, "content_filter"), "refused"),
        (CHAT, CHAT.says(GOOD, "abort"), "discarded"),
        (CHAT, gpt.completion(GOOD, refusal="No."), "refused"),
    ],
    ids=named,
)
def test_a_reply_that_is_not_whole_is_paid_for_but_not_accepted(drive, reply, kind):
    run, requests, attempt = drive([reply])
    assert (why_stopped(run), len(requests), attempt["cost"]["output_tokens"]) == (kind, 1, 5)


@pytest.mark.parametrize("wire", [MESSAGES], ids=named)
def test_a_paused_reply_is_continued(wire, drive):
    replies = [wire.says('{"count": 7}', "pause_turn"), wire.says(GOOD, "stop_sequence")]
    assert drive(replies)[0].step_outputs == {"a": {"count": 1}}


def test_strict_output_is_sent_without_what_the_provider_refuses(wire, drive):
    tags = {"type": "array", "items": {"type": "string", "minLength": 1}, "uniqueItems": True}
    schema = COUNT | {"required": ["tags"], "properties": {"tags": tags}}
    replies = [wire.says('{"tags": ["a", "a"]}'), wire.says('{"tags": ["a"]}')]
    run, requests, attempt = drive(replies, structured_output="strict", input_schema=schema)
    assert run.step_outputs == {"a": {"tags": ["a"]}}
    assert attempt["structured_output"] == {"requested": True, "sent": True}
    assert all(
        wire.enforced in json.dumps(r) and "__realm_submit__" not in str(r) for r in requests
    )


def test_a_rejected_schema_is_sent_again_without_strict(wire, drive):
    replies = [wire.error(400, "Invalid schema"), wire.says(GOOD)]
    run, requests, attempt = drive(replies, structured_output="strict")
    assert run.phase == "completed"
    assert [wire.enforced in json.dumps(request) for request in requests] == [True, False]
    downgraded = {"requested": True, "sent": False, "downgrade_reason": "api_rejected_schema"}
    assert attempt["structured_output"] == downgraded


@pytest.mark.parametrize(
    ("wire", "words", "reason"),
    [
        (MESSAGES, "Grammar compilation is unavailable", "grammar_unavailable"),
        (MESSAGES, "Try later", "service_unavailable"),
        (RESPONSES, "Try later", None),
        (CHAT, "Try later", None),
    ],
    ids=named,
)
def test_only_anthropic_downgrades_on_a_503(wire, drive, words, reason):
    _, _, attempt = drive([wire.error(503, words), wire.says(GOOD)], structured_output="strict")
    assert attempt["structured_output"].get("downgrade_reason") == reason


def test_a_wrong_key_is_named_but_not_shown(drive):
    run, requests, _ = drive(key="sk-wrong-key-4471")
    assert (why_stopped(run), len(requests)) == ("authentication", 1)
    assert "4471" not in run.diagnostics[0].message


def test_an_unknown_model_is_named(drive):
    run, requests, _ = drive(model="claude-nonesuch")
    assert (why_stopped(run), len(requests)) == ("unknown_model", 1)
    assert "nonesuch" in run.diagnostics[0].message


def test_an_overloaded_provider_gets_only_our_own_retries(wire, drive):
    run, requests, _ = drive(lambda _: wire.error(529))
    assert (why_stopped(run), len(requests)) == ("overloaded", 2)


@pytest.mark.parametrize("body", ["<html>Sign in</html>", {}, []], ids=str)
def test_a_200_that_is_no_reply_is_tried_again_and_named(wire, drive, body):
    run, requests, _ = drive(lambda _: Reply(body))
    kind = "broke_off" if wire is INVOKE_MODEL else "bad_reply"  # Its SDK calls any 200 a stream.
    assert (why_stopped(run), len(requests)) == (kind, 2)


@pytest.mark.parametrize(("reply", "kind"), [("too_long", "context_full"), ("no_credit", "quota")])
def test_what_a_second_request_cannot_mend_gets_none(wire, drive, reply, kind):
    run, requests, _ = drive(lambda _: getattr(wire, reply), structured_output="strict")
    assert (why_stopped(run), len(requests)) == (kind, 1)


class _Drip(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            self.request.recv(65536)
            self.request.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n")
            while not self.server.closing.wait(0.02):
                self.request.sendall(b" ")


@contextmanager
def dripping_server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Drip) as server:
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.closing.set()
            server.shutdown()


def test_a_dripping_reply_meets_the_deadline(drive):
    with dripping_server() as url:
        assert why_stopped(drive(url=url, timeout=0.2)[0]) == "connection_timeout"


def test_a_dead_port_is_named(drive):
    # Bound but not listening, so that no other process can take the port.
    with socketserver.TCPServer(("127.0.0.1", 0), _Drip, bind_and_activate=False) as dead:
        dead.server_bind()
        run, _, _ = drive(url=f"http://127.0.0.1:{dead.server_address[1]}")
    assert why_stopped(run) == "connection_error"
    assert "127.0.0.1" in run.diagnostics[0].message
