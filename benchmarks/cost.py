"""A week's cost from a store of 100,000 runs, beside `realm run list`. Exits 1 past twice its time.

The runs are copies of one real run of three requests, spread evenly over DAYS (365).
Usage: python benchmarks/cost.py [DAYS]
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import realm
from realm_runtime.system import clock

RUNS = 100_000


def fill(home: Path, days: int) -> None:
    steps = {name: {"description": "Think.", "execution": "agent"} for name in "abc"}
    (home / "workflow.yaml").write_text(
        json.dumps({"id": "w", "name": "W", "version": 1, "steps": steps})
    )
    turn = {"answer": {}, "usage": {"input_tokens": 1, "output_tokens": 1}}
    (script := home / "script.json").write_text(
        json.dumps({"steps": {name: [turn] for name in steps}})
    )
    with realm.Realm(home, environ={}) as store:
        store.run(
            realm.compile_file(home),
            {},
            realm.AgentOptions(realm.ModelChoice("script", script=str(script))),
        )
    with sqlite3.connect(next(home.glob("*.db"))) as database:
        row = database.execute("SELECT * FROM runs").fetchone()
        events = [json.loads(text) for (text,) in database.execute("SELECT text FROM events")]
        for number in range(1, RUNS):
            run_id, at = str(uuid.uuid4()), row[4] - number * days * clock.DAY_MS // RUNS
            copy = (run_id, *row[1:4], at, at, *row[6:])
            database.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", copy)
            for event in events:
                event["at"] = clock.to_text(at)
                if event["type"] == "model_replied":
                    event |= {"provider": "anthropic", "model": "claude-sonnet-5-5"}
                    event["usage"] |= {"input_tokens": 1000 + number, "output_tokens": event["seq"]}
                text = json.dumps(event, separators=(",", ":"))
                database.execute(
                    "INSERT INTO events VALUES (?, ?, ?)", (run_id, event["seq"], text)
                )


def seconds(home: str, *words: str) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        command = [sys.executable, "-m", "realm", *words]
        subprocess.run(
            command, env=os.environ | {"REALM_HOME": home}, check=True, capture_output=True
        )
        times.append(time.perf_counter() - began)
    return min(times)


def main(days: str = "365") -> int:
    with tempfile.TemporaryDirectory() as home:
        fill(Path(home), int(days))
        listing, cost = seconds(home, "run", "list"), seconds(home, "cost", "--since", "7d")
    print(f"list: {listing:.2f} s; cost: {cost:.2f} s; ratio {cost / listing:.2f}")
    return int(cost > 2 * listing)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
