"""Fills a store with copies of one real run of three model requests, spread evenly over time.

Arguments: FOLDER COUNT DAYS.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import realm
from benchmarks.checking import expect
from benchmarks.programs.fill_store import copy_run, expect_runs
from benchmarks.workflows import write_workflow
from realm_runtime.system import clock


def real_run(folder: Path) -> str:
    path = write_workflow(folder, {name: {"execution": "agent"} for name in "abc"})
    turn = {"answer": {}, "usage": {"input_tokens": 1, "output_tokens": 1}}
    script = folder / "script.json"
    script.write_text(json.dumps({"steps": {name: [turn] for name in "abc"}}))
    agent = realm.AgentOptions(realm.ModelChoice("script", script=str(script)))
    with realm.Realm(folder / "store") as store:
        run = store.run(realm.compile_file(path), {}, agent)
    expect("phase", run.phase, "completed")
    return run.run_id


def copied_event(text: str, number: int, at: int) -> str:
    """Each copy's requests have a priced model and a usage of their own."""
    event = json.loads(text) | {"at": clock.to_text(at)}
    if event["type"] == "model_replied":
        event |= {"provider": "anthropic", "model": "claude-sonnet-5-5"}
        event["usage"] |= {"input_tokens": 1000 + number, "output_tokens": event["seq"]}
    return json.dumps(event, separators=(",", ":"))


def fill(folder: Path, count: int, days: int) -> None:
    run_id = real_run(folder)
    at = f"{clock.now()} - copies.rowid * {days * clock.DAY_MS} / {count}"
    changed = {"created_at": at, "updated_at": at, "text": f"copied(text, copies.rowid, {at})"}
    with closing(sqlite3.connect(folder / "store" / "realm.db")) as database:
        database.create_function("copied", 3, copied_event)
        copy_run(database, run_id, count - 1, changed)
        expect_runs(database, count)


if __name__ == "__main__":
    fill(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
