"""Whether runs survive drivers that are killed at random."""

from collections import Counter
from collections.abc import Iterator

from benchmarks.checking import BenchError
from benchmarks.helpers import TESTS
from benchmarks.measuring import Bench
from benchmarks.processes import program, run
from benchmarks.table import RESULTS, Remark

KILLS, PROCESSES = 500, 8
TOTALS = {
    "runs": "Runs",
    "acknowledged": "Events acknowledged",
    "asked_again": "Requests in flight, asked again",
    "interrupted": "Tool calls in flight, reported as interrupted",
    "reclaimed": "Tool steps in flight, reclaimed",
}


def under_random_kills(bench: Bench) -> Iterator[Remark]:
    totals = Counter[str]()
    for seed in range(bench.rounds):
        command = program("kill_drivers", bench.folder(), KILLS, PROCESSES, seed)
        audit = run(command, env={"PYTHONPATH": str(TESTS)}).json
        if audit["faults"]:
            raise BenchError("\n".join([f"The audit of seed {seed} found:", *audit["faults"]]))
        totals.update(audit["totals"])
    kills = f"{KILLS * bench.rounds:,} kills among {PROCESSES} processes"
    yield Remark(
        f"Acknowledged but lost, or finished but repeated, in {kills}", "0", "0", RESULTS[True]
    )
    for key, work in TOTALS.items():
        yield Remark(f"{work}, in those kills", f"{totals[key]:,}")
