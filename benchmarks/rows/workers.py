"""Runs per second for 1, 2 and 4 workers, and what a step writes to PostgreSQL."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from benchmarks.checking import BenchError, expect
from benchmarks.helpers import helpers_of_tests
from benchmarks.measuring import Bench, Figures
from benchmarks.table import Remark

WORKERS = (1, 2, 4)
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


def on_a_cluster(bench: Bench) -> Iterator[Remark]:
    initdb, server = shutil.which("initdb"), shutil.which("temporal")
    if not (initdb and server):
        raise BenchError("Put PostgreSQL's `initdb` and `temporal` on PATH.")
    with helpers_of_tests():
        from support.cluster import Postgres, Temporal

        with Postgres(initdb) as postgres, Temporal(server, bench.folder()) as temporal:
            yield from _throughput(bench, postgres, temporal)
            yield from _writes(bench, postgres, temporal)


def _throughput(bench: Bench, postgres: Any, temporal: Any) -> Iterator[Remark]:
    def side(workers: int) -> Figures:
        runs, url = RUNS_PER_WORKER * workers, postgres.new_store()
        seconds = _seconds_to_finish(
            bench, url, temporal, workers=workers, runs=runs, steps=STEPS, delay=DELAY_SECONDS
        )
        return {"rate": runs / seconds}

    taken = bench.medians(*(partial(side, workers) for workers in WORKERS))
    for workers, found in zip(WORKERS, taken, strict=True):
        share = found["rate"] / (workers * CONCURRENCY / (STEPS * DELAY_SECONDS))
        work = f"Runs a second, {RUNS_PER_WORKER * workers} runs, workers: {workers}"
        yield Remark(work, f"{found['rate']:.2f}, {share:.0%} of the model's limit")


def _writes(bench: Bench, postgres: Any, temporal: Any) -> Iterator[Remark]:
    import realm
    from support.cluster import sql

    def counters(url: str) -> dict[str, int]:
        time.sleep(1)  # A connection reports its counts shortly after it closes.
        return {name: int(sql(url, query)[0][0] or 0) for name, query in COUNTERS.items()}

    def per_run(steps: int) -> Figures:
        url = postgres.new_store()
        realm.Realm(environ={"REALM_DATABASE_URL": url}).close()
        before = counters(url)
        _seconds_to_finish(bench, url, temporal, workers=1, runs=COUNTED_RUNS, steps=steps, delay=0)
        return {name: (now - before[name]) / COUNTED_RUNS for name, now in counters(url).items()}

    short, long = bench.medians(partial(per_run, SHORT), partial(per_run, LONG))
    for name in COUNTERS:
        per_step = (long[name] - short[name]) / (LONG - SHORT)
        besides = short[name] - SHORT * per_step
        yield Remark(name, f"{per_step:,.1f} an agent step, and {besides:,.1f} a run besides")


def _seconds_to_finish(
    bench: Bench, url: str, temporal: Any, *, workers: int, runs: int, steps: int, delay: float
) -> float:
    """From the first start to the last completion, by the records, which must all verify."""
    import realm
    from support.cli import Cli
    from support.cluster import Worker, hand_over, sql
    from support.workflows import agent, compiled, write_script

    with ExitStack() as stack:
        folder = bench.folder()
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
                raise BenchError(f"The runs did not complete:\n{crew[0].log[-2000:]}")
            time.sleep(0.5)
        for worker in crew:
            worker.drain()
        expect("faults", [fault.message for fault in store.check()], [])
    return sql(url, "SELECT max(updated_at) - min(created_at) FROM runs")[0][0] / 1000
