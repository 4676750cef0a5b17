"""Limits, endings, and machines that cannot confine."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from support.cli import CHECKOUT, Cli, eventually
from support.sandboxed import running
from support.short import failure


def confined(script, *words, **sandbox):
    command = ["sh", "-c", script, "sh", *words]
    return {"a": {"command": command, "sandbox": {"write": ["repo"], **sandbox}}}


@pytest.fixture
def long():
    """A time to sleep, by which the sleeper can be found."""
    return f"99.{uuid.uuid4().int % 10**12}"


@pytest.mark.parametrize(
    ("script", "limit", "words"),
    [
        (
            "python -c \"import time; a = b'x' * 300_000_000; time.sleep(30)\"",
            {"memory_mb": 200},
            "Raise its 'memory_mb'",
        ),
        (
            "for n in 1 2 3 4; do python -c \"import time; a = b'x' * 80_000_000; time.sleep(30)\" & done; wait",
            {"memory_mb": 200},
            "held more than 200 MB",
        ),
        (
            "for n in $(seq 30); do sleep 30 & done; wait",
            {"max_processes": 10},
            "more than 10 processes",
        ),
        ("head -c 60000000 /dev/zero > /tmp/big", {"memory_mb": 200}, "No space left"),
        ("yes", {}, "printed more than the limit"),
        ("kill -TERM $$", {}, "ended by signal 15"),
    ],
)
def test_a_limit_ends_it_and_is_named(project, script, limit, words):
    assert words in failure(project.run(confined(script, **limit)))[1]


def test_what_it_leaves_running_is_ended_and_fails_the_step(project, long):
    run = project.run(confined('env -i setsid sleep "$1" >/dev/null 2>&1 &', long))
    assert (failure(run)[0], running(long)) == ("COMMAND_LEFT_PROCESSES", [])


def test_a_timeout_ends_all_and_sweeps(project, long):
    steps = confined('echo x > repo/.git/commondir; trap "" TERM; env -i setsid sleep "$1"', long)
    run = project.run({"a": steps["a"] | {"timeout_seconds": 1}})
    assert (failure(run)[0], running(long)) == ("STEP_TIMEOUT", [])
    assert not (project.repo / ".git/commondir").exists()


def test_it_sees_and_signals_no_other_process(project):
    said = project.shell('kill -9 "$1" 1; ls /proc | grep -c "^[0-9]"', os.getpid())
    assert int(said.split()[0]) <= 4 and "No such process" in said


def test_nothing_outlives_a_killed_realm_and_what_was_planted_is_swept(project, long):
    script = 'echo x > repo/.git/commondir; env -i setsid sleep "$1" & wait'
    project.put({"flow.yaml": json.dumps({"steps": confined(script, long)})})
    with Cli(project.root, project.top / "store").spawn("agent", "flow.yaml") as process:
        eventually(lambda: (project.repo / ".git/commondir").exists() and running("sleep"))
        process.kill()
    eventually(lambda: not running(long) and list(project.repo.glob(".git/commondir.refused-*")))
    assert not (project.repo / ".git/commondir").exists()


DENIED = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"


@pytest.mark.parametrize(("program", "words"), [(None, "apt install"), (DENIED, "AppArmor")])
@pytest.mark.parametrize("kind", ["command", "tools", "check", "server"])
def test_without_bubblewrap_nothing_runs_and_the_probe_says_why(project, program, words, kind):
    (folder := project.top / "bin").mkdir()
    (folder / "touch").symlink_to(shutil.which("touch"))
    if program:
        (folder / "bwrap").write_text(program)
        (folder / "bwrap").chmod(0o755)
    touch, box = ["touch", "ran"], {"sandbox": {"write": ["."]}}
    step = {
        "command": {"command": touch, **box},
        "tools": {"prompt": "Go.", "tools": ["sandbox:read"]},
        "check": {"prompt": "Go.", "check": touch, **box},
        "server": {"tool": "s:t"},
    }[kind]
    top = (
        {"mcp_servers": [{"id": "s", "command": "touch", "args": ["ran"], **box}]}
        if kind == "server"
        else {}
    )
    project.environ["PATH"] = str(folder)
    run = project.run({"a": step}, script={"a": [{"answer": "Done."}]}, **top)
    assert run.phase == "running" and words in str(run.diagnostics)
    assert "ModelReplied" not in str(project.events()) and not (project.root / "ran").exists()
    cli = Cli(project.root, project.top / "store")
    assert words in "".join(
        vars(cli("validate", "flow.yaml", "--probe", env={"PATH": str(folder)}, status=1))[k]
        for k in ("stdout", "stderr")
    )


def test_the_probe_passes_here(project):
    project.put({"flow.yaml": json.dumps({"steps": confined("true")})})
    assert (
        "This machine can confine"
        in Cli(project.root, project.top / "store")("validate", "flow.yaml", "--probe").stderr
    )


@pytest.mark.timeout(300)
def test_all_that_holds_for_an_ordinary_user_too(project):
    """Python may be in a folder that only root can enter. The tests get a view in which it is not."""
    if os.geteuid():
        return  # The other tests are this user's.
    needed = sorted({Path(sys.base_prefix), Path(sys.prefix), CHECKOUT})
    closed = {it for path in needed for it in path.parents if not it.stat().st_mode & 1}
    view = [word for it in sorted(closed) for word in ("--tmpfs", it)]
    view += (word for it in needed for word in ("--dir", it, "--ro-bind", it, it))
    files = [
        Path(__file__).with_name(f"test_{name}.py")
        for name in ("files", "git", "network", "processes")
    ]
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, 65534)
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
        tests = [sys.executable, "-B", "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider"]
        done = subprocess.run(
            [
                "bwrap",
                "--dev-bind",
                "/",
                "/",
                *view,
                *user,
                *tests,
                f"--basetemp={folder}/t",
                *files,
            ],
            env=os.environ | {"HOME": folder},
            cwd=CHECKOUT,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout[-6000:] + done.stderr
