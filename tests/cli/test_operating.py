"""The operator's commands. Each command that one of them prints is run as printed."""

import asyncio
import json
import os
import pty
import re
import select
import shlex
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest

import realm
from realm.cli.console.keyboard import typed_now
from realm.cli.console.signals import Signals
from support.cli import REALM, eventually

HANDLERS = """
import pathlib, time
here = pathlib.Path(__file__).parent

def act(params, context):
    with (here / "calls").open("a") as calls:
        calls.write("x")
    while (here / "hold").exists():
        time.sleep(0.02)
    if (here / "broken").exists():
        raise ValueError("broken")
    return {"done": True}

def fail(params, context):
    raise ValueError("always")

handlers = {"act": act, "fail": fail}
"""
# A blocked read goes on after this, as after a signal that comes just before the read begins.
SIGNALS_ITS_OWN_THREAD = """
import pathlib, signal, threading, time

def wait():
    while not (named := list(pathlib.Path(__file__).parent.glob("SIG*"))):
        time.sleep(0.02)
    signal.pthread_kill(threading.get_ident(), signal.Signals[named[0].name])

handlers = {"act": lambda params, context: threading.Thread(target=wait).start() or {}}
"""
ACT = {"handler": "act"}
GATE = {"trust": "human_confirmed"}
GATED = {"ask": GATE, "act": ACT | {"depends_on": ["ask"], "when": "ask.choice == 'approve'"}}
FINALIZER = ACT | {"execution": "finalizer", "on_outcome": "always"}
AGENT = {"execution": "agent", "output_schema": {"type": "object", "required": ["n"]}}


@pytest.fixture
def write(tmp_path):
    def workflow(steps, **keys):
        steps = {name: {"description": name, "execution": "auto"} | s for name, s in steps.items()}
        document = {"id": "w", "name": "w", "version": 1, "extensions": "steps.py", "steps": steps}
        (tmp_path / "steps.py").write_text(HANDLERS)
        (tmp_path / "workflow.yaml").write_text(json.dumps(document | keys))
        return realm.compile_file(tmp_path / "workflow.yaml")

    return workflow


def follow(cli, done, start, **options):
    """Run the first printed command that begins so."""
    printed = re.search(f"realm ({start} .*)", done.stdout + done.stderr)
    assert printed, done.stdout + done.stderr
    return cli(*shlex.split(printed[1]), **options)


@contextmanager
def on_terminal(cli, *arguments):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)

    def reply(prompt, text):
        seen = b""
        while prompt.encode() not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 65536)
        os.write(ours, text.encode())

    with subprocess.Popen([*REALM, *arguments], cwd=cli.folder, env=cli.env, **streams) as process:
        try:
            yield process, reply
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_a_killed_handler_runs_again_only_when_reclaimed(cli, store, write, tmp_path):
    run_id = store.start(write({"act": ACT}), advance=False).run_id
    (tmp_path / "hold").touch()
    with cli.fork("run", "advance", run_id):
        eventually(lambda: (tmp_path / "calls").exists() and (tmp_path / "calls").read_text())
    (tmp_path / "hold").unlink()
    stopped = cli("run", "advance", run_id, status=1)
    assert "may have taken effect" in cli("run", "reclaim", "--all", "--force").stdout
    [stuck] = cli.json("run", "list", "--stuck")["runs"]
    assert stuck["findings"][0]["command"] in stopped.stderr
    assert (tmp_path / "calls").read_text() == "x"
    follow(cli, follow(cli, stopped, "run reclaim"), "run advance")
    assert (store.state(run_id).phase, (tmp_path / "calls").read_text()) == ("completed", "xx")


def test_a_waiting_agent_takes_an_answer_from_another_process(cli, store, write, tmp_path):
    run_id = store.start(write(GATED)).run_id
    with cli.fork("agent", "--run-id", run_id) as agent:
        assert any("To answer" in line for line in agent.stdout)
        cli("run", "respond", run_id[:8], "--choice", "approve", "--note", "ok", "--by", "ops")
        assert agent.wait(60) == 0
    assert store.state(run_id).step_outputs["ask"] == {"choice": "approve", "note": "ok"}
    assert (tmp_path / "calls").read_text() == "x"


def test_a_retried_job_repeats_nothing(cli, store, write, tmp_path):
    write(GATED)
    (tmp_path / "params.json").write_text('{"a": 1}')
    start = ("--params-file", "params.json", "--idempotency-key", "job-1")
    run_id = cli.json("run", "start", ".", *start)["run_id"]
    job = ("agent", "--workflow", ".", "--no-wait", *start)
    follow(cli, cli(*job, status=3), "run respond")
    assert cli.json(*job)["run_id"] == run_id
    assert (len(store.runs()), (tmp_path / "calls").read_text()) == (1, "x")


