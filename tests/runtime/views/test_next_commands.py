"""Faults that used to leave a run with no way on, or with a wrong one."""

import asyncio

import pytest

import realm
from realm_runtime.interpreter import maps
from realm_runtime.system import clock
from support import bank, plain_server
from support.cli import tried
from support.openai_server import MODEL, OpenAIServer, chat_call, completion, error
from support.workflows import COUNT, agent, auto, compiled, scripted, write_workflow

CODE = """
import sqlite3, threading, time
import realm

def flaky(params, context, tries=[]):
    tries.append(1)
    if len(tries) == 1:
        raise realm.StepError("Not yet.", retryable=True)
    return {}

def second(params, context, tries=[]):
    tries.append(1)
    return {"count": 1 // (len(tries) - 1)}

def beside_a_writer(params, context):
    def write_slowly(holds):
        connection = sqlite3.connect(context.run_params["store"], isolation_level=None)
        connection.execute("BEGIN IMMEDIATE")
        holds.set()
        time.sleep(2.5)
        connection.close()
    threading.Thread(target=write_slowly, args=[holds := threading.Event()]).start()
    holds.wait()
    time.sleep(0.4)
    return {"in": "time"}

def leak(params, context):
    raise realm.StepError("No.", details={context.run_params["half"] * 2: 1})

handlers = {"echo": lambda params, context: params, "flaky": flaky, "second": second, "beside_a_writer": beside_a_writer, "leak": leak}
"""
FINALIZER = {
    "description": "End.",
    "execution": "finalizer",
    "on_outcome": "always",
    "handler": "echo",
}


@pytest.fixture
def flow(tmp_path):
    (tmp_path / "code.py").write_text(CODE)
    return lambda steps, **top: compiled(tmp_path, steps, extensions="code.py", **top)


def test_an_element_that_misfits_its_input_schema_fails_alone(store, flow):
    each = {"for_each": "run.params.list", "on_item_failure": "continue"}
    step = auto(handler="echo", input_map={"count": "item"}, input_schema=COUNT, **each)
    run = store.start(flow({"a": step}), {"list": [1, "two", 3]})
    assert (run.phase, run.failed_elements) == ("completed", ("a[1]",))
    assert run.step_outputs["a"]["results"] == [{"count": 1}, None, {"count": 3}]


def test_a_fault_in_the_runs_own_data_fails_the_step_and_no_resume_is_advised(store, flow):
    misfit = auto(handler="echo", input_map={"count": "run.params.n"}, input_schema=COUNT)
    run = store.start(flow({"a": misfit, "end": FINALIZER}), {"n": "two"})
    assert (run.phase, list(run.step_outputs), run.next_moves) == ("failed", ["end"], ())
    recovered = store.start(
        flow({"a": misfit, "b": auto("a", trigger_rule="one_failed", recovers=True)}), {"n": "two"}
    )
    assert (recovered.phase, recovered.failed_steps) == ("completed", ("a",))


def test_a_missing_handler_leaves_the_run_open(store, flow):
    run = store.start(flow({"a": auto(handler="absent")}))
    assert (run.phase, [move.kind for move in run.next_moves]) == ("running", ["advance"])


def test_a_blocked_step_can_be_failed_so_that_finalizers_run(store, flow):
    steps = {"a": auto(), "b": auto("a", preconditions=["a.n == 2"]), "end": FINALIZER}
    run = store.start(flow(steps), {"n": 1})
    assert [move.kind for move in run.next_moves] == ["settle", "abandon"]
    store.settle(run.run_id, "b", failed="It cannot hold.")
    ended = store.drive(run.run_id)
    assert (list(ended.step_outputs), ended.next_moves) == (["a", "end"], ())


def test_outputs_past_their_limit_fail_the_run(store, flow, monkeypatch):
    monkeypatch.setattr(maps, "MAX_MAPPED_BYTES", 10_000)
    outputs = {f"copy{number}": "run.params.text" for number in range(20)}
    run = store.start(flow({"a": auto()}, outputs=outputs), {"text": "x" * 1000})
    assert (run.phase, run.outputs, run.next_moves) == ("failed", {}, ())
    assert "'outputs'" in run.reason
    store.verify(run.run_id)
    store.purge(run.run_id)


