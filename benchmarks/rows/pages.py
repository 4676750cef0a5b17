"""The size of the page of a large run and of its updates, and the memory of `realm ui`."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import Bench, Figures
from benchmarks.processes import program, run
from benchmarks.table import Remark, duration, size

CASES = ((10_000, 1_000), (1_000, 100_000))
"""Elements, and the characters of each one's prompt."""


def of_large_runs(bench: Bench) -> Iterator[Remark]:
    for elements, characters in CASES:
        (found,) = bench.medians(partial(_side, bench, elements, characters))
        case = f"{elements:,} prompts of {characters:,} characters"
        yield Remark(
            f"A run's page, {case}", f"{found['page'] / 1000:,.0f} KB in {duration(found['load'])}"
        )
        yield Remark(f"Its update, {case}", f"{found['update'] / 1000:,.0f} KB")
        yield Remark(f"Opening one element, {case}", duration(found["open"]))
        yield Remark(f"Peak memory of `realm ui`, {case}", size(found["memory"]))


def _side(bench: Bench, elements: int, characters: int) -> Figures:
    return run(program("load_page", bench.folder(), elements, characters)).json
