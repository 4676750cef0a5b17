"""Prints the seconds that each `Realm.submit` takes in a chain of agent steps.

Arguments: FOLDER STEPS.
"""

import json
import sys
import time
from pathlib import Path

import realm
from benchmarks.checking import expect
from benchmarks.workflows import chain, write_workflow


def measure(folder: Path, steps: int) -> list[float]:
    path = write_workflow(folder, chain(steps, {"execution": "agent", "prompt": "Go on."}))
    taken = []
    with realm.Realm(folder / "store") as store:
        run = store.start(realm.compile_file(path))
        while run.is_open:
            began = time.perf_counter()
            run = store.submit(run.run_id, run.ready[0].name, {"text": "x" * 200})
            taken.append(time.perf_counter() - began)
    expect("phase and answers", (run.phase, len(taken)), ("completed", steps))
    return taken


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), int(sys.argv[2]))))
