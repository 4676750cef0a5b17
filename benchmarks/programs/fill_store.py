"""Fills a store with completed, keyed runs, and prints the ids of the real ones.

Arguments: FOLDER COUNT. The first hundred are real. The rest are older copies of one run's rows
under new ids and keys, which fill every table and index but would not pass `realm run verify`.
"""

import json
import sqlite3
import sys
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import realm
from benchmarks.checking import expect
from benchmarks.workflows import agent_step, chain, output_of, write_workflow

REAL_RUNS = 100
STEPS = 3
_CHANGED = {
    "key_hash": "lower(hex(randomblob(32)))",
    "created_at": "created_at - 1000 * copies.rowid",
    "updated_at": "updated_at - 1000 * copies.rowid",
}
_TABLES_OF_RUNS = """
    SELECT tables.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND columns.name = 'run_id'
"""


def complete_run(store: realm.Realm, key: str) -> str:
    run = store.start("bench", idempotency_key=key)
    for n in range(STEPS):
        run = store.submit(run.run_id, f"s{n}", {**output_of(n)})
    expect("phase", run.phase, "completed")
    return run.run_id


def copy_run(
    database: sqlite3.Connection, run_id: str, count: int, changed: Mapping[str, str]
) -> None:
    """Copy its rows in every table. `changed` has SQL for the columns that differ in a copy."""
    changed = {"run_id": "copies.id", **changed}
    database.execute("PRAGMA cache_size=-500000")
    database.execute("CREATE TEMP TABLE copies (id TEXT)")
    database.executemany(
        "INSERT INTO copies VALUES (?)", ([str(uuid.uuid4())] for _ in range(count))
    )
    for (table,) in database.execute(_TABLES_OF_RUNS).fetchall():
        columns = database.execute("SELECT name FROM pragma_table_info(?)", (table,))
        values = ", ".join(changed.get(name, f"{table}.{name}") for (name,) in columns)
        database.execute(
            f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN {table} WHERE run_id = ?",
            (run_id,),
        )
    database.commit()


def expect_runs(database: sqlite3.Connection, count: int, *other_tables: str) -> None:
    for table in ("runs", "events", "labels", *other_tables):
        (found,) = database.execute(f"SELECT count(DISTINCT run_id) FROM {table}").fetchone()
        expect(f"runs in {table}", found, count)


def fill(folder: Path, count: int) -> list[str]:
    path = write_workflow(folder, chain(STEPS, agent_step("Write the next part.")))
    with realm.Realm(folder / "store") as store:
        store.register(realm.compile_file(path))
        run_ids = [complete_run(store, f"key-{n}") for n in range(REAL_RUNS)]
    with closing(sqlite3.connect(folder / "store" / "realm.db")) as database:
        copy_run(database, run_ids[0], count - REAL_RUNS, _CHANGED)
        expect_runs(database, count, "idempotency_keys")
    return run_ids


if __name__ == "__main__":
    print(json.dumps(fill(Path(sys.argv[1]), int(sys.argv[2]))))
