"""Workers, through a real Temporal."""

import base64
import json
import re
import shutil
import signal
from collections import Counter
from contextlib import closing

import httpx2
import pytest

import realm
from formats.make_rules2 import RUNS
from formats.test_rules2 import ENDINGS, STORED
from realm_runtime.drive.runtime import Runtime
from realm_runtime.projects import Projects
from support.assistant import serving
from support.bank import open_bank, paid
from support.cli import eventually
from support.cluster import hand_over
from support.webhooks import listening
from support.workflows import ACTOR, agent, auto, compiled, write_script

STEPS = """
import os, time
from pathlib import Path

def note(params, context):
    with open(os.environ["NOTES"], "a") as notes:
        notes.write(f"{context.idempotency_key} {os.getpid()}\\n")
    while Path(os.environ["NOTES"] + f".hold-{os.getpid()}").exists():
        time.sleep(0.02)
    return {"code": "first"}

handlers = {"note": note}
"""


class Notes:
    """Every call of the handler `note`, which can be made to wait in one worker."""

    def __init__(self, path):
        self._path = path
        path.touch()

    def calls(self, worker=None):
        lines = (line.split() for line in self._path.read_text().splitlines())
        return [key for key, pid in lines if worker is None or int(pid) == worker.process.pid]

    def hold(self, worker):
        flag = self._path.with_suffix(f".hold-{worker.process.pid}")
        flag.touch()
        return flag


@pytest.fixture
def notes(cli):
    cli.env["NOTES"] = str(cli.folder / "notes")
    (cli.folder / "steps.py").write_text(STEPS)
    return Notes(cli.folder / "notes")


def noting(folder, steps):
    return compiled(folder, steps, extensions="steps.py")


def note(*depends_on, **keys):
    return auto(*depends_on, handler="note", **keys)


def gate(**settings):
    return auto(trust="human_confirmed", gate={"message": "Go on?", **settings})


def reaches(cluster, run_id, phase):
    eventually(lambda: cluster.state(run_id).phase == phase)
    return cluster.state(run_id)


def events(cluster, run_id, kind):
    return [event for event in cluster.export(run_id)["events"] if event["type"] == kind]


def history(temporal, run_id):
    return temporal.ask("workflow", "show", "--workflow-id", f"realm-{run_id}").stdout


def described(temporal, run_id):
    return temporal.ask("workflow", "describe", "--workflow-id", f"realm-{run_id}").stdout


def closed_history(temporal, run_id):
    eventually(lambda: "WORKFLOW_EXECUTION_COMPLETED" in history(temporal, run_id))
    return history(temporal, run_id)


def test_run_start_hands_over_and_only_ids_pass_through_temporal(cli, cluster, worker, temporal):
    compiled(cli.folder, {"summarise": agent()})
    script = write_script(cli.folder, {"summarise": [{"answer": {"verdict": "plover"}}]})
    working = worker("--script", script)
    run_id = cli.json("run", "start", "workflow.yaml", "--params", '{"bird": "heron"}')["run_id"]
    run = reaches(cluster, run_id, "completed")
    assert run.step_outputs == {"summarise": {"verdict": "plover"}}
    text = closed_history(temporal, run_id)
    payloads = {base64.b64decode(data).decode() for data in re.findall(r'"data":\s*"(.*?)"', text)}
    assert payloads == {json.dumps(run_id), "30.0", "[true,null]"}
    assert not re.search("heron|plover|summarise|sample", text)
    working.drain()


def test_workers_time_a_run_out_and_its_reuse_repeats_nothing(cli, cluster, worker, notes):
    worker()
    steps = {"pay": note(), "ask": gate() | {"depends_on": ["pay"]}}
    timed = compiled(cli.folder, steps, extensions="steps.py", limits={"timeout": "3s"})
    first = reaches(cluster, cluster.dispatch(timed).run_id, "failed").run_id
    for _ in range(2):
        again = cluster.dispatch(noting(cli.folder, steps), reuse=first).run_id
        assert reaches(cluster, again, "gate_waiting").reused_steps == ("pay",)
    assert (notes.calls(), cluster.check()) == ([f"{first}:pay"], [])


