"""Processor time to refuse templates that pass a limit, and to run a `for_each` with a secret."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import Bench, Figures
from benchmarks.processes import program, run
from benchmarks.table import RESULTS, Line, Remark, duration

MOST_SECONDS = 2


def at_their_limits(bench: Bench) -> Iterator[Line | Remark]:
    (refusals,) = bench.medians(lambda: run(program("render_templates")).json)
    body, seconds = max(refusals.items(), key=lambda each: each[1])
    work = f"Refusing six nested loops, the slowest of {len(refusals)} bodies: `{body or ' '}`"
    yield Remark(
        work, duration(seconds), f"under {MOST_SECONDS} s", RESULTS[seconds < MOST_SECONDS]
    )

    def side(kind: str) -> Figures:
        return {"cpu": run(program("render_templates", bench.folder(), kind)).json}

    secret, plain = bench.medians(partial(side, "secret"), partial(side, "plain"))
    work = "CPU of 1,000 prompts that count their list, with a secret"
    yield Line(work, secret["cpu"], "Realm with none", plain["cpu"])
