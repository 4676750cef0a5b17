"""A reuse after each kind of edit, beside a fresh run of the same file with scripted turns."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import REALM, Finished, run
from benchmarks.table import Line
from benchmarks.workflows import agent_step, write_workflow

CODE = """\
def pay(params, context):
    with open("paid", "a") as file:
        print(params["id"], file=file)
    return {}

handlers = {"pay": pay}
"""
# What each edit changes, the flags that let it finish, and the payments that it makes.
EDITS = {
    "nothing": ({}, [], 0),
    "every prompt": ({"prompt": "Write a kind memo for"}, [], 0),
    "every payment": ({"sum": 2}, ["--redo", "each.pay"], 1),
    "every prompt and payment": ({"prompt": "Sum up", "sum": 2}, ["--redo", "each.pay"], 1),
}


def beside_a_fresh_run(bench: Bench) -> Iterator[Line]:
    for count in (300, 3000):
        base = bench.folder()
        source = _agent(base, count, {}).json["run_id"]
        sides = [partial(_reused, bench, base, source, count, edit) for edit in EDITS]
        fresh, *reuses = bench.medians(partial(_fresh, bench, count), *sides)
        for edit, ours in zip(EDITS, reuses, strict=True):
            work = f"CPU of a reuse of {count:,} elements, with {edit} edited"
            yield Line(work, ours["cpu"], "a fresh run", fresh["cpu"], most_ratio=1)


def _fresh(bench: Bench, count: int) -> Figures:
    return {"cpu": _agent(bench.folder(), count, {}).cpu_seconds}


def _reused(bench: Bench, base: Path, source: str, count: int, edit: str) -> Figures:
    changes, flags, share = EDITS[edit]
    folder = shutil.copytree(base, bench.folder(), dirs_exist_ok=True)
    done = _agent(folder, count, changes, "--reuse", source, *flags)
    expect("payments", len((folder / "paid").read_text().split()), count * (1 + share))
    return {"cpu": done.cpu_seconds}


def _agent(folder: Path, count: int, changes: dict[str, object], *flags: str) -> Finished:
    given = {
        "id": "item.id",
        "sum": {"$literal": changes.get("sum", 1)},
        "memo": "context.resources.memo.text",
    }
    steps = {
        "memo": agent_step(f"{changes.get('prompt', 'Write a memo for')} {{{{ item.id }}}}"),
        "pay": {"execution": "auto", "handler": "pay", "depends_on": ["memo"], "input_map": given},
    }
    inner = {name: {"description": "A step.", **step} for name, step in steps.items()}
    group = {"for_each": "run.params.invoices", "max_items": count, "steps": inner}
    path = write_workflow(folder, {"each": group}, CODE)
    # With a name, a copy of the folder is the same project, and may reuse its runs.
    (folder / "realm.yaml").write_text("{version: 1, name: bench}")
    (folder / "script.yaml").write_text("steps: {each.memo: [{answer: {text: Thanks.}}]}")
    invoices = [{"id": number} for number in range(count)]
    (folder / "params.json").write_text(json.dumps({"invoices": invoices}))
    start = [REALM, "agent", "--workflow", path, "--script", "script.yaml", "--json"]
    env = {"REALM_HOME": str(folder / "store")}
    return run([*start, "--params-file", "params.json", *flags], cwd=folder, env=env)
