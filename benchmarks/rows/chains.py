"""What one durable step costs, in time and on disk."""

import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Bench, Figures
from benchmarks.processes import program, run
from benchmarks.table import MB, Line, size

STEP = "One durable step in a chain of 1,000"
DISK = "That run on disk, once closed"


def beside_dbos(bench: Bench) -> Iterator[Line]:
    ours, dbos, bare = bench.medians(
        _side(bench, "realm_chain"),
        _side(bench, "dbos_chain", python=bench.peers.python),
        _side(bench, "bare_chain"),
    )
    yield Line(STEP, ours["step"], "DBOS, SQLite in WAL", dbos["step"], most_ratio=0.9)
    yield Line(STEP, ours["step"], "one bare SQLite commit", bare["step"])
    yield Line(DISK, ours["disk"], "DBOS", dbos["disk"], size, under=2 * MB)


def beside_langgraph(bench: Bench) -> Iterator[Line]:
    ours, theirs = bench.medians(
        _side(bench, "realm_chain"), _side(bench, "langgraph_chain", python=bench.peers.python)
    )
    yield Line(STEP, ours["step"], "LangGraph, SqliteSaver", theirs["step"])
    yield Line(DISK, ours["disk"], "LangGraph", theirs["disk"], size)


def long_beside_short(bench: Bench) -> Iterator[Line]:
    long, short = bench.medians(_side(bench, "realm_chain", 10_000), _side(bench, "realm_chain"))
    work = "One durable step in a chain of 10,000"
    yield Line(work, long["step"], "Realm at 1,000", short["step"], most_ratio=1.3)


def _side(
    bench: Bench, name: str, length: int = 1000, python: Path | str = sys.executable
) -> Callable[[], Figures]:
    def run_chain(steps: int) -> Figures:
        folder = bench.folder()
        figures: Figures = run(program(name, folder, steps, python=python)).json
        shutil.rmtree(folder)
        return figures

    run_chain(3)  # Fills the byte-code cache.
    return partial(run_chain, length)
