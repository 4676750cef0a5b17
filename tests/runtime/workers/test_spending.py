"""Cost, budgets, retries, fan-out, recording and spans."""

import json
import os
import pty
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import realm
from realm_runtime.interpreter.events import Entry, ModelReplied
from realm_runtime.views import Spending
from support.anthropic_server import MODEL, AnthropicServer, error, message, submit, tool_use
from support.cli import REALM
from support.forked import relayed
from support.tool_server import declaration
from support.workflows import COUNT, agent, compiled, scripted, write_script, write_workflow

USAGE = {"input_tokens": 1_000_000, "output_tokens": 0}
UNPRICED = "claude-not-yet-listed"
ECHO = {"a": agent(tools=["test:echo"], input_schema=COUNT)}


@pytest.fixture
def model(home):
    replies = []

    def next_reply(_request):
        return replies.pop(0) if replies else message(submit({"count": 1}), usage=USAGE)

    with AnthropicServer(next_reply, models=(MODEL, UNPRICED)) as server:
        server.replies = replies
        with realm.Realm(home, environ=server.env) as server.store:
            yield server


def options(name=MODEL, **limits):
    return realm.AgentOptions(realm.ModelChoice("anthropic", name), **limits)


def chain(tmp_path, **keys):
    steps = {"a": agent(input_schema=COUNT, **keys), "b": agent("a", input_schema=COUNT)}
    return compiled(tmp_path, steps)


@pytest.mark.parametrize("limit", [{"max_cost": 0.5}, {"max_tokens": 1000}])
def test_a_limit_stops_before_the_next_request_and_continuing_does_not_reset_it(
    tmp_path, model, limit
):
    run_id = model.store.start(chain(tmp_path)).run_id
    for _ in range(2):
        run = model.store.drive(run_id, options(**limit))
        assert (run.phase, run.diagnostics[0].code, len(model.requests)) == (
            "running",
            "BUDGET_EXHAUSTED",
            1,
        )
    done = model.store.drive(run_id, options(max_cost=100))
    assert (done.phase, done.cost["usd"]) == ("completed", 2 * run.cost["usd"])


def test_an_unpriced_model_is_unknown_and_never_zero(tmp_path, model):
    run_id = model.store.start(chain(tmp_path)).run_id
    with pytest.raises(realm.RealmError, match="no price"):
        model.store.drive(run_id, options(UNPRICED, max_cost=1))
    assert model.requests == []
    cost = model.store.drive(run_id, options(UNPRICED)).cost
    assert (cost["usd"], cost["input_tokens"]) == (None, 2_000_000)


@pytest.mark.parametrize(
    ("failures", "keys", "requests"),
    [
        ([error(529)] * 9, {}, 3),
        ([error(529)] * 9, {"retry": {"max_attempts": 5}}, 5),
        ([error(401)], {}, 1),
        ([error(429, retry_after="3600")], {}, 1),
    ],
)
def test_retries_are_bounded(tmp_path, model, failures, keys, requests):
    model.replies += failures
    run = model.store.drive(model.store.start(chain(tmp_path, **keys)).run_id, options())
    assert (run.phase, len(run.diagnostics), len(model.requests)) == ("running", 1, requests)


def test_fan_out_is_held_with_realm_itself_as_the_tool_server(tmp_path, home, store):
    store.register(compiled(tmp_path, {"child": agent()}, id="child"))
    server = {"id": "realm", "transport": "stdio", **relayed("mcp")}
    step = agent(tools=["realm:start_run"], max_fan_out=2, input_schema=COUNT)
    parent = compiled(
        tmp_path, {"a": step}, mcp_servers=[server | {"env": {"REALM_HOME": str(home)}}]
    )
    starts = [{"call": "realm:start_run", "arguments": {"workflow_id": "child"}}] * 5
    turns = scripted(tmp_path, {"a": [{"calls": starts}, {"answer": {"count": 2}}]})
    assert store.drive(store.start(parent).run_id, turns).phase == "completed"
    assert len(store.runs(workflow_id="child")) == 2