def test_a_late_answer_enacts_the_expiry(cli, store, write):
    def expiring(**gate):
        ask = GATE | {"gate": {"timeout_seconds": 1, **gate}}
        return store.start(write({"ask": ask, "last": FINALIZER})).run_id

    aborting, drained = expiring(on_expiry="abort"), expiring(on_expiry="abort")
    defaulting = expiring(on_expiry="settle_default", default_choice="reject")
    time.sleep(1)
    assert "expired" in cli("run", "respond", aborting, "--choice", "approve", status=1).stderr
    assert "had expired" in cli("run", "respond", defaulting, "--choice", "reject", status=1).stdout
    cli("run", "drain", "--all", "--expired", "--force", status=1)
    runs = [store.state(each) for each in (aborting, drained, defaulting)]
    assert [run.phase for run in runs] == ["aborted"] * 3
    assert all("last" in run.step_outputs for run in runs)


def test_a_step_stays_owed_without_its_secret_and_fails_on_a_down_service(
    cli, store, write, tmp_path
):
    call = {"uses_service": "api", "depends_on": ["ask"]}
    workflow = write({"ask": GATE, "call": call}, services={"api": {"adapter": "api"}})
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        config = {
            "base_url": f"http://127.0.0.1:{down.getsockname()[1]}",
            "auth": {"type": "bearer", "token": "${secret:API_TOKEN}"},
        }
        adapters = {"api": {"use": "http", "config": config}}
        manifest = {"version": 1, "secrets": {"sources": ["env"]}, "adapters": adapters}
        (tmp_path / "realm.yaml").write_text(json.dumps(manifest))
        run_id = store.start(workflow, advance=False).run_id
        store.drive(run_id)
        answered = cli("run", "respond", run_id, "--choice", "approve")
        assert "cannot run here (SECRET_UNRESOLVED)" in answered.stderr
        assert store.state(run_id).owed == ("call",)
        follow(cli, answered, "run advance", env={"API_TOKEN": "t0ken-value"}, status=1)
    assert [failure.code for failure in store.state(run_id).failures] == ["NETWORK_UNREACHABLE"]


def test_resume_names_the_failure_that_was_not_made_good(cli, store, write, tmp_path):
    steps = {
        "first": {"handler": "fail"},
        "rescue": {"depends_on": ["first"], "trigger_rule": "one_failed", "recovers": True},
        "act": ACT | {"depends_on": ["rescue"]},
    }
    run_id = store.start(write(steps), advance=False).run_id
    (tmp_path / "broken").touch()
    failed = cli("run", "advance", run_id, status=1)
    (tmp_path / "broken").unlink()
    follow(cli, follow(cli, failed, "run resume"), "run advance")
    assert store.state(run_id).phase == "completed"


def test_a_run_that_cannot_go_on_is_told_to_end(cli, store, write):
    run_id = store.start(write({"act": ACT | {"preconditions": ["run.params.go"]}})).run_id
    stopped = cli("run", "advance", run_id, status=1)
    assert "run advance" not in stopped.stderr
    follow(cli, stopped, "run abandon")
    assert store.state(run_id).phase == "abandoned"


def test_sweeps_preview_and_spare_what_is_unfinished(cli, store, write):
    at_gate = store.start(write(GATED)).run_id
    workflow = write({"think": AGENT, "last": FINALIZER})
    idle, owing = (store.start(workflow).run_id for _ in range(2))
    store.submit(owing, "think", {"n": 1}, advance=False)
    assert cli("run", "cleanup", "--older-than", "0m").stdout.split()[1::3] == [idle]
    assert idle in cli("run", "purge", "--older-than", "0m").stdout
    cli("run", "purge", "", "--force", status=2)
    assert len(store.runs()) == 3
    cli("run", "purge", "--older-than", "0m", "--force")
    assert {run.run_id for run in store.runs()} == {at_gate, owing}
    cli("run", "drain", owing, "--void", "last")
    assert store.state(owing).skipped_steps == ("last",)


