"""Runs per second for 1, 2 and 4 workers, and what a step writes. docs/deploy.md gives the method.

It starts its own servers, with the tests' helpers: PYTHONPATH=tests python -m benchmarks.workers
"""

import os
import shutil
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import realm
from support.cli import Cli
from support.cluster import Postgres, Temporal, Worker, hand_over, sql
from support.workflows import agent, compiled, write_script

CONCURRENCY = 8
STEPS = 3
DELAY_SECONDS = 2
RUNS_PER_WORKER = 24
COUNTED_RUNS = 20
SHORT, LONG = 1, 11
PATIENCE_SECONDS = 600

COUNTERS = {
    "Commits that write": "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint",
    "Rows inserted": "SELECT sum(n_tup_ins) FROM pg_stat_user_tables",
    "Rows updated": "SELECT sum(n_tup_upd) FROM pg_stat_user_tables",
    "Rows deleted": "SELECT sum(n_tup_del) FROM pg_stat_user_tables",
    "Bytes of write-ahead log": "SELECT pg_current_wal_insert_lsn() - '0/0'",
}


def seconds_to_finish(
    url: str, temporal: Temporal, *, workers: int, runs: int, steps: int, delay: float
) -> float:
    """From the first start to the last completion, by the records, which must all verify."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env = Cli(folder, folder / "home").env | {
            "REALM_DATABASE_URL": url,
            "REALM_TEMPORAL_ADDRESS": temporal.address,
            "REALM_TEMPORAL_TASK_QUEUE": uuid.uuid4().hex,
        }
        names = [f"s{number}" for number in range(steps)]
        chain = {name: agent(*names[:at][-1:]) for at, name in enumerate(names)}
        turns = [{"answer": {"ok": True}, "delay_seconds": delay}]
        script = write_script(folder, dict.fromkeys(names, turns))
        flags = "--script", script, "--concurrency", CONCURRENCY
        crew = [stack.enter_context(Worker(folder, env, *flags)) for _ in range(workers)]
        store = stack.enter_context(realm.Realm(environ=env))
        for worker in crew:
            worker.ready()
        hand_over(env, compiled(folder, chain), runs)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(store.runs(phase="completed")) < runs:
            if time.monotonic() > deadline:
                sys.exit(f"The runs did not complete:\n{crew[0].log[-2000:]}")
            time.sleep(0.5)
        for worker in crew:
            worker.drain()
        if faults := store.check():
            sys.exit(faults[0].message)
    return sql(url, "SELECT max(updated_at) - min(created_at) FROM runs")[0][0] / 1000


def print_throughput(postgres: Postgres, temporal: Temporal) -> None:
    print("| Workers | Runs | Runs a second | Of the model's limit | Load average |")
    print("|---|---|---|---|---|")
    for workers in (1, 2, 4):
        runs = RUNS_PER_WORKER * workers
        rate = runs / seconds_to_finish(
            postgres.new_store(),
            temporal,
            workers=workers,
            runs=runs,
            steps=STEPS,
            delay=DELAY_SECONDS,
        )
        share = rate / (workers * CONCURRENCY / (STEPS * DELAY_SECONDS))
        print(
            f"| {workers} | {runs} | {rate:.2f} | {share:.0%} | {os.getloadavg()[0]:.1f} |",
            flush=True,
        )


def writes_per_run(postgres: Postgres, temporal: Temporal, steps: int) -> list[float]:
    def counters() -> list[int]:
        time.sleep(1)  # A connection reports its counts shortly after it closes.
        return [int(sql(url, query)[0][0] or 0) for query in COUNTERS.values()]

    url = postgres.new_store()
    realm.Realm(environ={"REALM_DATABASE_URL": url}).close()
    before = counters()
    seconds_to_finish(url, temporal, workers=1, runs=COUNTED_RUNS, steps=steps, delay=0)
    return [(now - then) / COUNTED_RUNS for then, now in zip(before, counters(), strict=True)]


def print_writes(postgres: Postgres, temporal: Temporal) -> None:
    short, long = (writes_per_run(postgres, temporal, steps) for steps in (SHORT, LONG))
    print("| | Each agent step | Each run, besides |\n|---|---|---|")
    for name, few, many in zip(COUNTERS, short, long, strict=True):
        per_step = (many - few) / (LONG - SHORT)
        print(f"| {name} | {per_step:,.1f} | {few - SHORT * per_step:,.1f} |")


def main() -> None:
    initdb, program = shutil.which("initdb"), shutil.which("temporal")
    if not (initdb and program):
        sys.exit("Put PostgreSQL's `initdb` and `temporal` on PATH.")
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(initdb) as postgres,
        Temporal(program, Path(folder)) as temporal,
    ):
        print_throughput(postgres, temporal)
        print()
        print_writes(postgres, temporal)


if __name__ == "__main__":
    main()