def test_a_recorded_drive_replays_without_a_model_or_its_secrets(cli, tmp_path, model):
    write_workflow(tmp_path, ECHO, mcp_servers=[declaration()])
    model.replies += [message(tool_use("test__echo", {"text": "plum-7341"})), message(submit({}))]
    env = model.env | {"TOKEN": "plum-7341"}
    real = cli.json("agent", "--workflow", ".", "--model", MODEL, "--record", "turns.json", env=env)
    assert "plum-7341" not in (tmp_path / "turns.json").read_text()
    replayed = cli.json("agent", "--workflow", ".", "--script", "turns.json")
    assert (replayed["step_outputs"], replayed["cost"]["requests"]) == (real["step_outputs"], 3)


def test_without_model_text_nothing_is_kept_and_the_step_starts_over(tmp_path, model, home):
    model.replies += [message(submit({"count": "quince"})), error(400)]
    run_id = model.store.start(chain(tmp_path, prompt="Count the {{ 'MEDLARS' | lower }}.")).run_id
    for _ in range(2):
        model.store.drive(run_id, options(record_model_text=False))
    assert model.requests[2]["messages"] == model.requests[0]["messages"]
    assert "starts over" in json.dumps(model.store.inspect(run_id))
    stored = b"".join(path.read_bytes() for path in home.glob("realm.db*"))
    assert b"quince" not in stored
    assert b"medlars" not in stored


def test_a_terminal_shows_live_progress(cli, tmp_path):
    write_workflow(tmp_path, {"a": agent(output_schema={"type": "object"})})
    script = write_script(tmp_path, {"a": [{"text": "Hm."}, {"answer": {}, "delay_seconds": 1}]})
    screen, terminal = pty.openpty()
    command = [*REALM, "agent", "--workflow", tmp_path, "--script", script]
    subprocess.run(command, env=cli.env | {"TERM": "xterm"}, stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    assert "0 tool calls  0 tokens" in shown
    assert "Run complete" in shown


def test_spans_reach_a_collector(cli, tmp_path):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["content-length"]))
            )
            spans.extend(sent.resource_spans[0].scope_spans[0].spans)
            self.send_response(200)
            self.end_headers()

    write_workflow(tmp_path, ECHO, mcp_servers=[declaration()])
    script = write_script(tmp_path, {"a": [{"call": "test:echo"}, {"answer": {"count": 1}}]})
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        cli("agent", "--workflow", ".", "--script", script, env=env, fresh=True)
        collector.shutdown()
    names = {span.span_id: span.name for span in spans}
    assert {(span.name, names.get(span.parent_span_id)) for span in spans} == {
        ("invoke_workflow sample", None),
        ("invoke_agent a", "invoke_workflow sample"),
        ("chat script", "invoke_agent a"),
        ("execute_tool test:echo", "invoke_agent a"),
    }


def test_a_recording_replays_steps_that_were_withheld_or_answered_by_hand(tmp_path, model):
    flow, store = chain(tmp_path), model.store
    model.replies += [message(submit({})), message(submit({"count": 1})), error(401)]
    run_id = store.drive(store.start(flow).run_id, options(record_model_text=False)).run_id
    store.submit(run_id, "b", {"count": 2})
    turns = store.script_of(run_id)["steps"]
    assert turns == {"a": [{"answer": {"count": 1}}], "b": [{"answer": {"count": 2}}]}
    assert store.drive(store.start(flow).run_id, scripted(tmp_path, turns)).phase == "completed"


def test_a_price_follows_the_server_and_the_service_tier():
    def usd(model, **pricing):
        usage = {"input_tokens": 1000, "output_tokens": 0}
        reply = ModelReplied(
            step="a",
            provider="openai",
            model=model,
            stop="done",
            duration_ms=0,
            usage=usage,
            pricing=pricing,
        )
        return Spending().add([Entry(0, 0, 1_798_000_000_000, reply)]).to_json()["usd"]

    assert usd("gemini-2.5-pro", server="https://generativelanguage.googleapis.com") > 0
    assert usd("gpt-5.4", service_tier="priority") == 2 * usd("gpt-5.4")
    assert usd("gpt-5.4", gateway="https://proxy.example") == usd("gpt-5.4")
    assert usd("gpt-5.4", server="http://localhost") is None
