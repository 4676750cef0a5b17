"""A project with a failing test, and a job in it that uses each tool for an assistant's own plan."""

import json
import sys
from contextlib import contextmanager

from support import library_server
from support.assistant import connected, over_stdio, serving, step
from support.cli import eventually
from support.workflows import agent, write_workflow

TESTS = """\
import pathlib, time
while pathlib.Path("hold").exists():
    time.sleep(0.02)
assert pathlib.Path("sum.txt").read_text() == "4", "2 + 2 is not 5"
"""


def broken_project(folder, required=True):
    folder.mkdir(exist_ok=True)
    (folder / "sum.txt").write_text("5")
    (folder / "tests.py").write_text(TESTS)
    check = {"command": [sys.executable, "-S", "tests.py"], "description": "The tests pass."}
    manifest = {"version": 1, "checks": {"tests": check | {"required": required}}}
    (folder / "realm.yaml").write_text(json.dumps(manifest))
    return folder


@contextmanager
def assistant_of(cli, transport, mode, *flags):
    if transport == "stdio":
        with over_stdio(cli, *flags, mode=mode) as call:
            yield call
    else:
        with serving(cli, "serve", "--dev", *flags) as url, connected(url, mode=mode) as call:
            yield call


def play_the_job(cli, transport, mode):
    project = broken_project(cli.folder / "project")
    reading = agent(tools=["library:page"], input_schema={"type": "object"})
    write_workflow(project, {"read": reading}, mcp_servers=[library_server.declaration()])
    cli("workflow", "register", project)
    flags = "--project", str(project), "--replies", "brief", "--step-tools"
    with assistant_of(cli, transport, mode, *flags) as call:
        assert "tests (required): The tests pass." in call.tools()["create_workflow"].description
        steps = [step("look"), step("ask"), step("fix")]
        first = call("create_workflow", steps=steps, metadata={"task_description": "Fix the sum."})
        old = first["run_id"]
        call.answer(old, "look", {"found": "5"})
        declined = call("decline_step", run_id=old, command="ask", reason="Nobody is in.")
        assert declined["run_phase"] == "failed"
        revised = call("revise_plan", run_id=old, reason="Alone, then.", steps=steps[::2])
        assert revised["kept_steps"] == ["look"]

        [found] = call("list_runs", open=True)["runs"]
        assert (found["run_id"], found["task"]) == (revised["run_id"], "Fix the sum.")
        run_id = found["run_id"]
        claims = [{"command": "fix"}, {"command": "check_tests", "params": {"passed": True}}]
        claimed = call("execute_steps", run_id=run_id, answers=claims)
        assert [each["status"] for each in claimed["results"]] == ["ok", "error"]
        assert "2 + 2 is not 5" in claimed["results"][1]["errors"][-1]

        (project / "sum.txt").write_text("4")
        (project / "hold").touch()
        progress = []
        checking = call.begin("execute_step", progress, run_id=run_id, command="check_tests")
        page = {"run_id": call("start_run", workflow_id="sample")["run_id"], "command": "read"}
        read = call("call_tool", **page, tool="library:page", arguments={"n": 7})
        assert (read["result"], (project / "calls").read_text()) == ("page 7;", "7\n")
        eventually(lambda: progress)
        assert not checking.done()
        (project / "hold").unlink()
        assert checking.result().structured_content["run_phase"] == "completed"
        assert call("wait_for_run", run_id=run_id)["timed_out"] is False

    evidence = cli.json("run", "inspect", run_id)["evidence"]
    assert [each["assurance"] for each in evidence] == ["self-reported"] * 2 + ["checked"]
    assert all(each["driven_by"]["client"] for each in evidence)
    cli("db", "check")
