"""A `check` judges every answer, whoever gives it, and the record keeps each verdict."""

import json
import signal
from dataclasses import replace

import pytest

import realm
from realm_runtime.interpreter.state import replay
from realm_runtime.verify.history import why_impossible
from support.anthropic_server import MODEL, AnthropicServer, message, submit
from support.assistant import over_stdio
from support.cli import eventually
from support.workflows import COUNT, agent, compiled

WANTS_TWO = ["sh", "-c", "tee -a seen | grep -q 2 || { echo want two; exit 1; }"]
ANTHROPIC = ["--provider", "anthropic", "--model", MODEL]


def checked(folder, check=WANTS_TWO, **keys):
    return compiled(folder, {"s": agent(output_schema=COUNT, check=check, **keys)})


def answers(*counts):
    return AnthropicServer([message(submit({"count": count})) for count in counts])


def test_a_model_is_shown_what_failed_and_mends_it(cli, store, tmp_path):
    checked(tmp_path)
    with answers("x", 1, 2) as server:
        result = cli.json("agent", "--workflow", ".", *ANTHROPIC, env=server.env)
    assert "want two" in json.dumps(server.requests[2]["messages"][-1])
    assert (tmp_path / "seen").read_text() == '{"count":1}\n{"count":2}\n'
    [attempt] = store.inspect(result["run_id"])["evidence"]
    assert [each["error_code"] for each in attempt["refusals"]] == [
        "VALIDATION_OUTPUT_SCHEMA",
        "CHECK_FAILED",
    ]
    assert (attempt["refusals"][1]["check"]["output"], attempt["check"]["passed"]) == (
        "want two",
        True,
    )


def test_an_assistant_is_held_to_it_too(cli, store, tmp_path):
    store.register(checked(tmp_path))
    with over_stdio(cli) as call:
        run_id = call("start_run", workflow_id="sample")["run_id"]
        refused = call.answer(run_id, "s", {"count": 1})
        assert (refused["error_code"], refused["errors"][-1]) == ("CHECK_FAILED", "want two")
        assert call.answer(run_id, "s", {"count": 2})["run_phase"] == "completed"
        call.answer(run_id, "s", {"count": 3})
    assert "3" not in (tmp_path / "seen").read_text()


def test_a_check_whose_background_work_is_killed_fails_the_step(cli, store, tmp_path):
    workflow = checked(tmp_path, ["sh", "-c", "(sleep 300; exit 1) &"])
    with answers(2) as server:
        by_model = cli.json("agent", "--workflow", ".", *ANTHROPIC, env=server.env, status=1)
    by_hand = store.start(workflow)
    with pytest.raises(realm.RealmError, match="'wait'"):
        store.submit(by_hand.run_id, "s", {"count": 2})
    for run_id in (by_model["run_id"], by_hand.run_id):
        assert [fault.code for fault in store.state(run_id).failures] == ["COMMAND_LEFT_PROCESSES"]
        store.verify(run_id)


def test_refusals_use_up_the_steps_patience(store, tmp_path):
    run = store.start(checked(tmp_path, validation_exhaustion={"threshold": 2}))
    for code in ("CHECK_FAILED", "VALIDATION_EXHAUSTED"):
        with pytest.raises(realm.RealmError) as refusal:
            store.submit(run.run_id, "s", {"count": 1})
        assert refusal.value.code == code
    assert store.state(run.run_id).phase == "failed"


@pytest.mark.parametrize(
    ("check", "words"), [(["sleep", "300"], "within 1 seconds"), (["yes"], "256 MiB")]
)
def test_a_check_that_does_not_end_does_not_pass(store, tmp_path, check, words):
    run = store.start(checked(tmp_path, check, timeout_seconds=1 if check[0] == "sleep" else 60))
    with pytest.raises(realm.RealmError, match=words):
        store.submit(run.run_id, "s", {"count": 2})


def test_a_check_that_cannot_start_refuses_no_answer_and_wastes_none(cli, store, tmp_path):
    checked(tmp_path, ["./later"])
    with answers(2) as server:
        stopped = cli.json("agent", "--workflow", ".", *ANTHROPIC, env=server.env, status=1)
        assert [each["code"] for each in stopped["diagnostics"]] == ["COMMAND_CANNOT_START"]
        (tmp_path / "later").symlink_to("/bin/true")
        cli("agent", "--run-id", stopped["run_id"], env=server.env)
    assert (len(server.requests), store.view(stopped["run_id"]).rejections) == (1, {})


def test_nothing_is_paid_where_the_program_is_not_installed(cli, tmp_path):
    checked(tmp_path, ["no-such-program"])
    with answers() as server:
        assert (
            "not found on PATH"
            in cli("agent", "--workflow", ".", *ANTHROPIC, env=server.env, status=1).stderr
        )
    assert server.requests == []


def test_a_kill_during_the_check_does_not_ask_the_model_again(cli, store, tmp_path):
    checked(tmp_path, ["sh", "-c", "[ -e up ] || { touch up; sleep 300; }"])
    with answers(2) as server:
        process = cli.fork("agent", "--workflow", ".", *ANTHROPIC, env=server.env)
        eventually((tmp_path / "up").exists)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        result = cli.json("agent", "--run-id", store.runs()[0].run_id, env=server.env)
    assert (len(server.requests), result["step_outputs"]) == (1, {"s": {"count": 2}})


@pytest.mark.parametrize(
    "forged", [None, {"passed": True, "exit_code": 1, "output": "", "duration_ms": 0}]
)
def test_a_record_with_an_unchecked_answer_does_not_verify(store, tmp_path, forged):
    run = store.submit(store.start(checked(tmp_path)).run_id, "s", {"count": 2})
    with store.runtime.read(run.run_id) as state:
        before, entry = next(
            (s, e) for s, e in replay(state.plan, state.entries) if hasattr(e.event, "check")
        )
    assert why_impossible(before, entry) is None
    assert "check" in why_impossible(
        before, entry._replace(event=replace(entry.event, check=forged))
    )


def test_a_check_that_no_answer_could_start_fails_its_step(store, tmp_path):
    run = store.start(checked(tmp_path, ["test", "-f", "{{ run.params.f }}"]), {"f": "-x"})
    with pytest.raises(realm.RealmError, match="pass for an option"):
        store.submit(run.run_id, "s", {"count": 2})
    assert store.state(run.run_id).phase == "failed"
