"""What `Realm.submit` costs at the start and at the end of a long run."""

from collections.abc import Iterator
from statistics import median

from benchmarks.measuring import Bench, Figures
from benchmarks.processes import program, run
from benchmarks.table import Line

STEPS, SAMPLE = 1_500, 100


def late_beside_early(bench: Bench) -> Iterator[Line]:
    def side() -> Figures:
        taken = run(program("submit_steps", bench.folder(), STEPS)).json
        return {"first": median(taken[:SAMPLE]), "last": median(taken[-SAMPLE:])}

    (times,) = bench.medians(side)
    work = f"`Realm.submit`, the last {SAMPLE} of {STEPS:,} steps"
    yield Line(work, times["last"], f"the first {SAMPLE}", times["first"])
