"""A `wait` is durable, holds no claim, and says when the run must be woken."""

import signal
from datetime import timedelta

from realm_runtime.system import clock
from support.assistant import over_stdio
from support.cli import eventually
from support.workflows import auto, compiled, write_script

SCRIPT = ["--provider", "script", "--script", "script.yaml"]


def waiting(folder, wait):
    write_script(folder, {})
    steps = {"pause": auto(wait=wait), "after": auto("pause", command=["touch", "done"])}
    return compiled(folder, steps)


def test_nothing_follows_before_its_time(store, tmp_path, monkeypatch):
    run = store.start(waiting(tmp_path, "10m"))
    view = store.view(run.run_id)
    assert (run.phase, view.claims, store.stuck_runs(timedelta(0))) == ("running", [], [])
    assert clock.from_text(run.wake_at) == view.created_at + 600_000
    assert store.drive(run.run_id).is_open and not (tmp_path / "done").exists()
    monkeypatch.setattr(clock, "now", lambda: view.created_at + 600_000)
    assert store.drive(run.run_id).phase == "completed" and (tmp_path / "done").exists()


def test_a_killed_driver_loses_none_of_the_time_waited(cli, store, tmp_path):
    waiting(tmp_path, "2s")
    process = cli.fork("agent", "--workflow", ".", *SCRIPT)
    run_id = eventually(store.runs)[0].run_id
    process.send_signal(signal.SIGKILL)
    process.communicate()
    cli("agent", "--run-id", run_id, *SCRIPT)
    events = store.export(run_id)["events"]
    [began] = [clock.from_text(e["at"]) for e in events if e["type"] == "wait_began"]
    assert (tmp_path / "done").stat().st_mtime * 1000 >= began + 1990


def test_no_wait_stops_with_3_and_says_when(cli, tmp_path):
    waiting(tmp_path, "1d")
    done = cli("agent", "--workflow", ".", *SCRIPT, "--no-wait", status=3)
    assert "is waiting at 'pause'" in done.stderr and "To continue it from 20" in done.stderr


def test_an_assistant_is_told_when_to_come_back(cli, store, tmp_path):
    store.register(waiting(tmp_path, "1d"))
    with over_stdio(cli) as call:
        reply = call("start_run", workflow_id="sample")
    [action] = reply["next_actions"]
    assert action["instruction"]["tool"] == "advance_run"
    assert action["not_before"] == store.state(reply["run_id"]).wake_at
