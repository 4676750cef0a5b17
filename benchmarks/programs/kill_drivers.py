"""Kills drivers at random while they share one store, audits every run, and prints the totals.

Arguments: FOLDER KILLS PROCESSES SEED. The tests' folder must be on PYTHONPATH.
"""

import json
import os
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path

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


def soak(root: Path, kills: int, processes: int, seed: int) -> dict[str, object]:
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
    return {"faults": faults, "totals": {"runs": len(cases), **totals}}


if __name__ == "__main__":
    os.nice(5)
    print(json.dumps(soak(Path(sys.argv[1]), *map(int, sys.argv[2:]))))