def test_a_result_that_is_in_beats_its_deadline(store, flow, home):
    steps = {"a": auto(handler="beside_a_writer", timeout_seconds=2)}
    run = store.start(flow(steps), {"store": str(home / "realm.db")})
    assert run.step_outputs == {"a": {"in": "time"}}


def test_a_clock_that_steps_back_does_not_stall_a_retry(store, flow, monkeypatch):
    retry = {"max_attempts": 2, "backoff": "fixed", "base_delay_ms": 100}
    run_id = store.start(flow({"a": auto(handler="flaky", retry=retry)}), advance=False).run_id
    true_now, back = clock.now, []
    monkeypatch.setattr(clock, "now", lambda: true_now() - 3_600_000 * bool(back))

    def step_back(run, _entries):
        back.extend(run.failed_attempts)

    driving = store.drive_async(run_id, realm.DriveOptions(observer=step_back))
    assert asyncio.run(asyncio.wait_for(driving, 60)).phase == "completed"
    assert back


def test_a_secret_as_a_key_of_an_errors_details_does_not_reach_the_store(flow, home):
    with realm.Realm(home, environ={"API_TOKEN": "q7Zr2xK9q7Zr2xK9"}) as store:
        run = store.start(flow({"a": auto(handler="leak")}), {"half": "q7Zr2xK9"})
        assert run.failures[0].details == {"[REDACTED]": 1}
        assert "q7Zr2xK9q7Zr2xK9" not in str(store.export(run.run_id))


def test_a_start_that_finds_its_key_says_that_nothing_ran_and_what_differs(store, flow):
    first = store.start(flow({"a": auto()}), {"n": 1}, idempotency_key="k")
    same = store.start(flow({"a": auto()}), {"n": 1}, idempotency_key="k")
    other = store.start(flow({"b": auto()}), {"n": 1}, idempotency_key="k")
    assert (first.deduped, same.deduped, other.run_id) == (False, True, first.run_id)
    assert len(same.warnings) == 1 and "Nothing ran" in same.warnings[0]
    assert ["differ" in warning for warning in other.warnings] == [False, True]


def test_a_run_keeps_its_limits_until_new_ones_are_given(cli, store, tmp_path):
    steps = {name: agent(*after, input_schema=COUNT) for name, *after in ("a", "ba", "cb", "dc")}
    turn = [{"answer": {"count": 1}, "usage": {"input_tokens": 1500}}]
    model = scripted(tmp_path, dict.fromkeys(steps, turn)).model
    flags = ["--provider", "script", "--script", model.script, "--max-tokens", "1000"]
    [higher] = tried(cli, "agent", "--workflow", write_workflow(tmp_path, steps), *flags).commands
    run_id = store.runs()[0].run_id
    assert higher[-2:] == ["--max-tokens", "3000"] and higher.count("--max-tokens") == 1
    assert tried(cli, "agent", "--run-id", run_id).status == 1
    assert list(store.drive(run_id, realm.AgentOptions(model)).step_outputs) == ["a"]
    assert tried(cli, *higher).status == 1
    assert list(store.state(run_id).step_outputs) == ["a", "b"]
    assert tried(cli, "agent", "--run-id", run_id, "--no-limits").status == 0


@pytest.mark.parametrize("end", ["too_long", "no_answer"])
def test_a_conversation_that_has_had_an_effect_starts_over_only_when_asked(
    cli, store, tmp_path, end
):
    def reply(request):
        if not any(message["role"] == "tool" for message in request["messages"]):
            return completion(
                None, chat_call(request["tools"][0]["function"]["name"], {"name": "a"})
            )
        if end == "no_answer":
            return completion("Done, I think.")
        return error(400, "maximum context length is 8 tokens", "context_length_exceeded")

    steps = {"a": agent(tools=["bank:pay"], input_schema=COUNT)}
    path = write_workflow(tmp_path, steps, **bank.open_bank(tmp_path, {}))
    with OpenAIServer(reply) as model:
        flags = ["--provider", "openai", "--model", MODEL, "--base-url", model.base_url]
        tried(cli, "agent", "--workflow", path, *flags, env=model.env)
        run_id = store.runs()[0].run_id
        assert tried(cli, "agent", "--run-id", run_id, env=model.env).status == 1
        assert bank.paid(tmp_path) == ["a"]
        [again] = tried(cli, "run", "restart", run_id, "--step", "a").commands
        tried(cli, *again, env=model.env)
    assert bank.paid(tmp_path) == ["a", "a"]