def test_gates_hold_no_worker_and_wake_by_an_answer_or_a_timer(
    cli, cluster, worker, notes, temporal
):
    worker("--concurrency", 1)
    steps = {"ask": gate(), "after": note("ask")}
    answered = cluster.dispatch(noting(cli.folder, steps)).run_id
    ended_elsewhere = cluster.dispatch(compiled(cli.folder, {"ask": gate()})).run_id
    for run_id in (answered, ended_elsewhere):
        reaches(cluster, run_id, "gate_waiting")
    timed = gate(timeout_seconds=2, on_expiry="settle_default", default_choice="reject")
    expiring = cluster.dispatch(noting(cli.folder, steps | {"ask": timed})).run_id
    assert reaches(cluster, expiring, "aborted").step_outputs["ask"]["choice"] == "reject"
    assert "TIMER_FIRED" in closed_history(temporal, expiring)

    with realm.Realm(environ={"REALM_DATABASE_URL": cli.env["REALM_DATABASE_URL"]}) as elsewhere:
        for run_id in (answered, ended_elsewhere):
            elsewhere.respond(run_id, None, "approve", advance=False)
    reaches(cluster, answered, "completed")
    assert notes.calls() == [f"{answered}:after"]
    closed_history(temporal, ended_elsewhere)


def test_a_listener_hands_its_runs_to_the_workers(cli, cluster, worker):
    worker()
    compiled(cli.folder, {"a": auto()}, trigger={"type": "webhook", "auth": {"mode": "none"}})
    with serving(cli, "listen") as url:
        reply = httpx2.post(f"{url}/sample", json={}, trust_env=False)
    assert reply.status_code == 202
    run_id = reaches(cluster, reply.json()["run_id"], "completed").run_id
    assert events(cluster, run_id, "drive_started")[0]["actor"]["channel"] == "worker"


def test_a_listener_takes_deliveries_while_temporal_is_down(cli, cluster, worker, temporal):
    compiled(cli.folder, {"a": auto()}, trigger={"type": "webhook", "auth": {"mode": "none"}})
    worker().ready()
    temporal.stop()
    try:
        with listening(cli) as server:
            ids = [server.start("/sample") for _ in range(3)]
            eventually(lambda: "wait for a worker" in server.log)
        assert {cluster.state(run_id).phase for run_id in ids} == {"running"}
    finally:
        temporal.start()
    for run_id in ids:
        reaches(cluster, run_id, "completed")


def test_a_run_that_was_stored_but_never_dispatched_is_picked_up(cli, cluster, worker):
    worker().ready()
    workflow = compiled(cli.folder, {"a": auto()})
    reaches(cluster, cluster.dispatch(workflow).run_id, "completed")
    with closing(Runtime(Projects(cli.env))) as engine:
        stored = engine.start(workflow.plan, workflow.origin, {}, ACTOR, queue="workers")
    reaches(cluster, stored.run_id, "completed")


def test_sigterm_lets_a_step_finish_and_the_grace_cuts_one_short(cli, cluster, worker, notes):
    patient = worker()
    hold = notes.hold(patient)
    steps = {"a": note(), "b": note("a", idempotent=True)}
    run_id = cluster.dispatch(noting(cli.folder, steps)).run_id
    eventually(notes.calls)
    patient.process.terminate()
    patient.until_it_says("Draining")
    hasty = worker(REALM_GRACE_SECONDS="0")
    notes.hold(hasty)
    hold.unlink()
    patient.drain()
    eventually(lambda: notes.calls(hasty))
    hasty.drain()
    assert "get 0 seconds" in hasty.log
    assert (notes.calls(patient), notes.calls(hasty)) == ([f"{run_id}:a"], [f"{run_id}:b"])
    assert cluster.state(run_id).owed == ("b",)


