"""The cost of one week, from a store that holds a year of runs."""

from collections.abc import Iterator
from functools import partial

from benchmarks.checking import expect
from benchmarks.measuring import Bench
from benchmarks.processes import program, run, run_realm
from benchmarks.table import Line

RUNS, DAYS, REQUESTS = 100_000, 365, 3


def beside_a_listing(bench: Bench) -> Iterator[Line]:
    folder = bench.folder()
    run(program("fill_costs", folder, RUNS, DAYS))
    report = partial(run_realm, folder, "cost", "--since", "7d")
    (week,) = report("--json").json["rows"]
    # The oldest runs may have left the week while the store was being filled.
    expect("a week of runs was counted", abs(week["runs"] - RUNS * 7 / DAYS) < 3, True)
    expect("requests", week["requests"], REQUESTS * week["runs"])
    listing = partial(run_realm, folder, "run", "list")
    listing()  # This fills the byte-code cache.
    cost, listed = bench.medians(
        lambda: {"time": report().seconds}, lambda: {"time": listing().seconds}
    )
    work = f"`realm cost --since 7d`, {RUNS:,} runs"
    yield Line(work, cost["time"], "`realm run list`", listed["time"], most_ratio=2)
