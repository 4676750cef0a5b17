"""The step that every engine runs, and the clock inside it, which leaves start-up out."""

import json
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.workflows import output_of

_FULL = 2
_entered: list[float] = []


def step() -> dict[str, str]:
    _entered.append(time.perf_counter())
    return output_of(len(_entered) - 1)


def connect(database: Path) -> sqlite3.Connection:
    """WAL stays on for every later connection. The peers leave `synchronous` at its default."""
    connection = sqlite3.connect(database, check_same_thread=False)
    expect("journal_mode", connection.execute("PRAGMA journal_mode=WAL").fetchone(), ("wal",))
    connection.execute("SELECT * FROM sqlite_master").fetchall()
    expect("synchronous", connection.execute("PRAGMA synchronous").fetchone(), (_FULL,))
    return connection


def report(run_chain: Callable[[Path, int], list[object]]) -> None:
    """Arguments: FOLDER LENGTH. `run_chain` returns the outputs that it reads from its store."""
    store, length = Path(sys.argv[1], "store"), int(sys.argv[2])
    store.mkdir()
    stored = run_chain(store, length)
    expect("steps executed", len(_entered), length)
    expect("stored outputs", stored, [output_of(n) for n in range(length)])
    (database,) = store.glob("*.db")
    with closing(sqlite3.connect(database)) as connection:
        expect("journal_mode", connection.execute("PRAGMA journal_mode").fetchone(), ("wal",))
    on_disk = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    print(json.dumps({"step": (_entered[-1] - _entered[0]) / (length - 1), "disk": on_disk}))