def test_a_worker_uses_its_own_copy_of_the_code_and_says_if_it_differs(cli, cluster, worker, notes):
    there, here = cli.folder / "there", cli.folder / "here"
    (there / "flows").mkdir(parents=True)
    (there / "pyproject.toml").touch()
    shutil.move(cli.folder / "steps.py", there / "flows")
    workflow = noting(there / "flows", {"a": note()})
    same = cluster.dispatch(workflow).run_id
    shutil.copytree(there, here)
    (there / "flows/steps.py").write_text(STEPS.replace("first", "second"))
    differing = cluster.dispatch(workflow).run_id
    shutil.rmtree(there)
    working = worker("--project", here)
    for run_id, warnings in ((same, 0), (differing, 1)):
        assert reaches(cluster, run_id, "completed").step_outputs == {"a": {"code": "first"}}
        assert len(events(cluster, run_id, "warned")) == warnings
    assert re.search(f"{differing}: The project's code has changed.*flows/steps.py", working.log)


def test_a_worker_takes_a_run_up_again_after_a_tool_servers_crash(cli, cluster, worker):
    bank = open_bank(cli.folder, {"rent": ["dies_before"]})
    pay = auto(tool="bank:pay", input_map={"name": {"$literal": "rent"}}, idempotent=True)
    working = worker()
    run_id = cluster.dispatch(compiled(cli.folder, {"pay": pay}, **bank)).run_id
    working.until_it_says(f"Run {run_id} is running, and is taken up")
    reaches(cluster, run_id, "completed")
    assert paid(cli.folder) == ["rent"]


def test_a_missing_key_parks_the_run_until_a_worker_has_a_model(cli, cluster, worker, temporal):
    keyless = worker()
    run_id = cluster.dispatch(compiled(cli.folder, {"a": agent()})).run_id
    keyless.until_it_says(f"Run {run_id} is running")
    assert re.search("stopped: .*(ANTHROPIC_API_KEY|--model)", keyless.log)

    def rests():
        return "pending" not in described(temporal, run_id) and not engine.outbox.due("workers")

    with closing(Runtime(Projects(cli.env))) as engine:
        eventually(rests)
    assert "TIMER_STARTED" not in history(temporal, run_id)
    keyless.drain()
    worker("--script", write_script(cli.folder, {"a": [{"answer": {}}]}))
    reaches(cluster, run_id, "completed")


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("ADDRESS", "https://me:sesame@127.0.0.1", "HOST:PORT"),
        ("NAMESPACE", "missing", "missing"),
        ("TLS", "perhaps", "1 or 0"),
        ("TLS_CA", "sesame.pem", "REALM_TEMPORAL_TLS_CA"),
        ("TLS_CERT", __file__, "Set both"),
        ("API_KEY", "sesame", "not available"),  # It turns TLS on, which this server lacks.
        ("API_KEY", "open\nsesame", "REALM_TEMPORAL_"),
    ],
    ids=["address", "namespace", "tls", "ca", "cert", "key", "malformed key"],
)
def test_a_wrong_setting_is_named_and_stores_no_run(cli, cluster, setting, value, words):
    environ = cli.env | {f"REALM_TEMPORAL_{setting}": value}
    with realm.Realm(environ=environ) as caller, pytest.raises(realm.RealmError) as raised:
        caller.dispatch(compiled(cli.folder, {"a": auto()}))
    told = repr(raised.value.diagnostic)
    assert (words in told, "sesame" in told, cluster.runs()) == (True, False, [])


def test_an_outage_of_temporal_refuses_starts_and_interrupts_no_step(
    cli, cluster, worker, notes, temporal
):
    working, workflow = worker(), noting(cli.folder, {"a": note()})
    leaving = worker(REALM_TEMPORAL_TASK_QUEUE="idle")
    hold = notes.hold(working)
    # The starter's setting times the heartbeats, and the worker's its leases.
    with realm.Realm(environ=cli.env | {"REALM_LEASE_SECONDS": "0.5"}) as caller:
        before = caller.dispatch(workflow).run_id
    eventually(notes.calls)
    leaving.ready()
    temporal.stop()
    try:
        [fault] = cli.json("run", "start", "workflow.yaml", status=1)["diagnostics"]
        assert fault["code"] == "ENGINE_DISPATCH_UNAVAILABLE"
        assert "retryable" in json.dumps(fault)
        working.until_it_says("is not available")
        leaving.drain()
        # Or its next heartbeat could reach the restarted server before the overdue timer fires.
        working.process.send_signal(signal.SIGSTOP)
    finally:
        temporal.start()
    eventually(lambda: "activity Heartbeat timeout" in described(temporal, before))
    working.process.send_signal(signal.SIGCONT)
    after = cluster.dispatch(workflow).run_id
    eventually(lambda: len(notes.calls()) == 2)
    hold.unlink()
    for run_id in (before, after):
        reaches(cluster, run_id, "completed")
    assert notes.calls() == [f"{before}:a", f"{after}:a"]
    assert len(cluster.runs()) == 2
    working.until_it_says("Connected again")


