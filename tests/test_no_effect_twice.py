"""Edits, reuses, retries, kills, aborts, purges and rival answers, judged by a bank's own file."""

import json
import random
from collections import Counter

import pytest

from support.cli import tried
from support.workflows import agent, auto, write_script, write_workflow

BANK = """
import os, pathlib, signal, realm
HERE = pathlib.Path(__file__).parent

def met(fault):
    try:
        (HERE / fault).unlink()
    except FileNotFoundError:
        return False
    return True

def pay(params, context):
    name = params["id"]
    if met(f"fail-{name}"):
        raise realm.StepError("Declined.")
    if met(f"early-{name}"):
        os.kill(os.getpid(), signal.SIGKILL)
    with (HERE / "paid").open("a") as file:
        print(name, context.idempotency_key, file=file)
    if met(f"late-{name}"):
        os.kill(os.getpid(), signal.SIGKILL)
    if met(f"lost-{name}"):
        raise realm.StepError("No reply.", may_have_acted=True)
    if (HERE / "abort").exists():
        context.cancelled.wait(0.5)
    return {}

def watch(params, context):
    if (HERE / "abort").exists():
        context.cancelled.wait(0.1)
    if met("abort"):
        raise realm.Abort("Stop.")
    return {}

handlers = {"pay": pay, "watch": watch}
"""
NAMES = list("abcde")


class Office:
    """Does what people do with a job. It knows which payments they asked for a second time."""

    def __init__(self, cli, store, seed):
        self.cli, self.store, self.rng, self.folder = cli, store, random.Random(seed), cli.folder
        self.asked, self.story = Counter(), []
        self.items = [{"id": name, "sum": 1} for name in NAMES[:3]]
        self.name, self.memo, self.is_gated = "pay", "first", seed % 2 == 0
        (self.folder / "bank.py").write_text(BANK)
        (self.folder / "paid").touch()
        self.start()

    def do(self, *words):
        done = tried(self.cli, *words)
        self.story.append(f"$ realm {' '.join(map(str, words))}\n{done.text}")

    def start(self, *flags):
        given = {"id": "item.id", "sum": "item.sum", "memo": "context.resources.memo.text"}
        inner = {
            "memo": agent(prompt=f"A {self.memo} memo for {{{{ item.id }}}}"),
            "ok": auto("memo", **{"gate": True} if self.is_gated else {}),
            self.name: auto("ok", handler="pay", input_map=given),
            "watch": auto("ok", handler="watch", idempotent=True),
        }
        group = {"for_each": "run.params.items", "on_item_failure": "continue", "steps": inner}
        write_workflow(self.folder, {"g": group}, extensions="bank.py")
        script = write_script(self.folder, {"g.memo": [{"answer": {"text": self.memo}}]})
        params = json.dumps({"items": self.items})
        self.do(
            "agent", "--workflow", ".", "--script", script, "--params", params, "--no-wait", *flags
        )

    def some_run(self):
        runs = sorted(self.store.runs(), key=lambda run: run.created_at)
        return self.store.inspect(self.rng.choice([*runs, *[runs[-1]] * 2 * len(runs)]).run_id)

    def name_it(self, run, work):
        self.asked[run["params"]["items"][int(work[2])]["id"]] += 1

    def edit(self):
        match self.rng.randrange(5):
            case 0:
                self.memo = self.rng.choice(["first", "kind"])
            case 1:
                self.name = self.rng.choice(["pay", "transfer"])
            case 2:
                self.rng.choice(self.items)["sum"] += 1
            case _:
                known = {item["id"]: item for item in self.items}
                names = self.rng.sample(NAMES, self.rng.randint(2, 4))
                self.items = [known.get(name, {"id": name, "sum": 1}) for name in names]
        self.reuse()

    def reuse(self):
        self.start("--reuse", self.some_run()["run_id"])

    def retry(self):
        self.do("run", "retry", self.some_run()["run_id"], "--no-wait")

    def go_on(self):
        self.do("agent", "--run-id", self.some_run()["run_id"], "--no-wait")

    def arrange_trouble(self):
        fault = self.rng.choice(["fail", "early", "late", "lost", "abort"])
        for name in self.rng.sample(NAMES, 2):
            (self.folder / (fault if fault == "abort" else f"{fault}-{name}")).touch()

    def answer_twice(self):
        run = self.some_run()
        for gate in run["pending_gates"][:3]:
            words = ["run", "respond", run["run_id"], "--gate", gate["gate_id"], "--choice"]
            choices = ["approve", self.rng.choice(["approve", "approve", "reject"])]
            for person in [self.cli.fork(*words, choice) for choice in choices]:
                person.communicate()

    def decide(self):
        run = self.some_run()
        for work in list(run.get("blocked_steps", ()))[:2]:
            word = self.rng.choice(["--redo", "--keep"])
            if word == "--redo":
                self.name_it(run, work)
            self.do("agent", "--run-id", run["run_id"], word, work, "--no-wait")
        for claim in run.get("stuck_claims", ())[:1]:
            self.name_it(run, claim["step"])
            self.do("run", "reclaim", run["run_id"], "--step", claim["step"], "--force")

    def purge(self):
        runs = sorted(self.store.runs(), key=lambda run: run.created_at)[:-1]
        if runs:
            self.do("run", "purge", self.rng.choice(runs).run_id, "--force")

    def faults(self):
        payments = [line.split() for line in (self.folder / "paid").read_text().splitlines()]
        for name, count in Counter(name for name, _ in payments).items():
            if count > 1 + self.asked[name]:
                yield f"{name} was paid {count} times"
        kept = {run.run_id for run in self.store.runs()}
        for run_id, work in (key.split(":") for _, key in payments if key[:36] in kept):
            run = self.store.inspect(run_id)
            doubts = {each.get("step") for each in run.get("run_health", ())}
            was_open = work in run["in_progress_steps"] or work in doubts
            was_freed = any(f"reclaim {run_id} --step {work}" in line for line in self.story)
            was_failed = work in run["failed_steps"] and any(
                each["step_id"] == work and each.get("may_have_acted") for each in run["evidence"]
            )
            if work in run["skipped_steps"] and not was_freed:
                yield f"{work} of {run_id} was paid, and is recorded as skipped"
            elif not (work in run["completed_steps"] or was_open or was_failed or was_freed):
                yield f"{work} of {run_id} was paid, and the record does not say that it may be"


@pytest.mark.parametrize("seed", range(12))
def test_no_payment_is_made_twice_unasked_or_recorded_as_not_made(cli, store, seed):
    if seed % 4 == 1:
        (cli.folder / "abort").touch()
    elif seed % 4 == 3:
        (cli.folder / "late-b").touch()
    office = Office(cli, store, seed)
    acts = [
        *(office.edit, office.edit, office.reuse, office.retry, office.go_on, office.purge),
        *(office.arrange_trouble, office.decide, office.answer_twice) * 2,
    ]
    for act in [office.answer_twice, *office.rng.choices(acts, k=24)]:
        act()
        assert list(office.faults()) == [], "\n".join(office.story[-6:])
    assert (cli.folder / "paid").read_text()
