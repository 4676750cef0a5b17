"""A call that takes too long replies in time, goes on, and gives its outcome later."""

import json

import pytest

from support.assistant import step
from support.cli import eventually
from support.short import flow

WAITING = "echo >> began; while [ -e hold ]; do sleep 0.02; done"
CHECKS = {"unit": {"command": ["sh", "-c", f"{WAITING}; echo 2 tests failed; test -e mended"]}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr("realm.mcp.server.CALL_SECONDS", 1.5)
    (tmp_path / "realm.yaml").write_text(json.dumps({"version": 1, "checks": CHECKS}))
    (tmp_path / "hold").touch()
    return tmp_path


def begun(call):
    return call("create_workflow", steps=[step("fix", check="unit")])["run_id"]


def next_tool(reply):
    return reply["next_actions"][0]["instruction"]["tool"]


def test_a_slow_check_is_in_progress_for_everyone_and_its_refusal_is_not_lost(
    connect, project, store
):
    call, other = connect(project), connect(project)
    reply = call.answer(run_id := begun(call), "fix")
    assert (reply["status"], next_tool(reply)) == ("in_progress", "wait_for_run")
    for each in (call, other):
        state = each("get_run_state", run_id=run_id)
        assert (state["in_progress_steps"], next_tool(state)) == (["fix"], "wait_for_run")
        assert each("wait_for_run", run_id=run_id, timeout_seconds=0.2)["timed_out"]
        assert each.answer(run_id, "fix")["status"] == "blocked"
    (project / "hold").unlink()
    eventually(lambda: store.view(run_id).ready)
    late = call("wait_for_run", run_id=run_id)
    assert (late["error_code"], next_tool(late)) == ("CHECK_FAILED", "execute_step")
    assert "the check 'unit'" in late["errors"][0] and "2 tests failed" in late["errors"]
    assert call("wait_for_run", run_id=run_id)["status"] == "ok"
    assert (project / "began").read_text() == "\n"


def test_a_check_whose_client_gave_up_is_waited_for(connect, project):
    call = connect(project)
    asking = call.begin("execute_step", run_id=(run_id := begun(call)), command="fix")
    eventually((project / "began").exists)
    asking.cancel()
    (project / "mended").touch()
    waiting = call.begin("wait_for_run", run_id=run_id)
    (project / "hold").unlink()
    assert waiting.result().structured_content["run_phase"] == "completed"


def test_a_start_with_a_slow_step_of_realms_own_names_its_run(connect, project, store):
    steps = {"build": {"command": ["sh", "-c", WAITING]}, "ask": {"prompt": "{{ build.stdout }}?"}}
    store.register(flow(project, json.dumps({"id": "slow", "steps": steps})))
    call = connect(project)
    reply = call("start_run", workflow_id="slow")
    assert (reply["status"], reply["in_progress_steps"]) == ("in_progress", ["build"])
    (project / "hold").unlink()
    eventually(lambda: store.view(reply["run_id"]).ready)
    assert next_tool(call("wait_for_run", run_id=reply["run_id"])) == "execute_step"


def test_an_operators_check_gives_the_assistant_no_warning_and_a_true_example(connect, tmp_path):
    checks = {"env": {"command": ["sh", "-c", "echo $X"], "required": True}}
    (tmp_path / "realm.yaml").write_text(json.dumps({"version": 1, "checks": checks}))
    call = connect(tmp_path)
    reply = call("create_workflow", steps=[step("fix", check="env")])
    assert reply["warnings"] == []
    last = call.answer(reply["run_id"], "fix")["next_actions"][0]["instruction"]["call_with"]
    assert call("execute_step", **last)["run_phase"] == "completed"
