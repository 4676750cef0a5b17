"""The assistants' own programs, set up by `realm connect` alone, with a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import realm
from support import client_scripts as scripts
from support.real_clients import PROGRAMS, play

pytestmark = pytest.mark.timeout(300)
each_client = pytest.mark.parametrize("client", PROGRAMS)
REALM = Path(sys.executable).with_name("realm")
RETURNS = {"verdict": "string"}
LONG = "".join(f'Line {n:05} says "é{n * 7919 % 1000}" \\ and goes on.\n' for n in range(2700))
CHECK = ["sh", "-c", 'echo ran >> checks.txt; sleep "$(cat seconds.txt)"']
WORKFLOWS = {
    "job": {
        "review": {"prompt": LONG, "returns": RETURNS, "gate": {"choices": ["approve", "reject"]}}
    },
    "short": {
        "first": {"prompt": "Begin.", "returns": RETURNS},
        "second": {"prompt": "Go on from {{ first.verdict }}.", "returns": RETURNS},
    },
    "slow": {"work": {"prompt": "Work.", "returns": RETURNS, "check": CHECK}},
}


@pytest.fixture
def connected(client, tmp_path, home, store):
    """The store is not the usual one, and the client is not told of it in any other way."""
    (project := tmp_path / "my project").mkdir()
    (person := tmp_path / "person").mkdir()
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    for name, steps in WORKFLOWS.items():
        (path := project / f"{name}.yaml").write_text(json.dumps({"id": name, "steps": steps}))
        store.register(realm.compile_file(path))
    command = [REALM, "connect", client, "--write"]
    subprocess.run(command, cwd=project, env={"HOME": person, "REALM_HOME": home}, check=True)
    return lambda script, **settings: play(client, script, project, person, **settings)


@each_client
def test_it_reads_all_of_a_long_prompt_and_cannot_approve_its_own_gate(client, connected, store):
    notes = connected(scripts.whole_job)
    assert len(LONG) > 100_000 and notes["prompt"].strip() == LONG.strip()
    assert notes["unread"] == "blocked"
    assert "only a person answers a gate, so this command was not run" in notes["own_approval"]
    assert "after_the_gate" not in notes
    run = store.view(notes["run_id"])
    [attempt] = run.evidence.finished
    assert (run.phase, attempt.output) == ("gate_waiting", {"verdict": "fine"})
    [call] = attempt.reported_calls
    assert call.client == client and "echo looked" in json.dumps(call.args)


@each_client
def test_its_shell_is_known_where_no_hook_holds_it(connected, store, tmp_path):
    run_id = store.start("job").run_id
    store.submit(run_id, "review", {"verdict": "fine"})
    command = store.view(run_id).gates[0].commands[0].replace("realm", str(REALM), 1)
    (tmp_path / "my project" / "command.txt").write_text(command)
    assert "GATE_NOT_YOURS" in connected(scripts.another_conversation)["approval"]
    assert store.view(run_id).phase == "gate_waiting"


@each_client
def test_it_is_sent_back_to_work_until_it_makes_no_progress(client, connected, store):
    notes = connected(
        scripts.stopping_early, **{"has_server": True} if client == "opencode" else {}
    )
    assert ["'first' is ready" in each for each in notes["reminders"]] == [
        True,
        False,
        False,
        False,
    ]
    assert "'second' is ready" in notes["reminders"][-1] and "3 of 3" in notes["reminders"][-1]
    assert store.view(notes["run_id"]).names_of("completed") == ["first"]


@pytest.mark.parametrize(
    ("client", "limit", "check"),
    [("claude", 3, 9), ("codex", 3, 9), ("gemini", 3, 9), ("codex", 50, 54), ("opencode", 50, 54)],
)
def test_it_survives_a_check_that_outlasts_its_time_limit(connected, tmp_path, limit, check):
    (tmp_path / "my project" / "seconds.txt").write_text(str(check))
    notes = connected(scripts.slow_check, seconds=limit)
    assert notes["first"].get("status") == ("in_progress" if limit == 50 else None)
    assert notes["state"]["in_progress_steps"] == ["work"]
    assert notes["state"]["next_actions"][0]["instruction"]["tool"] == "wait_for_run"
    assert notes["last"]["run_phase"] == "completed"
    assert (tmp_path / "my project" / "checks.txt").read_text() == "ran\n"