def test_raising_one_limit_keeps_the_other(store, tmp_path):
    steps = {"a": agent(input_schema=COUNT), "b": agent("a", input_schema=COUNT)}
    turn = [{"answer": {"count": 1}, "usage": {"input_tokens": 1500}}]
    model = scripted(tmp_path, dict.fromkeys(steps, turn)).model
    run_id = store.start(compiled(tmp_path, steps)).run_id
    store.drive(run_id, realm.AgentOptions(model, max_cost=5, max_tokens=1000))
    assert store.drive(run_id, realm.AgentOptions(model, max_cost=5)).is_open
    assert not store.drive(run_id, realm.AgentOptions(model, max_tokens=9000)).is_open
    assert store.inspect(run_id)["limits"] == {"max_cost": 5, "max_tokens": 9000}


@pytest.mark.parametrize("place", ["when", "preconditions", "where"])
def test_a_condition_on_a_hidden_number_fails_by_name(home, tmp_path, place):
    server = plain_server.declaration(tmp_path, [plain_server.tool("say")])
    each = {"for_each": "run.params.list"} if place == "where" else {}
    steps = {
        "t": auto(tool="plain:say", input_map={"text": "run.params.id"}),
        "big": auto("t", **{place: ["t.text > 1000"]}, **each),
    }
    with realm.Realm(home, environ={"BUILD_PIN": "1734190"}) as store:
        run = store.start(
            compiled(tmp_path, steps, mcp_servers=[server]), {"id": 1734190, "list": [1]}
        )
        assert (run.phase, run.failures[0].code) == ("failed", "CONDITION_UNDECIDABLE")
        assert "BUILD_PIN" in run.reason and store.check() == []


def test_a_step_whose_ancestor_was_resumed_can_be_tried_again(store, flow):
    reads = {"input_map": {"count": "context.resources.a.count"}, "input_schema": COUNT}
    steps = {
        "a": auto(handler="second"),
        "b": auto("a", handler="echo", trigger_rule="all_done", **reads),
    }
    run_id = store.start(flow(steps)).run_id
    store.resume(run_id, "a")
    assert [move.command.split()[-1] for move in store.drive(run_id).next_moves] == ["b"]
    store.resume(run_id, "b")
    assert store.drive(run_id).phase == "completed"


def test_a_kept_limit_that_a_model_cannot_be_held_to_names_the_way_past_it(cli, store, tmp_path):
    path = write_workflow(tmp_path, {"a": agent(input_schema=COUNT)})
    run_id = store.start(realm.compile_file(path)).run_id
    store.drive(run_id, scripted(tmp_path, {}, max_cost=5))
    with OpenAIServer(lambda _: completion('{"count": 1}')) as model:
        flags = ["--provider", "openai", "--model", "my-local", "--base-url", model.base_url]
        [unlimited] = tried(cli, "agent", "--run-id", run_id, *flags, env=model.env).commands
        assert (unlimited[-1], len(model.requests)) == ("--no-limits", 0)
        tried(cli, *unlimited, env=model.env)
        assert model.requests


def test_text_that_was_kept_off_the_record_stays_off_it(store, tmp_path):
    run_id = store.start(
        compiled(tmp_path, {"a": agent(prompt="Say {{ 'pri' ~ 'vate' }}.")})
    ).run_id
    assert store.drive(run_id, scripted(tmp_path, {}, record_model_text=False)).is_open
    assert not store.drive(run_id, scripted(tmp_path, {"a": [{"answer": {}}]})).is_open
    assert "Say private" not in str(store.export(run_id))
