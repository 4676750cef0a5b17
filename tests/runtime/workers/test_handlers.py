"""Handlers, retries, guards and finalizers, with real project code."""

import asyncio

import pytest

import realm
from support.workflows import COUNT, agent, auto, compiled

CODE = """
import asyncio, sys, threading, time
import realm

calls = []
meeting = threading.Barrier(3)

def echo(params, context):
    context.warn("Mind the gap.")
    return {"params": params, "config": context.config, "sees": sorted(context.resources)}

def flaky(params, context):
    calls.append(context.idempotency_key)
    if calls.count(context.idempotency_key) < 3:
        raise realm.StepError("Not yet.", retryable=True)
    return {"tries": 3}

def hang(params, context):
    context.cancelled.wait()

async def sleep(params, context):
    await asyncio.sleep(600)

def abort(params, context):
    raise realm.Abort("No stock.")

def meet(params, context):
    meeting.wait(30)
    return {}

def meddle(params, context):
    context.resources["a"]["list"].append(2)
    context.run_params["list"].append(2)
    return {}

handlers = {
    "echo": echo, "flaky": flaky, "hang": hang, "sleep": sleep, "abort": abort, "meet": meet,
    "meddle": meddle,
    "raises": lambda params, context: 1 / 0,
    "exits": lambda params, context: sys.exit(3),
    "nothing": lambda params, context: None,
    "not_json": lambda params, context: {"when": time},
}
"""


@pytest.fixture
def flow(tmp_path):
    (tmp_path / "code.py").write_text(CODE)
    return lambda steps, **top: compiled(tmp_path, steps, extensions="code.py", **top)


def finalizer(on_outcome, handler="echo"):
    return {
        "description": "Tidy.",
        "execution": "finalizer",
        "handler": handler,
        "on_outcome": on_outcome,
    }


def guard(*depends_on, **keys):
    return {"description": "Check.", "execution": "guard", "depends_on": list(depends_on), **keys}


def test_a_handler_gets_its_mapped_input_and_only_its_ancestors(flow, store):
    mapped = {"x": "context.resources.a.x", "gone": "run.params.no", "n": {"k": {"$literal": [1]}}}
    steps = {
        "a": auto(),
        "other": auto(),
        "b": auto("a", handler="echo", input_map=mapped, config={"c": 1}),
    }
    run = store.start(flow(steps, params_schema={"properties": {"no": {}}}), {"x": 5})
    assert run.step_outputs["b"] == {
        "params": {"x": 5, "n": {"k": [1]}},
        "config": {"c": 1},
        "sees": ["$settlement", "a"],
    }
    assert store.inspect(run.run_id)["evidence"][-1]["warn"] == "Mind the gap."


def test_a_handler_cannot_change_the_run(flow, store):
    run = store.start(flow({"a": auto(), "b": auto("a", handler="meddle")}), {"list": [1]})
    assert (run.phase, run.step_outputs["a"]) == ("completed", {"list": [1]})


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"handler": "raises"}, "ENGINE_HANDLER_FAILED"),
        ({"handler": "exits"}, "ENGINE_HANDLER_FAILED"),
        ({"handler": "nothing"}, "ENGINE_HANDLER_FAILED"),
        ({"handler": "not_json"}, "ENGINE_HANDLER_FAILED"),
        ({"handler": "hang", "timeout_seconds": 1}, "STEP_TIMEOUT"),
        ({"handler": "sleep", "timeout_seconds": 1}, "STEP_TIMEOUT"),
        ({"handler": "echo", "output_schema": COUNT}, "VALIDATION_OUTPUT_SCHEMA"),
        ({"handler": "flaky", "retry": {"max_attempts": 2}}, "STEP_RETRY_EXHAUSTED"),
    ],
)
def test_a_failure_is_on_the_record_with_its_code(flow, store, keys, code):
    run = store.start(flow({"a": auto(**keys), "b": auto("a")}))
    assert (run.phase, run.skipped_steps) == ("failed", ("b",))
    assert store.inspect(run.run_id)["evidence"][-1]["error_code"] == code


def test_retries_back_off_and_each_is_an_attempt(flow, store):
    retry = {"max_attempts": 3, "backoff": "exponential", "base_delay_ms": 20}
    run = store.start(flow({"a": auto(handler="flaky", retry=retry)}))
    evidence = store.inspect(run.run_id)["evidence"]
    assert [(e["attempt"], e["status"]) for e in evidence] == [
        (1, "error"),
        (2, "error"),
        (3, "success"),
    ]
    assert evidence[1]["completed_at"] < evidence[2]["started_at"]


def test_a_wait_that_would_cross_the_total_is_not_started(flow, store):
    retry = {"max_attempts": 3, "base_delay_ms": 600_000, "total_timeout_seconds": 60}
    run = store.start(flow({"a": auto(handler="flaky", retry=retry)}))
    assert run.failures[0].details["exhausted_by"] == "total_timeout"


