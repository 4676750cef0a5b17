"""A command gets exactly its words, and ends within its limits with no process left."""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import realm
from realm_compiler.program.plan import Plan
from realm_runtime.interpreter.commands import Take
from realm_runtime.interpreter.events import AttemptFailed, Work
from support.cli import eventually
from support.workflows import auto, compiled, write_script

ECHO = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
LINGER = "sleep 300 & echo $! >> pids; setsid sleep 300 & echo $! >> pids; "


@pytest.fixture
def ran(home, tmp_path):
    def run(command, params=None, environ=None, **keys):
        with realm.Realm(home, environ={"PATH": os.environ["PATH"], **(environ or {})}) as store:
            done = store.start(compiled(tmp_path, {"s": auto(command=command, **keys)}), params)
            assert store.check() == []
            return done

    return run


def alive(folder):
    stats = (Path(f"/proc/{pid}/stat") for pid in (folder / "pids").read_text().split())
    return [stat for stat in stats if stat.exists() and ") Z " not in stat.read_text()]


@pytest.mark.parametrize("value", ["a b", "$(touch x); `y` *", "${PATH} {{ 1 }}", "", "é\n\"'"])
def test_a_value_stays_one_argument(ran, value):
    run = ran(
        {"argv": [*ECHO, "{{ run.params.v }}", "x={{ run.params.v }}"], "parse": "json"},
        {"v": value},
    )
    assert run.step_outputs["s"]["data"] == [value, f"x={value}"]


def test_numbers_stay_as_they_were_typed(store, tmp_path):
    (tmp_path / "workflow.yaml").write_text(
        "id: w\nname: W\nversion: 1\nsteps:\n"
        "  s: {description: d, execution: auto, command: [echo, 0644, 1.10, 1e3, true]}"
    )
    assert (
        store.start(realm.compile_file(tmp_path)).step_outputs["s"]["stdout"]
        == "0644 1.10 1e3 true\n"
    )


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("{{ run.params.v }}", "-rf"),
        ("{{ run.params.e }}{{ run.params.v }}", "--x"),
        ("a{{ run.params.v }}", "\0"),
        ("/{{ run.params.v.gone }}", {}),
    ],
)
def test_a_value_that_would_change_the_meaning_starts_nothing(ran, tmp_path, word, value):
    run = ran(["touch", "made", word], {"v": value, "e": ""})
    assert [fault.code for fault in run.failures] == ["ARGUMENT_REFUSED"]
    assert not (tmp_path / "made").exists()


def test_after_two_dashes_a_value_may_start_with_one(ran, tmp_path):
    ran(["touch", "--", "{{ run.params.v }}"], {"v": "-rf"})
    assert (tmp_path / "-rf").exists()


def test_it_gets_its_folder_its_input_and_only_its_own_variables(ran, tmp_path):
    (tmp_path / "sub").mkdir()
    env = {"A": "${API_TOKEN}", "B": "${UNSET:-b}", "C": "{{ run.params.v }}"}
    command = {
        "argv": ["sh", "-c", "env > env; cat; echo $A >&2"],
        "cwd": "sub",
        "env": env,
        "stdin": "in {{ run.params.v }}",
    }
    run = ran(command, {"v": "${API_TOKEN}"}, {"API_TOKEN": "tok-123456789", "OTHER_KEY": "x" * 12})
    given = dict(line.split("=", 1) for line in (tmp_path / "sub/env").read_text().splitlines())
    assert [given.get(name) for name in ("A", "B", "C", "OTHER_KEY")] == [
        "tok-123456789",
        "b",
        "${API_TOKEN}",
        None,
    ]
    assert run.step_outputs["s"] == {
        "exit_code": 0,
        "stdout": "in ${API_TOKEN}",
        "stderr": "[REDACTED]\n",
    }


def test_what_was_hidden_is_not_written_back(home, tmp_path):
    (tmp_path / "file").write_text("key = tok-123456789")
    steps = {
        "read": auto(command=["cat", "file"]),
        "write": auto(
            "read",
            command={"argv": ["tee", "file"], "stdin": "{{ context.resources.read.stdout }}"},
        ),
    }
    with realm.Realm(home, environ={"API_TOKEN": "tok-123456789"}) as store:
        assert store.start(compiled(tmp_path, steps)).failures[0].code == "REDACTED_ARGUMENT"
    assert (tmp_path / "file").read_text() == "key = tok-123456789"


@pytest.mark.parametrize(
    ("script", "keys", "code", "words"),
    [
        ("echo why >&2; exit 3", {}, "COMMAND_FAILED", "exited with 3.\nwhy"),
        ("kill -9 $$", {}, "COMMAND_FAILED", "signal 9"),
        ("trap '' TERM; sleep 300", {"timeout_seconds": 1}, "STEP_TIMEOUT", "1 seconds"),
        ("yes", {}, "COMMAND_OUTPUT_UNUSABLE", "256 MiB"),
        ("yes | head -c 2000000", {}, "COMMAND_OUTPUT_UNUSABLE", "1 MiB"),
        ("echo '{broken'", {}, "COMMAND_OUTPUT_UNUSABLE", "no JSON"),
    ],
)
def test_a_bad_ending_is_named_and_leaves_no_process(ran, tmp_path, script, keys, code, words):
    [fault] = ran({"argv": ["sh", "-c", LINGER + script], "parse": "json"}, **keys).failures
    assert (fault.code, words in fault.message, alive(tmp_path)) == (code, True, [])


