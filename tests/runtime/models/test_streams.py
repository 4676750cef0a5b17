"""Streamed replies, through the real SDKs: nothing is taken from one that is not whole."""

import asyncio
import json
import socketserver
import threading
import time
from dataclasses import replace

import pytest

from realm_runtime.models import check_choice
from realm_runtime.models.conversation import ModelRequest, UserTurn
from support import anthropic_server as claude
from support import openai_server as gpt
from support.asking import chat_stream, outcomes
from support.loopback import EVENTS, Reply
from support.streaming import as_stream, framed
from support.wires import CHAT, MESSAGES, RESPONSES, named

ARGUMENTS = {"text": "é🙂"}


def test_a_stream_that_is_torn_at_any_byte_gives_the_whole_turn_or_none(wire):
    stream = as_stream(wire.calls(("t", ARGUMENTS)).body)
    # Every other one has no stated length, so its end looks orderly.
    headers = [EVENTS, EVENTS | {"content-length": None}]
    torn = [Reply(stream, headers=headers[at % 2], torn_at=at) for at in range(len(stream) + 1)]
    found = outcomes(wire, torn)
    first = next(at for at, each in enumerate(found) if each != "broke_off")
    ending = {MESSAGES: b'"stop_reason": "tool_use"', RESPONSES: b"response.completed"}
    assert first > stream.index(ending.get(wire, b'"finish_reason": "tool_calls"'))
    turns = [each for each in found if each != "broke_off"]
    assert {(t.stop, json.dumps(t.tool_calls[0].arguments)) for t in turns} == {
        ("done", json.dumps(ARGUMENTS))
    }
    assert found[-1].usage.output_tokens == 5


def test_a_stall_is_noticed(wire):
    reply = wire.says("{}")
    stalled = replace(reply, torn_at=len(as_stream(reply.body)) // 2, stalls=True)
    assert outcomes(wire, [stalled], stall_seconds=0.05) == ["stalled"]


@pytest.mark.parametrize(
    ("wire", "event"),
    [
        (MESSAGES, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        (RESPONSES, {"type": "error", "code": "server_error", "message": "Busy"}),
        (CHAT, {"error": {"code": 502, "message": "Busy"}}),
    ],
    ids=named,
)
def test_an_error_inside_a_stream_is_known_for_what_it_is(wire, event):
    begun = as_stream(wire.says("{}").body).decode().partition("\n\n")[0]
    assert outcomes(wire, [Reply(f"{begun}\n\n{framed(event)}", headers=EVENTS)]) == ["overloaded"]


def test_a_fault_in_mid_stream_is_not_taken_for_a_refusal_to_stream():
    broken = Reply(framed({"error": {"message": "The stream was interrupted"}}), headers=EVENTS)
    assert outcomes(CHAT, [broken]) == ["broke_off"]


@pytest.mark.parametrize("marks", [{}, {"index": 0}, {"index": 0, "id": ""}], ids=str)
def test_calls_that_a_server_does_not_number_stay_apart(marks):
    calls = ({**marks, "function": {"name": "t", "arguments": f'{{"n": {n}}}'}} for n in (1, 2))
    [turn] = outcomes(CHAT, [chat_stream(*({"tool_calls": [call]} for call in calls))])
    assert [call.arguments for call in turn.tool_calls] == [{"n": 1}, {"n": 2}]


def test_a_character_that_two_deltas_share_is_put_together():
    reply = chat_stream({"content": "\ud83d"}, {"content": "\ude42"}, finish="end_turn")
    [turn] = outcomes(CHAT, [reply])
    assert (turn.text, turn.stop) == ("🙂", "done")


def test_a_server_that_does_not_stream_is_understood(wire):
    whole = Reply(json.dumps(wire.says("{}").body), headers={"content-type": "application/json"})
    assert outcomes(wire, [whole])[0].text == "{}"


def test_thinking_that_only_the_total_counts_is_output():
    usage = {"prompt_tokens": 20, "completion_tokens": 424, "total_tokens": 1016}
    assert outcomes(CHAT, [gpt.completion("{}", usage=usage)])[0].usage.output_tokens == 996


def test_a_spend_limit_is_no_rate_limit():
    reply = claude.error(429)
    reply.body["error"]["details"] = {"error_code": "contract_spend_limit_reached"}
    assert outcomes(MESSAGES, [reply]) == ["quota"]


def test_comments_keep_a_stream_from_being_called_stalled():
    class Slow(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.request.sendall(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {}\n\n"
            )
            for _ in range(40):
                self.request.sendall(b": thinking\n\n")
                time.sleep(0.04)
            self.request.sendall(chat_stream({"content": "ok"}).body.encode() + b"data: [DONE]\n\n")
            self.request.recv(65536)

    with socketserver.TCPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        provider = check_choice(
            *CHAT.connect(f"http://127.0.0.1:{server.server_address[1]}", "m")
        )()
        request = ModelRequest("a", "", (UserTurn("Go."),), stall_seconds=1)
        assert asyncio.run(provider.complete(request)).text == "ok"
