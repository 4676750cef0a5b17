"""A call that takes too long replies in time, goes on, and gives its outcome later."""

import json
import subprocess

import anyio
import mcp_types
import pytest

from realm.mcp.server import build_server
from realm.mcp.tool import Caller
from support.assistant import connected, step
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


def test_a_refusal_that_was_made_good_is_not_told_again(connect, project, store):
    call = connect(project)
    call.answer(run_id := begun(call), "fix")
    (project / "hold").unlink()
    eventually(lambda: store.view(run_id).ready)
    (project / "mended").touch()
    call("execute_steps", run_id=run_id, answers=[{"command": "fix"}])
    assert call("wait_for_run", run_id=run_id)["status"] == "ok"


def test_a_check_is_stopped_when_its_run_ends(connect, project):
    check = {"unit": {"command": ["sh", "-c", f"echo $$ > pid; {WAITING}"]}}
    (project / "realm.yaml").write_text(json.dumps({"version": 1, "checks": check}))
    call = connect(project)
    call.answer(run_id := begun(call), "fix")
    new = call("revise_plan", run_id=run_id, reason="Less.", steps=[step("other")])["run_id"]
    assert call("wait_for_run", run_id=run_id)["revised_as"] == new
    pid = (project / "pid").read_text().strip()
    eventually(
        lambda: subprocess.run(["sh", "-c", f"kill -0 {pid}"], capture_output=True).returncode
    )


def test_more_gates_than_a_newer_client_has_rounds_do_not_fail_the_call(engine, store, project):
    async def approve(_context, _form):
        return mcp_types.ElicitResult(action="accept", content={"choice": "approve"})

    steps = {f"s{n}": {"prompt": "Draft.", "confirm": True, "depends_on": []} for n in range(14)}
    store.register(flow(project, json.dumps({"id": "gated", "steps": steps})))
    server = build_server(Caller(engine, store.actor), "asked", 60)
    with connected(server, elicitation_callback=approve) as call:
        assert len(call("start_run", workflow_id="gated")["pending_gates"]) == 6


def test_a_form_that_is_filled_in_after_its_call_has_replied_still_counts(engine, store, project):
    async def slowly(_context, _form):
        while (project / "hold").exists():
            await anyio.sleep(0.02)
        return mcp_types.ElicitResult(action="accept", content={"choice": "approve"})

    store.register(flow(project, "id: gated\nsteps:\n  a: {prompt: Draft., gate: 'Go?'}\n"))
    server = build_server(Caller(engine, store.actor), "asked", 60)
    with connected(server, elicitation_callback=slowly, mode="legacy") as call:
        run_id = call("start_run", workflow_id="gated")["run_id"]
        assert call.answer(run_id, "a", {"text": "Hi."})["status"] == "confirm_required"
        (project / "hold").unlink()
        eventually(lambda: call("wait_for_run", run_id=run_id)["run_phase"] == "completed")
