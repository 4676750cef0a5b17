"""The least that a durable step can cost: one SQLite insert and its commit."""

import json
from contextlib import closing
from pathlib import Path

from benchmarks.programs.chain import connect, report, step


def run_chain(store: Path, length: int) -> list[object]:
    with closing(connect(store / "bare.db")) as connection:
        connection.execute("CREATE TABLE outputs (text TEXT)")
        for _ in range(length):
            connection.execute("INSERT INTO outputs VALUES (?)", (json.dumps(step()),))
            connection.commit()
        rows = connection.execute("SELECT text FROM outputs ORDER BY rowid")
        return [json.loads(text) for (text,) in rows]


if __name__ == "__main__":
    report(run_chain)
