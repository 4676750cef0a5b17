"""Kills drivers at random while they share one store, and then audits every run.

    python benchmarks/soak.py [--kills 500] [--processes 8] [--seed 0]

The model's turns are scripted, on a loopback server. It exits with 1 if anything that was
acknowledged is lost, anything finished is repeated, or a run ends differently.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from crashes.scenario import Case, workflow
from crashes.services import FORK, services

_CONCURRENCY = 4
_MEAN_SECONDS_BETWEEN_KILLS = 0.15


def started(case: Case) -> BaseProcess:
    process = FORK.Process(target=case.finish, daemon=True)
    process.start()
    return process


def kill_at_random(
    new_case: Callable[[], Case], kills: int, processes: int, rng: random.Random
) -> int:
    """A killed driver's successor goes on with its run. Returns how many failed by themselves."""
    cases = [new_case() for _ in range(processes)]
    drivers = [started(case) for case in cases]
    failures = 0
    while kills:
        time.sleep(rng.expovariate(1 / _MEAN_SECONDS_BETWEEN_KILLS))
        victim = rng.choice(drivers)
        victim.kill()
        victim.join()
        kills -= victim.exitcode == -signal.SIGKILL
        for slot, driver in enumerate(drivers):
            if (status := driver.exitcode) is not None:
                failures += status > 0
                cases[slot] = new_case() if status == 0 else cases[slot]
                drivers[slot] = started(cases[slot])
    for driver in drivers:
        driver.join()
    return failures + sum(driver.exitcode != 0 for driver in drivers)


def soak(root: Path, kills: int, processes: int, seed: int) -> list[str]:
    cases: list[Case] = []
    with services() as (model_url, tools_url):
        flow = workflow(root, tools_url)

        def new_case() -> Case:
            cases.append(Case(flow, model_url, root / "home", root / str(len(cases)), _CONCURRENCY))
            return cases[-1]

        new_case().finish()  # Loads all that a fork will need.
        failures = kill_at_random(new_case, kills, processes, random.Random(seed))
    faults, totals = ["a driver failed by itself"] * failures, Counter[str]()
    for case in cases:
        found, left_behind = case.audit()
        faults += (f"{fault} (run {case.folder.name})" for fault in found)
        totals.update(left_behind)
    with cases[0].open() as store:
        faults += (fault.message for fault in store.check())
    print(f"{kills} kills, {processes} processes, {len(cases)} runs")
    print(f"Events acknowledged: {totals['acknowledged']}")
    print(f"Requests in flight, asked again: {totals['asked_again']}")
    print(f"Tool calls in flight, reported as interrupted: {totals['interrupted']}")
    print(f"Tool steps in flight, reclaimed: {totals['reclaimed']}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--processes", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    os.nice(5)
    with tempfile.TemporaryDirectory() as root:
        faults = soak(Path(root), given.kills, given.processes, given.seed)
    print(f"Acknowledged but lost: {sum(fault.startswith('lost') for fault in faults)}")
    print(f"Finished but repeated: {sum(fault.startswith('repeated') for fault in faults)}")
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
