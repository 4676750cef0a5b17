"""What may have happened is recorded as that, and is not done again unasked."""

import json
import time

import pytest

import realm
from support import anthropic_server as claude
from support import bank, plain_server
from support.assistant import over_stdio
from support.cli import tried
from support.workflows import agent, auto, compiled, scripted, write_script, write_workflow

ANY = {"type": "object"}
SLOW = ["sh", "-c", "echo paid >> ledger; sleep 20"]
PAY = {"call": "plain:pay", "arguments": {"to": "a", "late": True}}
AGAIN = {"call": "plain:pay", "arguments": {"to": "a", "tries": 2}}


def calls(folder):
    return len((folder / "calls").read_text().splitlines())


def test_a_payment_in_flight_at_an_abort_is_in_doubt(cli, store, tmp_path):
    steps = {
        "pay": auto(command=SLOW),
        "seen": auto(command=["sh", "-c", "until test -s ledger; do sleep 0.02; done"]),
        "stop": {"description": "Stop.", "execution": "guard", "depends_on": ["seen"], "abort_unless": "seen.exit_code == 1"},
    }  # fmt: skip
    done = tried(cli, "agent", "--workflow", write_workflow(tmp_path, steps))
    run = store.state(store.runs()[0].run_id)
    assert (run.phase, run.failed_steps, run.skipped_steps) == ("aborted", ("pay",), ("stop",))
    assert "may have taken effect: pay" in done.text
    assert "failed_in_doubt" in cli("run", "list", "--stuck").stdout
    assert tried(cli, "run", "retry", run.run_id).status != 0
    assert (tmp_path / "ledger").read_text() == "paid\n"


@pytest.mark.parametrize("step", [auto(command=SLOW), auto(wait="1h"), auto(gate=True)])
def test_a_timeout_fails_the_run_whatever_it_is_doing(cli, store, tmp_path, step):
    tidy = {
        "description": "Tidy.",
        "execution": "finalizer",
        "on_outcome": "fail",
        "handler": "pay",
    }
    steps = {"a": step, "b": auto("a", handler="pay"), "tidy": tidy}
    write_workflow(tmp_path, steps, limits={"timeout": "1s"}, **bank.open_bank(tmp_path, {}))
    run = cli.json("agent", "--workflow", ".", status=1)
    assert (run["run_phase"], bank.paid(tmp_path)) == ("failed", ["tidy"])
    assert "limits.timeout" in run["terminal_reason"]
    assert [move["kind"] for move in run["next_moves"]] == ["retry"]


def test_an_answer_after_the_timeout_is_refused(store, tmp_path):
    steps = {"pay": auto(command=["touch", "paid"], confirm=True)}
    run = store.start(compiled(tmp_path, steps, limits={"timeout": 0.2}))
    time.sleep(0.25)
    with pytest.raises(realm.RealmError, match="closed when the run ended"):
        store.respond(run.run_id, None, "approve")
    assert (store.state(run.run_id).phase, (tmp_path / "paid").exists()) == ("failed", False)


@pytest.mark.parametrize(
    ("output", "data"),
    [
        ({"exit_code": 0, "stdout": '{"paid": true}', "stderr": ""}, {"paid": True}),
        ({"stdout": '{"paid": true}'}, {"paid": True}),
        ({"paid": True}, None),
        ({"stdout": "done"}, None),
        ({"stdout": "{}", "data": {"paid": True}}, None),
        ({"stdout": "{}", "exit_code": 1}, None),
    ],
)
def test_a_settled_command_has_the_output_of_one_that_ran(cli, store, tmp_path, output, data):
    steps = {"pay": auto(command={"argv": ["sh", "-c", "kill -9 $PPID"], "parse": "json"})}
    tried(cli, "agent", "--workflow", write_workflow(tmp_path, steps))
    run_id = store.runs()[0].run_id
    cli("run", "settle", run_id, "--step", "pay", "--output", json.dumps(output), status=not data)
    assert store.state(run_id).step_outputs.get("pay", {}).get("data") == data