def test_a_worker_that_starts_before_the_database_waits_for_it(cli, cluster, worker, postgres):
    with postgres.stopped():
        worker().until_it_says("The database is not available")
    reaches(cluster, cluster.dispatch(compiled(cli.folder, {"a": auto()})).run_id, "completed")


def test_200_runs_outlive_a_killed_worker_a_frozen_one_and_a_database_crash(
    cli, cluster, worker, notes, postgres
):
    cli.env["REALM_LEASE_SECONDS"] = "3"
    script = write_script(cli.folder, {"think": [{"answer": {}, "delay_seconds": 0.05}]})
    steps = {
        "fetch": note(idempotent=True),
        "think": agent("fetch"),
        "post": note("think", idempotent=True),
    }
    workflow = noting(cli.folder, steps)
    killed, frozen, spared = workers = [worker("--script", script) for _ in range(3)]
    holds = [notes.hold(each) for each in workers]
    ids = hand_over(cli.env, workflow, 200)

    def completed():
        return {run.run_id for run in cluster.runs(phase="completed")}

    eventually(lambda: all(map(notes.calls, workers)))
    killed.process.kill()
    frozen.process.send_signal(signal.SIGSTOP)
    cut_short = notes.calls(killed) + notes.calls(frozen)
    for hold in holds:
        hold.unlink()
    eventually(lambda: len(completed()) >= 20)
    assert len(completed()) < 200
    with postgres.stopped("immediate"):
        assert spared.process.poll() is None
    taken_over = notes.calls(frozen)[0]
    # A call that nobody has taken over yet could still be finished by the worker that wakes.
    eventually(lambda: set(notes.calls(frozen)) <= set(notes.calls(spared)), 120)
    frozen.process.send_signal(signal.SIGCONT)
    eventually(lambda: len(completed()) == 200, 120)
    frozen.until_it_says(f"Run {taken_over.partition(':')[0]} is")
    for each in (frozen, spared):
        each.drain()

    calls = Counter(notes.calls())
    assert all(calls[key] > 1 for key in cut_short)
    for run_id in ids:
        cluster.verify(run_id)
        record = cluster.export(run_id)["events"]
        for name in steps:
            kinds = [event["type"] for event in record if event.get("step") == name]
            assert (kinds.count("step_completed"), kinds[-1]) == (1, "step_completed")
            # So each call was made under a claim of its own, and no claim came after the result.
            if name != "think":
                assert 1 <= calls[f"{run_id}:{name}"] <= kinds.count("step_claimed")


def test_runs_of_the_second_rules_finish_on_postgres_and_temporal(cluster, worker, cli, tmp_path):
    cli("db", "copy", shutil.copytree(STORED / "home", tmp_path / "earlier"))
    turns = {name: [{"answer": {}}] for name in ("pay", "mail", "drop", "send")}
    worker("--provider", "script", "--script", write_script(tmp_path, turns))
    for key in ("approved", "rejected", "batch-rejected", "group-rejected", "tidied"):
        run_id = cluster.run_with_key(RUNS[key][0], key)
        before, (steps, phase) = len(events(cluster, run_id, "step_claimed")), ENDINGS[key]
        with closing(Runtime(Projects(cli.env))) as engine, engine.edit(run_id):
            engine.outbox.add(run_id, "workers")
        reaches(cluster, run_id, phase)
        assert [each["step"] for each in events(cluster, run_id, "step_claimed")[before:]] == steps