def test_readers(cli, store, write):
    workflow = write({"same": {}, "think": AGENT | GATE})
    a, b = (store.start(workflow).run_id for _ in range(2))
    with pytest.raises(realm.RealmError):
        store.submit(a, "think", {"wrong": "private"})
    for n, run_id in enumerate((a, b)):
        store.submit(run_id, "think", {"n": n})
        store.respond(run_id, None, "approve")
    refused = cli("run", "attempts", a).stdout
    assert "wrong" in refused
    assert "private" not in refused
    steps = cli.json("run", "diff", a, b)["steps"]
    assert {step["step"]: step["same"] for step in steps} == {"same": True, "think": False}
    page = cli.json("run", "list", "--status", "completed", "--workflow", "w", "--limit", "1")
    assert ([run["run_id"] for run in page["runs"]], page["next_offset"]) == ([b], 1)


def test_the_agent_prompts_on_a_terminal(cli, store, write):
    run_id = store.start(write(GATED)).run_id
    with on_terminal(cli, "agent", "--run-id", run_id) as (process, reply):
        reply("Your choice", "maybe\n")
        reply("Your choice", "REJECT\n")
        assert process.wait(60) == 1
    assert store.state(run_id).skipped_steps == ("act",)


def test_answers_typed_by_hand(cli, store, write):
    write({"think": AGENT | GATE, "more": AGENT | {"depends_on": ["think"]}})
    with on_terminal(cli, "workflow", "run", ".") as (process, reply):
        reply("Your answer", "nonsense\n")
        reply("Again", "{}\n")
        reply("Your answer", '{"n":\n1}\n')
        reply("Your choice", "approve\n")
        reply("Your answer", "")
        process.send_signal(signal.SIGINT)
        reply("realm agent --run-id", "")
        assert process.wait(60) == 130
    run = store.state(store.runs()[0].run_id)
    assert (run.phase, run.step_outputs) == ("running", {"think": {"n": 1, "choice": "approve"}})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(("last", "prompt"), [(AGENT, "Your answer"), (GATE, "Your choice")])
def test_a_prompt_hears_a_signal_that_does_not_interrupt_its_read(
    cli, write, tmp_path, number, last, prompt
):
    write({"arm": ACT, "ask": last | {"depends_on": ["arm"]}})
    (tmp_path / "steps.py").write_text(SIGNALS_ITS_OWN_THREAD)
    with on_terminal(cli, "workflow", "run", ".") as (process, reply):
        reply(prompt, "")
        (tmp_path / number.name).touch()
        reply("is still open" if last is AGENT else "is waiting", "")
        assert process.wait(60) == 128 + number


def test_the_end_of_input_leaves_the_run_open(cli, write):
    write({"think": AGENT})
    with on_terminal(cli, "workflow", "run", ".") as (process, reply):
        reply("Your answer", "\x04")
        reply("realm agent --run-id", "")
        assert process.wait(60) == 1


def test_a_line_that_ctrl_c_discarded_is_not_waited_for(monkeypatch):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "wb", 0) as keys, os.fdopen(theirs) as terminal:
        monkeypatch.setattr("sys.stdin", terminal)
        keys.write(b"approve\n")
        select.select([terminal], [], [])
        keys.write(b"\x03")
        eventually(lambda: not select.select([terminal], [], [], 0)[0])
        assert (typed_now(), os.get_blocking(theirs)) == (None, True)


def test_a_signal_that_comes_while_the_loop_closes_is_kept():
    async def work():
        loop = asyncio.get_running_loop()
        close = loop.close
        loop.close = lambda: (signal.raise_signal(signal.SIGINT), close())

    (signals := Signals()).run(work())
    assert signals.received == signal.SIGINT


def test_fixtures_report_misses_unknown_keys_and_unreached_steps(cli, write, tmp_path):
    write(GATED | {"last": FINALIZER})
    (tmp_path / "fixtures").mkdir()
    (tmp_path / "steps.py").rename(tmp_path / "fixtures" / "other.py")
    (tmp_path / "steps.py").touch()
    rejects = (
        "handlers: {last: run}\ngate_responses: {ask: reject}\nexpected: {final_state: aborted"
    )
    for name, text in {
        "a": rejects + "}",
        "b": rejects + ", outputs: {ask: {choice: approve}}}",
        "c": rejects + ", skiped_steps: []}",
    }.items():
        (tmp_path / "fixtures" / f"{name}.yaml").write_text(f"name: {name} <&>\n{text}")
    flags = ("--junit", "out/junit.xml", "--extensions-module", "fixtures/other.py")
    shown = cli("workflow", "test", ".", *flags, status=1).stdout
    for text in ("PASS a", "outputs.ask.choice", "skiped_steps", "reached: act", "1/3 passed"):
        assert text in shown
    cases = ElementTree.parse(tmp_path / "out" / "junit.xml").findall(".//testcase")
    assert [len(case) for case in cases] == [0, 1, 1]
