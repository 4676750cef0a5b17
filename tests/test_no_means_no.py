"""Over random plans, nothing acts after a refusal, a failure or a doubt, and no such run passes."""

import json

import pytest

import realm
from support.cli import tried
from support.random_plans import Judge, RandomPlan
from support.workflows import write_workflow


def sound_plans(folder, first_seed, count, calm=False):
    """The compiler refuses some, such as those with a branch that can never run."""
    seed, found = first_seed, 0
    while found < count:
        plan, seed = RandomPlan(seed, calm), seed + 1
        try:
            workflow = realm.compile_file(write_workflow(folder, plan.steps))
        except realm.RealmError as error:
            codes = {each.code for each in error.diagnostics if each.severity == "error"}
            assert codes <= {"STEP_NEVER_RUNS", "WHEN_BRANCH_SKIPPED"}, error
            continue
        (folder / "failing").write_text("".join(f"{name}\n" for name in plan.failing))
        (folder / "ledger").write_text("")
        found += 1
        yield seed - 1, plan, workflow


def answer(plan, gates, answers):
    name = plan.rng.choice(gates)["step_name"]
    answers[name] = "reject" if name in plan.refusing else "approve"
    return name, answers[name]


def judged(folder, plan, answers):
    return Judge(plan, (folder / "ledger").read_text().splitlines(), answers)


def played(store, plan, workflow):
    run, answers = store.start(workflow, plan.params), {}
    while run.pending_gates:
        run = store.respond(run.run_id, *answer(plan, run.pending_gates, answers))
    return run, answers


@pytest.mark.parametrize("batch", range(4))
def test_nothing_acts_after_a_setback_and_the_run_does_not_complete(tmp_path, store, batch):
    seen = set()
    for seed, plan, workflow in sound_plans(tmp_path, batch * 1000, 60):
        run, answers = played(store, plan, workflow)
        judge = judged(tmp_path, plan, answers)
        assert list(judge.wrong_acts()) == [], seed
        assert run.phase in ("failed", "aborted") or not judge.unhandled(), seed
        assert not run.is_open, seed
        seen |= {judge.setbacks[origin] for origin in judge.unhandled()} | {run.phase}
    assert seen == {"refusal", "failure", "doubt", "completed", "failed", "aborted"}


def test_no_such_run_exits_with_0(tmp_path, cli, store):
    statuses = set()
    for seed, plan, _ in sound_plans(tmp_path, 10_000, 30):
        run_id = cli("run", "start", ".", "--params", json.dumps(plan.params)).stdout.strip()
        done, answers = tried(cli, "run", "advance", run_id), {}
        while gates := store.state(run_id).pending_gates:
            name, choice = answer(plan, gates, answers)
            done = tried(cli, "run", "respond", run_id, "--gate", name, "--choice", choice)
        judge = judged(tmp_path, plan, answers)
        assert list(judge.wrong_acts()) == [], seed
        assert done.status == 1 or not judge.unhandled(), seed
        assert done.status == (store.state(run_id).phase != "completed"), seed
        statuses.add(done.status)
    assert statuses == {0, 1}


def test_with_no_setback_every_step_acts(tmp_path, store):
    for seed, plan, workflow in sound_plans(tmp_path, 20_000, 30, calm=True):
        run, answers = played(store, plan, workflow)
        due = {
            name
            for name, work in plan.work.items()
            if "command" in work.keys and name.endswith("]") == ("for_each" in work.keys)
            if not any(scope.endswith(".2") for scope, _ in work.scopes)
        }
        assert (run.phase, judged(tmp_path, plan, answers).acts.keys()) == ("completed", due), seed


def test_a_resumed_run_waits_for_what_is_tried_again(tmp_path, store):
    """The steps that fail go on failing, so nothing more may act than did the first time."""
    resumed = 0
    for seed, plan, workflow in sound_plans(tmp_path, 30_000, 80):
        run, answers = played(store, plan, workflow)
        if not (moves := [move for move in run.next_moves if move.kind == "resume"]):
            continue
        first = set((tmp_path / "ledger").read_text().splitlines())
        run = store.drive(store.resume(run.run_id, moves[0].step).run_id)
        while run.pending_gates:
            run = store.respond(run.run_id, *answer(plan, run.pending_gates, answers))
        ledger = (tmp_path / "ledger").read_text().splitlines()
        done = [line for line in ledger if line.endswith(" ok")]
        assert len(done) == len(set(done)), seed
        assert list(Judge(plan, list(first.union(ledger)), answers).wrong_acts()) == [], seed
        assert run.phase == "failed", seed
        resumed += 1
    assert resumed > 10