def test_a_missing_handler_stays_owed_while_other_steps_go_on(flow, store):
    run = store.start(flow({"a": auto(handler="absent"), "b": auto()}))
    assert (run.phase, run.owed, list(run.step_outputs)) == ("running", ("a",), ["b"])
    record = store.inspect(run.run_id)
    assert record["next_actions_status"] == "blocked_on_capability"
    assert record["capability_blocks"][0]["code"] == "ENGINE_HANDLER_NOT_REGISTERED"


def test_ready_steps_run_side_by_side(flow, store):
    assert store.start(flow({name: auto(handler="meet") for name in "abc"})).phase == "completed"


def test_recovery_completes_the_run_and_finalizers_run_in_order(flow, store):
    steps = {
        "always": finalizer("always"),
        "a": auto(handler="raises"),
        "mend": auto(
            "a", trigger_rule="one_failed", when="$settlement.a.failed == true", recovers=True
        ),
        "on_fail": finalizer("fail"),
        "broken": finalizer("completed_with_failed_steps", handler="abort"),
    }
    run = store.start(flow(steps))
    assert (run.phase, run.failed_steps) == ("completed", ("a", "broken"))
    assert [e["step_id"] for e in store.inspect(run.run_id)["evidence"]] == [
        "a",
        "mend",
        "broken",
        "always",
    ]


def test_an_abort_cancels_work_in_flight_before_finalizers_run(flow, store):
    steps = {"slow": auto(handler="sleep"), "a": auto(handler="abort"), "tidy": finalizer("abort")}
    record = store.inspect(store.start(flow(steps)).run_id)
    assert (record["run_phase"], record["sealed_by_arm"]) == ("aborted", "handler_abort")
    assert [(e["step_id"], e["status"]) for e in record["evidence"]] == [
        ("a", "skipped"),
        ("slow", "error"),
        ("tidy", "success"),
    ]


@pytest.mark.parametrize(
    ("answer", "phase", "arm"),
    [
        ({"n": 5}, "completed", "guard_pass_complete"),
        ({"n": 50}, "aborted", "guard_abort"),
        ({}, "failed", "guard_resolution_error"),
    ],
)
def test_guards(flow, store, answer, phase, arm):
    steps = {"a": agent(output_schema={}), "g": guard("a", abort_unless=["a.n >= 0", "a.n <= 40"])}
    record = store.inspect(store.submit(store.start(flow(steps)).run_id, "a", answer).run_id)
    assert (record["run_phase"], record["sealed_by_arm"], record["sealed_by_step"]) == (
        phase,
        arm,
        "g",
    )


def test_a_false_precondition_leaves_the_run_open_and_says_why(flow, store):
    run = store.start(flow({"a": auto(), "b": agent("a", preconditions=["a.ok == true"])}))
    assert (run.phase, run.ready, run.diagnostics[0].code) == ("running", (), "PRECONDITION_FAILED")


def test_a_default_output_settles_a_step_whose_answers_keep_being_refused(flow, store):
    patience = {"threshold": 1, "mode": "default", "default_output": {"count": 0}}
    steps = {
        "a": agent(output_schema=COUNT, validation_exhaustion=patience),
        "b": auto("a", when="$settlement.a.settled_by_default"),
    }
    run = store.submit(store.start(flow(steps)).run_id, "a", {})
    assert run.step_outputs == {"a": {"count": 0}, "b": {"count": 0}}


def test_resuming_keeps_what_completed(flow, store):
    steps = {
        "a": auto(),
        "b": auto("a", handler="flaky", retry={"max_attempts": 2}),
        "c": auto("b"),
    }
    run_id = store.start(flow(steps)).run_id
    with pytest.raises(realm.RealmError, match="cannot resume"):
        store.resume(run_id, "a")
    assert store.resume(run_id, "b").owed == ("b",)
    assert store.drive(run_id).phase == "completed"
    assert [e["step_id"] for e in store.inspect(run_id)["evidence"]] == ["a", "b", "b", "b", "c"]


@pytest.mark.parametrize("idempotent", [True, False])
def test_an_interrupted_call_runs_again_unasked_only_if_idempotent(flow, store, idempotent):
    run_id = store.start(
        flow({"a": auto(handler="sleep", idempotent=idempotent)}), advance=False
    ).run_id
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(store.drive_async(run_id, realm.DriveOptions()), 0.5))
    run = store.state(run_id)
    assert bool(run.owed) == idempotent
    if not idempotent:
        assert "realm run reclaim" in store.drive(run_id).diagnostics[0].hint
        assert store.reclaim(run_id, "a").owed == ("a",)
