"""Runs that began under the second rules keep their facts, and go on under today's."""

import json
import shutil
from pathlib import Path

import pytest

import realm
from crashes.test_forgeries import rehashed
from formats.make_rules2 import RUNS
from realm_runtime.verify.bundle import verify
from support.workflows import auto, compiled

STORED = Path(__file__).parent / "rules2"
# By its key: the work that is still done, and how the run ends. Each open gate is approved.
ENDINGS = {
    "at-gate": (["pay", "mail"], "completed"),
    "approved": (["pay", "mail"], "completed"),
    "rejected": ([], "aborted"),
    "rejected-and-paid": ([], "aborted"),
    "rejected-and-completed": ([], "completed"),
    "batch-rejected": ([], "aborted"),
    "group-rejected": ([], "aborted"),
    "gate-skipped": ([], "completed"),
    "tidied": ([], "failed"),
    "dropped": ([], "completed"),
    "failed": ([], "failed"),
    "second-round": (["publish"], "completed"),
    "never-converged": ([], "completed"),
    "one-bill-open": (["bills[1].pay"], "completed"),
    "gap-passed": (["act"], "completed"),
}


@pytest.fixture
def home(tmp_path):
    return shutil.copytree(STORED / "home", tmp_path / "home")


def run_id_of(store, key):
    return store.run_with_key(RUNS[key][0], key)


def finished(store, run_id):
    run, done = store.drive(run_id), []
    while run.is_open:
        if gates := run.pending_gates:
            run = store.respond(run_id, gates[0]["gate_id"], gates[0]["choices"][0])
        else:
            done.append(run.ready[0].name)
            run = store.submit(run_id, done[-1], {"ok": True})
    return done, run.phase


@pytest.mark.parametrize("key", RUNS)
def test_each_run_opens_verifies_and_finishes(store, cli, key):
    run_id = run_id_of(store, key)
    before, run = store.export(run_id)["events"], store.state(run_id)
    assert store.check() == []
    assert run.phase in cli("run", "inspect", run_id, "--verbose").stdout
    assert run.next_moves or not run.is_open
    assert {step.name for step in run.ready} <= set(ENDINGS[key][0])
    assert finished(store, run_id) == ENDINGS[key]
    assert store.export(run_id)["events"][: len(before)] == before


def test_each_run_is_found_by_its_key_and_counts_its_steps_as_today(store):
    for key in RUNS:
        (run,) = (each for each in store.runs(find=key) if each.key == key)
        assert run.settled_steps <= run.total_steps == store.plan_of(run.run_id).size


def test_an_assistant_cannot_answer_what_a_refusal_now_stops(store):
    run_id = run_id_of(store, "rejected")
    with pytest.raises(realm.RealmError, match="already ended: it is aborted"):
        store.submit(run_id, "pay", {})


@pytest.mark.parametrize(
    ("key", "step", "rest"), [("failed", "first", "second"), ("tidied", "backup", "drop")]
)
def test_a_failed_run_resumes(store, key, step, rest):
    store.drive(run_id := run_id_of(store, key))
    store.resume(run_id, step)
    assert finished(store, run_id) == ([step, rest], "completed")


def test_verify_names_what_it_cannot_judge_again(cli, store):
    path = STORED / "bundle.json"
    verdict = cli.json("run", "verify", path, "--key", STORED / "signing.key.pub")
    events = json.loads(path.read_bytes())["events"]
    assert [events[seq].get("step") for seq in verdict["not_judged"]] == ["pay", "mail", None]
    assert "Not judged again: 3 events" in cli("run", "verify", path).stdout
    assert cli.json("run", "verify", run_id_of(store, "approved"))["not_judged"] == []


def test_a_record_with_later_keys_cannot_claim_the_earlier_rules(store, tmp_path):
    steps = {"ask": auto(gate={"refusals": ["reject"]}), "pay": auto("ask")}
    run_id = store.start(compiled(tmp_path, steps)).run_id
    bundle = store.export(store.respond(run_id, "ask", "approve").run_id)
    bundle["events"][0]["semantics_version"] = 2
    assert not verify(rehashed(bundle)).not_judged
    next(event for event in bundle["events"] if "choice" in event)["choice"] = "reject"
    with pytest.raises(realm.RealmError, match="impossible"):
        verify(rehashed(bundle))