@pytest.mark.parametrize(("choice", "sent"), [("reject", 1), ("approve", 2)])
def test_a_model_that_repeats_a_call_in_doubt_is_held(store, tmp_path, choice, sent):
    server = plain_server.declaration(tmp_path, [plain_server.tool("pay")])
    flow = compiled(
        tmp_path,
        {"a": agent(input_schema=ANY, tools=["plain:pay"], tool_timeout=1)},
        mcp_servers=[server],
    )
    model = scripted(tmp_path, {"a": [PAY, AGAIN, {"answer": {}}]})
    run = store.run(flow, {}, model)
    assert ("may have acted" in run.pending_gates[0]["display"], calls(tmp_path)) == (True, 1)
    store.respond(run.run_id, None, choice)
    assert (store.drive(run.run_id, model).phase, calls(tmp_path)) == ("completed", sent)
    kinds = {each["kind"] for each in store.inspect(run.run_id)["run_health"]}
    assert ("call_in_doubt" in kinds, "repeated_in_doubt" in kinds) == (True, sent == 2)


@pytest.mark.parametrize(
    ("hints", "second"),
    [({"idempotentHint": True}, PAY), ({}, {"call": "plain:pay", "arguments": {"to": "b"}})],
)
def test_another_call_or_an_idempotent_one_is_not_held(store, tmp_path, hints, second):
    server = plain_server.declaration(tmp_path, [plain_server.tool("pay", annotations=hints)])
    flow = compiled(
        tmp_path,
        {"a": agent(input_schema=ANY, tools=["plain:pay"], tool_timeout=1)},
        mcp_servers=[server],
    )
    run = store.run(flow, {}, scripted(tmp_path, {"a": [PAY, second, {"answer": {}}]}))
    assert (run.phase, calls(tmp_path)) == ("completed", 2)


def test_a_call_in_doubt_is_still_known_after_a_reuse(store, tmp_path):
    server = plain_server.declaration(tmp_path, [plain_server.tool("pay")])
    paying = {"input_schema": ANY, "tools": ["plain:pay"], "tool_timeout": 1}
    flow = compiled(
        tmp_path, {"a": agent(**paying), "b": agent("a", **paying)}, mcp_servers=[server]
    )
    model = scripted(tmp_path, {"a": [PAY, {"answer": {}}], "b": [AGAIN, {"answer": {}}]})
    run = store.retry(store.run(flow, {}, model).run_id, model)
    assert (run.reused_steps, run.phase, calls(tmp_path)) == (("a",), "gate_waiting", 1)


def test_an_assistant_is_told_of_a_call_that_a_kill_cut_off_and_is_held(cli, store, tmp_path):
    top = bank.open_bank(tmp_path, {"a": ["killed_after"]})
    store.register(
        flow := compiled(tmp_path, {"pay": agent(input_schema=ANY, tools=["bank:pay"])}, **top)
    )
    run_id = store.start(flow).run_id
    turns = {"pay": [{"call": "bank:pay", "arguments": {"name": "a"}}]}
    script = write_script(tmp_path, turns)
    tried(cli, "agent", "--run-id", run_id, "--script", script, "--no-record-model-text")
    with over_stdio(cli, "--step-tools", "--all-runs") as call:
        assert "may have acted" in call("get_run_state", run_id=run_id)["context_hint"]
        assert "may have acted" in json.dumps(call("wait_for_run", run_id=run_id)["next_actions"])
        again = {"run_id": run_id, "command": "pay", "tool": "bank:pay", "arguments": {"name": "a"}}
        assert call("call_tool", **again)["status"] == "confirm_required"
        assert bank.paid(tmp_path) == ["a"]
        store.respond(run_id, None, "approve")
        assert call("call_tool", **again)["status"] == "ok"
    assert bank.paid(tmp_path) == ["a", "a"]


def test_making_room_leaves_a_refusal_as_it_was(home, tmp_path):
    server = plain_server.declaration(
        tmp_path, [plain_server.tool("pay"), plain_server.tool("read")]
    )
    step = agent(input_schema=ANY, tools=[{"tool": "plain:pay", "ask": True}, "plain:read"])
    reads = [claude.message(claude.tool_use("plain__read", {"text": "x" * 500})) for _ in range(2)]
    too_long = claude.error(400, "prompt is too long")
    replies = [
        claude.message(claude.tool_use("plain__pay")),
        *reads,
        too_long,
        claude.message(claude.text("{}")),
    ]
    options = realm.AgentOptions(realm.ModelChoice("anthropic", claude.MODEL))
    with claude.AnthropicServer(replies) as model, realm.Realm(home, environ=model.env) as store:
        run = store.run(compiled(tmp_path, {"a": step}, mcp_servers=[server]), {}, options)
        store.respond(run.run_id, None, "reject", note="This is fraud. " * 10)
        assert store.drive(run.run_id, options).phase == "completed"
    last = json.dumps(model.requests[-1])
    assert ("This is fraud" in last, last.count("This call was made")) == (True, 1)
