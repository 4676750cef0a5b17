"""How a listener starts, drives its runs and stops."""

import json
import re
import signal
import socket
import sqlite3
from contextlib import closing
from datetime import datetime
from itertools import pairwise

import pytest

from support.cli import eventually
from support.webhooks import OPEN, listening, write_workflow

HANDLERS = """
import os, pathlib, time

def hold(params, context):
    with open(f"began-{context.run_id}", "a") as file:
        file.write("x")
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    return {}

def leak(params, context):
    raise RuntimeError(os.environ["HOOK_SECRET"])

handlers = {"hold": hold, "leak": leak}
"""
BY_ID = OPEN | {"dedup": {"id_from": "body.id", "on_missing_id": "skip"}}
AGENT = {"description": "Reply.", "execution": "agent"}


def auto(**keys):
    return {"description": "Do it.", "execution": "auto", **keys}


def gate(**keys):
    return auto(trust="human_confirmed", gate={"message": "Go on?", **keys})


@pytest.fixture
def folder(cli):
    (cli.folder / "steps.py").write_text(HANDLERS)
    steps = {"hold": auto(handler="hold", idempotent=True), "after": auto(depends_on=["hold"])}
    write_workflow(cli.folder, "slow", BY_ID, steps, extensions="steps.py")
    return cli.folder


def began(folder):
    return {file.name.removeprefix("began-"): file.read_text() for file in folder.glob("began-*")}


def reaches(engine, run_id, phase):
    eventually(lambda: run_id in [run.run_id for run in engine.runs(phases=[phase])], 30)


def test_accepted_runs_and_their_ids_outlive_a_kill(cli, folder, engine, store):
    with listening(cli, "--concurrency", 2) as server:
        runs = [server.start("/slow", {"id": number}) for number in range(4)]
        eventually(lambda: list(began(folder).values()) == ["x", "x"])
        runs.append(server.start("/slow", {"id": 4}))
        server.stop(signal.SIGKILL)
    assert set(began(folder)) == set(runs[:2])
    (folder / "go").touch()
    with listening(cli) as server:
        for number, run_id in enumerate(runs):
            reaches(engine, run_id, "completed")
            reply = {"status": "deduplicated", "run_id": run_id}
            assert server.post("/slow", {"id": number}) == (200, reply)
    assert [began(folder)[run_id] for run_id in runs] == ["xx", "xx", "x", "x", "x"]


def test_sigterm_finishes_what_is_in_flight_and_takes_no_more(cli, folder, engine, store):
    flags = "--max-concurrent", 1, "--shutdown-drain", 2, "--body-timeout-ms", 60_000
    with listening(cli, *flags) as server:
        run_id = server.start("/slow")
        eventually(lambda: began(folder))
        with server.begin("/slow", 2) as sender:
            server.process.terminate()
            eventually(lambda: server.post("/health", None, method="GET")[0] == 503)
            eventually(lambda: is_closed(server.address))
            eventually(lambda: "Stopping" in server.log)
            (folder / "go").touch()
            eventually(lambda: f"Run {run_id} is running" in server.log)
            sender.sendall(b"{}")
            assert sender.recv(1000).startswith(b"HTTP/1.1 202")
        assert server.wait() == 0
    with engine.read(run_id) as run:
        assert (run.steps_reached, run.phase) == (1, "running")
    with listening(cli):
        eventually(lambda: len(engine.runs(phases=["completed"])) == 2)
    assert began(folder)[run_id] == "x"


def is_closed(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) != 0


@pytest.mark.parametrize(("flags", "variable"), [(("--shutdown-grace", 0), "999"), ((), "0")])
def test_the_grace_period_ends_a_step_that_hangs(cli, folder, store, flags, variable):
    with listening(cli, *flags, env={"REALM_GRACE_SECONDS": variable}) as server:
        server.start("/slow")
        eventually(lambda: began(folder))
        assert server.stop(signal.SIGINT) == 0
    assert "have 0 seconds" in server.log


