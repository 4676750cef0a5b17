"""What stays bounded, and what is refused, when a run or a file is large."""

import json
import math
import os
import signal
import sys
from pathlib import Path

import pytest

import realm
from realm_runtime.interpreter import loops
from realm_runtime.verify.bundle import verify
from support import plain_server
from support.assistant import over_stdio
from support.cli import eventually, tried
from support.workflows import auto, compiled, write_workflow

EACH = {"for_each": "run.params.l", "max_items": 1000}


def python(code, **keys):
    return {"argv": [sys.executable, "-S", "-c", f"import sys; {code}"], **keys}


def test_only_the_oldest_of_many_gates_are_shown(cli, tmp_path):
    path = write_workflow(tmp_path, {"g": EACH | {"steps": {"ok": auto(gate="Go?")}}})
    params = json.dumps({"l": list(range(300))})
    started = cli.json("agent", "--workflow", path, "--no-wait", "--params", params, status=3)
    run_id = started["run_id"]
    assert len(started["pending_gates"]) == 300
    shown = tried(cli, "run", "respond", run_id, "--gate", "g[0].ok", "--choice", "approve").text
    assert "Gate at" not in shown and "299 gates are open" in shown and len(shown) < 1000
    assert (
        len(cli("run", "respond", run_id, "--gate", "x", "--choice", "y", status=1).stderr) < 2000
    )
    assert len(cli("run", "respond", run_id, "--choice", "approve", status=2).stderr) < 1000
    assert cli("run", "inspect", run_id).stdout.count("Gate at") == 299
    with over_stdio(cli, "--gate-answers", "offered", "--all-runs") as call:
        last = {"gate_id": started["pending_gates"][-1]["gate_id"], "choice": "approve"}
        for tool, arguments in (("submit_human_response", last), ("get_run_state", {})):
            reply = call(tool, run_id=run_id, **arguments)
            names = [gate["step_name"] for gate in reply["pending_gates"]]
            assert names == [f"g[{n}].ok" for n in range(1, 21)]
            assert (reply["pending_gate_count"], len(reply["next_actions"])) == (298, 1)


def test_verify_refuses_a_file_that_is_too_large(cli, tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(2**29 + 1)
    assert "limit of 512 MiB" in cli("run", "verify", "big.json", status=1).stderr


def test_gathered_results_have_a_limit_that_spares_earlier_records(home, tmp_path, monkeypatch):
    workflow = compiled(tmp_path, {"each": auto(handler="big", **EACH)})
    handlers = {"big": lambda *_: {"text": "x" * 4_000_000}}
    with realm.Realm(home, environ={}, handlers=handlers) as store:
        failed = store.view(store.start(workflow, {"l": [0] * 17}).run_id)
        assert (failed.cause.code, "64 MiB" in failed.cause.message) == ("FOR_EACH_TOO_LARGE", True)
        assert not verify(store.export(failed.run_id)).not_judged
        with monkeypatch.context() as earlier:
            earlier.setattr(loops.gathered, "__defaults__", (math.inf,))
            run_id = store.start(workflow, {"l": [0] * 17}).run_id
    with realm.Realm(home, environ={}) as store:
        verified = verify(store.export(run_id))
    assert (verified.run_phase, len(verified.not_judged)) == ("completed", 1)


@pytest.mark.parametrize("schema", [{}, {"output_schema": {"type": "object"}}])
def test_a_command_may_print_its_whole_limit_in_nuls(store, tmp_path, schema):
    command = python("[print(end=chr(0) * 2**20, file=f) for f in (sys.stdout, sys.stderr)]")
    workflow = compiled(tmp_path, {"a": auto(command=command | {"parse": "lines"}, **schema)})
    run = store.start(workflow)
    assert run.phase == "completed" and run.step_outputs["a"]["data"] == ["\0" * 2**20]
    verify(store.export(run.run_id))


def test_lines_hide_a_secret_that_spans_them(home, tmp_path):
    command = python("print('a', 'made-up-se', 'cret-0123456789', 'b', sep=chr(10))", parse="lines")
    with realm.Realm(home, environ={"API_TOKEN": "made-up-secret-0123456789"}) as store:
        run = store.start(compiled(tmp_path, {"a": auto(command=command)}))
    assert run.step_outputs["a"]["data"] == ["a", "[REDACTED]", "b"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows another's environment.")
@pytest.mark.parametrize("is_killed", [True, False])
def test_a_tool_servers_child_in_its_own_session_is_ended(cli, tmp_path, is_killed):
    server = plain_server.declaration(tmp_path, [plain_server.tool("send")])
    server |= {"command": "sh", "args": ["start.sh", server["command"], *server["args"]]}
    (tmp_path / "start.sh").write_text('setsid sleep 90 >/dev/null 2>&1 & echo $! > pid; exec "$@"')
    step = auto(tool="plain:send", input_map={"late": {"$literal": is_killed}})
    write_workflow(tmp_path, {"a": step}, mcp_servers=[server])
    with cli.spawn("agent", "--workflow", ".") as driver:
        eventually((tmp_path / "calls").exists)
        child = int((tmp_path / "pid").read_text())
        if is_killed:
            assert is_running(child)
            driver.kill()
        driver.communicate()
    try:
        eventually(lambda: not is_running(child), 15)
    finally:
        if is_running(child):
            os.kill(child, signal.SIGKILL)
