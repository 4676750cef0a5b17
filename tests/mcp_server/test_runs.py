"""The tools that start, move and read runs."""

import json
import sqlite3
from contextlib import closing

import pytest
from mcp.shared.exceptions import MCPError

from support.assistant import step
from support.workflows import COUNT, agent, auto, compiled


@pytest.fixture
def sample(tmp_path, store):
    steps = {"given": auto(), "count": agent("given", input_schema=COUNT), "copy": auto("count")}
    store.register(compiled(tmp_path, steps))
    return {"workflow_id": "sample"}


def test_following_next_actions_alone_finishes_a_run(call, sample):
    assert call("get_workflow_protocol", **sample)["steps"][1]["input_schema"] == COUNT
    [reply] = call("start_run_batch", **sample, items=[{}])["started"]
    tools = []
    while reply["next_actions"]:
        instruction = reply["next_actions"][0]["instruction"]
        tools.append(instruction["tool"])
        answer = {"params": {"count": 0}} if "params" in instruction["call_with"] else {}
        reply = call(instruction["tool"], **instruction["call_with"] | answer)
    assert tools == ["advance_run", "execute_step"]
    assert reply["chained_auto_steps"] == [{"step": "copy", "run_phase": "completed"}]
    state = call("get_run_state", run_id=reply["run_id"], include_steps=True)
    assert state["steps"]["copy"]["output"] == {"count": 0}
    assert call.answer(reply["run_id"], "count")["agent_action"] == "stop"


def test_refusals_list_every_violation_and_the_sixth_fails_the_step(call, sample):
    run_id = call("start_run", **sample)["run_id"]
    for count in range(1, 6):
        details = call.answer(run_id, "count", {"extra": 1})["error_details"]
        assert (len(details["errors"]), details["rejections"], details["threshold"]) == (
            2,
            count,
            6,
        )
    last = call.answer(run_id, "count")
    assert (last["error_code"], last["agent_action"]) == ("VALIDATION_EXHAUSTED", "stop")
    assert last["run_phase"] == "failed"


def test_idempotency_policies(call, sample):
    def start(**options):
        return call("start_run", **sample, idempotency_key="k", **options)

    first, again = start(), start()
    assert (again["run_id"], again["deduped"], len(again["warnings"])) == (first["run_id"], True, 1)
    assert start(params={"other": 1})["error_code"] == "STATE_IDEMPOTENCY_KEY_MISMATCH"
    assert start(on_live_match="fail")["error_code"] == "STATE_RUN_ALREADY_ACTIVE"
    for _ in range(2):
        assert call("abandon_run", run_id=first["run_id"])["run_phase"] == "abandoned"
    assert start()["run_phase"] == "abandoned"
    assert start(on_terminal_match="reject")["error_code"] == "STATE_IDEMPOTENCY_KEY_USED"
    second = start(on_terminal_match="rerun_if_failed")
    assert second["rerun_of"] == first["run_id"]
    call.answer(second["run_id"], "count", {"count": 1})
    assert call("abandon_run", run_id=second["run_id"])["error_code"] == "STATE_RUN_TERMINAL"
    assert start(on_terminal_match="rerun_if_failed")["run_id"] == second["run_id"]
    assert start(on_terminal_match="rerun")["rerun_of"] == second["run_id"]


def test_batches(call, tmp_path, store):
    store.register(compiled(tmp_path, {"a": agent()}, params_schema=COUNT))
    good = {"params": {"count": 1}, "idempotency_key": "k"}

    def batch(*items, **options):
        return call("start_run_batch", workflow_id="sample", items=list(items), **options)

    assert batch(good, {})["error_details"]["failures"][0]["index"] == 1
    assert batch(good, good, max_items=1)["error_details"] == {"count": 2, "max_items": 1}
    assert store.runs() == []
    reply = batch(good, good, on_live_match="fail")
    assert (len(reply["started"]), reply["failed"][0]["index"]) == (1, 1)


def test_traces_wait_for_the_answer_and_are_bounded(call, sample, store):
    run_id = call("start_run", **sample)["run_id"]

    def append(step_id, count):
        return call(
            "append_trace", run_id=run_id, step_id=step_id, entries=[{"event": "e"}] * count
        )

    assert append("count", 150)["buffer_count"] == 150
    codes = [append(*case)["error_code"] for case in (("count", 51), ("copy", 1), ("zzz", 1))]
    assert codes == ["BUFFER_FULL", "STATE_STEP_NOT_ELIGIBLE", "STEP_NOT_FOUND"]
    call.answer(run_id, "count", {"count": 1, "_debug": "why"}, trace=[{"event": "last"}])
    attempt = store.inspect(run_id)["evidence"][1]
    assert (len(attempt["trace"]), attempt["trace_summary"]["submitted_entries"]) == (100, 151)
    assert (attempt["output_summary"], attempt["debug_output"]) == ({"count": 1}, "why")