def test_runs_that_wait_hold_no_place_and_are_left_in_peace(cli, folder, engine, store):
    reply = {"reply": AGENT | {"depends_on": ["ask"]}}
    default = gate(timeout_seconds=1, on_expiry="settle_default", default_choice="reject")
    signed = {"auth": {"mode": "shared_secret", "secret_from": "HOOK_SECRET", "header": "x-key"}}
    write_workflow(
        folder, "asks", steps={"ask": gate(timeout_seconds=999, on_expiry="abort"), **reply}
    )
    write_workflow(folder, "defaults", steps={"ask": default, **reply})
    write_workflow(folder, "aborts", steps={"ask": gate(timeout_seconds=1, on_expiry="abort")})
    write_workflow(folder, "lacks", steps={"call": auto(handler="absent")})
    write_workflow(folder, "leaks", signed, {"call": auto(handler="leak")}, extensions="steps.py")
    (folder / "turns.json").write_text(json.dumps({"steps": {"reply": [{"answer": {"a": 1}}]}}))
    flags, secret = ("--script", "turns.json", "--concurrency", 1), "a-long-hook-secret"
    with listening(cli, *flags, env={"HOOK_SECRET": secret}) as server:
        lacks, asks, defaults, aborts, leaks = (
            server.start(f"/{name}", headers={"x-key": secret})
            for name in ("lacks", "asks", "defaults", "aborts", "leaks")
        )
        reaches(engine, leaks, "failed")
        reaches(engine, defaults, "aborted")
        reaches(engine, aborts, "aborted")
        cli("run", "respond", asks, "--choice", "approve")
        reaches(engine, asks, "completed")
    assert server.log.count(f"Run {lacks} is running") == 1
    assert server.log.count(f"Run {asks} is gate_waiting") == 1
    assert "Runs of 'lacks' will stop where they need 'absent'" in server.log
    assert "'absent' is not registered" in server.log
    assert "/asks has 'mode: none'" in server.log
    assert secret not in server.log + str(engine.export(leaks))


def test_a_failing_store_means_no_202_and_no_busy_loop(cli, home, engine):
    write_workflow(cli.folder, "asks", BY_ID, {"ask": gate()})
    with (
        closing(sqlite3.connect(home / "realm.db", timeout=30)) as database,
        listening(cli) as server,
    ):
        on_outbox = "CREATE TRIGGER {} BEFORE {} ON outbox BEGIN SELECT RAISE({}); END"
        database.execute(on_outbox.format("no_storing", "INSERT", "ABORT, 'jammed'"))
        database.execute(on_outbox.format("no_parking", "UPDATE", "IGNORE"))
        assert server.post("/asks", {"id": 1})[0] == 503
        assert engine.runs() == []
        database.execute("DROP TRIGGER no_storing")
        server.start("/asks", {"id": 1})
        pattern = r"^(.{23}) INFO Run \S+ is gate_waiting"
        eventually(lambda: len(re.findall(pattern, server.log, re.MULTILINE)) >= 3)
    times = map(datetime.fromisoformat, re.findall(pattern, server.log, re.MULTILINE))
    first, second, *_ = (later - earlier for earlier, later in pairwise(times))
    # Lower bounds only, so a slow machine cannot fail them.
    assert first.total_seconds() >= 0.49
    assert second.total_seconds() >= 0.99
    assert "ERROR /asks" in server.log


def test_a_faulty_workflow_stops_it_only_if_it_was_to_be_served(cli):
    faulty = {"trigger": auto(depends_on=["nothing"])}
    write_workflow(cli.folder, "good")
    write_workflow(cli.folder, "plain", None, {"reply": AGENT})
    write_workflow(cli.folder, "draft", None, faulty)
    with listening(cli, ".", "good.yaml", "plain.yaml") as server:
        assert server.stop() == 0
    assert "draft.yaml has errors" in server.log
    assert "plain.yaml has no 'trigger'" in server.log
    assert "nothing" in refusal(cli, "good.yaml", "draft.yaml")
    (cli.folder / "draft.yaml").write_text("trigger: {\nsteps:\n  a:\n    execution: auto\n")
    assert "draft.yaml" in refusal(cli)


def refusal(cli, *arguments, port=0, env=None):
    return cli("listen", *arguments, "--port", port, env=env, status=1).stderr


def test_it_needs_a_trigger(cli):
    write_workflow(cli.folder, "plain", None)
    assert "No workflow has a 'trigger'" in refusal(cli)


def test_every_unusable_trigger_is_named_at_once(cli):
    for name in ("UNSET", "BLANK"):
        write_workflow(cli.folder, name.lower(), {"auth": {"mode": "github", "secret_from": name}})
    write_workflow(cli.folder, "clash", OPEN | {"path": "/blank"})
    write_workflow(cli.folder, "query", OPEN | {"path": "/in?a=1"})
    write_workflow(cli.folder, "twin", OPEN | {"path": "/other"}, id="clash")
    errors = refusal(cli, env={"BLANK": " "})
    for fault in (
        "UNSET, is not set",
        "BLANK, is not set",
        "'blank' and 'clash' share the path /blank",
        "no request can have the path /in?a=1",
        "Two workflows have the id 'clash'",
    ):
        assert fault in errors


def test_an_agent_step_needs_a_model(cli):
    write_workflow(cli.folder, "thinks", steps={"reply": AGENT})
    assert "--model" in refusal(cli, env={"ANTHROPIC_API_KEY": "unused-key"})


def test_a_taken_port_is_refused_before_anything_is_registered(cli, home):
    write_workflow(cli.folder, "good")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen on 127.0.0.1" in refusal(cli, port=taken.getsockname()[1])
    assert not (home / "workflows" / "good.json").exists()
