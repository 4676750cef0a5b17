"""How much reply text an assistant is sent for a whole run."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import Bench, Figures
from benchmarks.processes import program, run
from benchmarks.table import RESULTS, Line, Remark

FEW, MANY = 50, 500
MOST_BYTES_FOR_FEW = 60_000
MOST_GROWTH = 11
MOST_TOOL_LIST_BYTES = 14_000
CASES = {"steps": "independent steps", "tickets": "tickets of `nightly-triage`"}


def to_an_assistant(bench: Bench) -> Iterator[Line | Remark]:
    def side(*case: object) -> Figures:
        return {"bytes": run(program("reply_sizes", bench.folder(), *case)).json}

    (listed,) = bench.medians(side)
    yield _under("`tools/list` with every tool", listed["bytes"], MOST_TOOL_LIST_BYTES)
    for case, what in CASES.items():
        few, many = (
            each["bytes"]
            for each in bench.medians(partial(side, case, FEW), partial(side, case, MANY))
        )
        yield _under(f"Replies for {FEW} {what}", few, MOST_BYTES_FOR_FEW)
        yield Line(
            f"Replies for {MANY} {what}", many, f"Realm with {FEW}", few, _bytes, MOST_GROWTH
        )


def _bytes(count: float) -> str:
    return f"{count:,.0f} bytes"


def _under(work: str, count: float, limit: int) -> Remark:
    return Remark(work, _bytes(count), f"under {_bytes(limit)}", RESULTS[count < limit])