def test_json_text_is_decoded_only_where_an_object_or_list_is_declared(call, store):
    steps = json.dumps([step("a", description="[1]", input_schema='{"type": "object"}')])
    run_id = call("create_workflow", steps=steps, metadata="")["run_id"]
    call.answer(run_id, "a", json.dumps({"text": '{"kept": true}'}))
    assert store.state(run_id).step_outputs == {"a": {"text": '{"kept": true}'}}
    assert store.plan_of(run_id).steps["a"].description == "[1]"


def test_wrong_calls_are_marked_and_unknown_arguments_warned_of(call, sample):
    for tool, arguments in (("start_run", {}), ("start_run", sample | {"params": 3})):
        assert "-32602" in call(tool, **arguments)["context_hint"]
        assert call.is_error
    assert "write 'params'" in str(call("start_run", **sample, parms={"a": 1})["errors"])
    assert call("list_runs")["runs"] == []
    assert "'sessionId'" in call("start_run", **sample, sessionId="1")["warnings"][0]
    assert call("get_run_state", run_id="absent")["error_code"] == "STATE_RUN_NOT_FOUND"
    assert not call.is_error
    missing = call.raw("get_workflow_protocol", workflow_id="absent")
    assert (missing.is_error, missing.content[0].text[:7]) == (True, "Error: ")


@pytest.mark.damages_store
def test_a_running_server_sees_new_and_damaged_registrations(call, sample, tmp_path, home, store):
    store.register(compiled(tmp_path, {"newer": agent()}))
    assert "'newer'" in call("start_run", **sample)["context_hint"]
    (home / "workflows" / "sample.json").write_bytes(b"\xff{")
    assert call("list_workflows")["unreadable"][0]["id"] == "sample"
    assert call("start_run", **sample)["error_code"] == "STATE_WORKFLOW_UNREADABLE"


@pytest.fixture
def impatient(monkeypatch):
    """To be named before the fixtures that open the store."""
    monkeypatch.setattr("realm_runtime.store.sqlite.BUSY_SECONDS", 0.5)


def test_a_busy_store_says_to_retry(impatient, call, sample, home):
    run_id = call("start_run", **sample)["run_id"]
    with closing(sqlite3.connect(home / "realm.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        busy = call.answer(run_id, "count", {"count": 1})
    assert (busy["error_code"], busy["agent_action"]) == ("STATE_RUN_BUSY", "wait_and_proceed")
    assert call.answer(run_id, "count", {"count": 1})["run_phase"] == "completed"


def test_a_tool_that_does_not_exist_is_an_error_of_the_protocol(call):
    with pytest.raises(MCPError, match="The tools are list_workflows") as refusal:
        call("nope")
    assert refusal.value.code == -32602


def test_annotations(call):
    hints = {name: tool.annotations for name, tool in call.tools().items()}
    assert [name for name, hint in hints.items() if hint.destructive_hint] == ["abandon_run"]
    assert {name for name, hint in hints.items() if hint.read_only_hint} == {
        "list_workflows",
        "get_workflow_protocol",
        "validate_workflow",
        "get_run_state",
        "list_runs",
        "read_page",
    }


def test_a_batch_makes_the_checks_of_a_start(call, tmp_path, store):
    (tmp_path / "code.py").write_text("import absent")
    store.register(compiled(tmp_path, {"a": auto(handler="a")}, extensions="code.py"))
    single = call("start_run", workflow_id="sample")
    batch = call("start_run_batch", workflow_id="sample", items=[{}])
    assert batch["error_code"] == single["error_code"] == "EXTENSION_LOAD_FAILED"
    assert store.runs() == []


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (auto("a", when="a.amount > 50"), "CONDITION_UNDECIDABLE"),
        (agent("a", prompt="Judge {{ context.resources.a.contract }}"), "VALUE_MISSING"),
        (auto("a", command=["false"]), "COMMAND_FAILED"),
    ],
)
def test_a_failure_is_an_error_though_a_clean_up_ran_after_it(call, store, tmp_path, step, code):
    steps = {"a": agent(output_schema={}), "b": step, "tidy": agent("b", trigger_rule="all_done")}
    store.register(compiled(tmp_path, steps))
    run_id = call("start_run", workflow_id="sample")["run_id"]
    assert "'b' failed" in call.answer(run_id, "a", {"amount": "9000.00"})["warnings"][0]
    reply = call.answer(run_id, "tidy", {})
    told = [reply[key] for key in ("status", "run_phase", "error_code", "stopped_step")]
    assert told == ["error", "failed", code, "b"]


def test_a_param_outside_params_starts_no_run(call, store, tmp_path):
    store.register(compiled(tmp_path, {"wipe": auto(when="not run.params.dry_run")}))
    assert (
        "inside 'params'" in call("start_run", workflow_id="sample", dry_run=True)["context_hint"]
    )
    assert store.runs() == []