@pytest.mark.parametrize("script", [LINGER, "env -i sleep 300 & echo $! >> pids; "])
def test_what_it_leaves_running_is_ended_and_fails_the_step_for_good(ran, store, tmp_path, script):
    run = ran(["sh", "-c", script + "echo once >> ran"])
    [fault] = run.failures
    assert (run.phase, fault.code, alive(tmp_path)) == ("failed", "COMMAND_LEFT_PROCESSES", [])
    assert "'wait'" in fault.message and (tmp_path / "ran").read_text() == "once\n"
    assert "took effect" in json.dumps(store.inspect(run.run_id))


@pytest.mark.parametrize(
    "script",
    [
        "(sleep 1.5; echo up > up) >/dev/null 2>&1 & wait",
        "(sleep 0.4; echo up > up) >/dev/null 2>&1 &",
        "(echo up > up) & exec sleep 0.3",
    ],
    ids=["waited for", "ends just after", "ended and not reaped"],
)
def test_background_work_that_finishes_is_no_failure(ran, tmp_path, script):
    assert (ran(["sh", "-c", script]).phase, (tmp_path / "up").read_text()) == ("completed", "up\n")


def test_a_missing_program_leaves_the_step_owed(ran, store, tmp_path):
    run = ran(["./later"])
    assert ([stop.code for stop in run.diagnostics], run.owed) == (["COMMAND_CANNOT_START"], ("s",))
    (tmp_path / "later").symlink_to("/bin/true")
    assert store.drive(run.run_id).phase == "completed"


def test_a_killed_driver_takes_its_command_along_and_does_not_repeat_it(cli, tmp_path):
    compiled(
        tmp_path, {"s": auto(command=["sh", "-c", LINGER + "echo $$ >> pids; touch up; wait"])}
    )
    flags = [
        "--provider",
        "script",
        "--script",
        write_script(tmp_path, {}),
        "--idempotency-key",
        "k",
    ]
    process = cli.fork("agent", "--workflow", ".", *flags)
    eventually((tmp_path / "up").exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    eventually(lambda: not alive(tmp_path))
    result = json.loads(cli("agent", "--workflow", ".", *flags, "--json", status=1).stdout)
    assert [move["kind"] for move in result["next_moves"]] == ["settle", "reclaim", "settle"]
    assert len((tmp_path / "pids").read_text().split()) == 3


def test_compile_lists_every_command(cli, tmp_path):
    mend = {"description": "d", "execution": "agent", "check": ["pytest", "-q"]}
    compiled(
        tmp_path,
        {"g": {"repeat": {"max": 2}, "steps": {"mend": mend}}, "s": auto(command=["git", "push"])},
    )
    assert (
        "Commands\n  g.1.mend: pytest -q\n  g.2.mend: pytest -q\n  s: git push\n"
        in cli("compile", ".").stdout
    )


def test_a_flag_that_the_author_wrote_is_no_value(ran):
    words = ["{% if run.params.v %}--all{% endif %}", "{{ '-a' if run.params.v else '-b' }}"]
    run = ran({"argv": [*ECHO, *words], "parse": "json"}, {"v": True})
    assert run.step_outputs["s"]["data"] == ["--all", "-a"]


def retrying(tmp_path, *, idempotent):
    """Without `idempotent`, it is a plan that only an earlier release would have stored."""
    keys = {"retry": {"max_attempts": 3}, "timeout_seconds": 30, "idempotent": True}
    flow = compiled(tmp_path, {"s": auto(command=["sh", "-c", "echo x >> ran; exit 28"], **keys)})
    text = json.dumps(flow.plan.to_json())
    text = text.replace('"idempotent": true', f'"idempotent": {json.dumps(idempotent)}')
    return replace(flow, plan=Plan.from_json(json.loads(text)))


@pytest.mark.parametrize(
    ("idempotent", "tries", "code"),
    [(True, 3, "STEP_RETRY_EXHAUSTED"), (False, 1, "COMMAND_FAILED")],
)
def test_only_an_idempotent_command_is_retried(home, tmp_path, idempotent, tries, code):
    with realm.Realm(home, environ={"PATH": os.environ["PATH"]}) as store:
        run = store.start(retrying(tmp_path, idempotent=idempotent))
        assert ((tmp_path / "ran").read_text(), run.failures[0].code) == ("x\n" * tries, code)
        assert [move.kind for move in store.view(run.run_id).moves] == ["resume"]
        assert store.check() == []


def test_a_retry_that_an_earlier_release_left_owed_is_not_made(home, tmp_path):
    with realm.Realm(home, environ={"PATH": os.environ["PATH"]}) as store:
        run_id = store.start(retrying(tmp_path, idempotent=False), advance=False).run_id
        with store.runtime.edit(run_id) as edit:
            fence = edit.do(Take(Work("s"), store.actor))[0].seq
            error = realm.Diagnostic("COMMAND_FAILED", "It exited with 28.").to_json()
            edit.do(
                AttemptFailed(step="s", fence=fence, error=error, actor=store.actor, retry_at=0)
            )
        run = store.drive(run_id)
        assert (run.phase, (tmp_path / "ran").exists(), store.check()) == ("failed", False, [])
