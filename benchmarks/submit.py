"""What `Realm.submit` costs at the start and at the end of a chain of 1,500 agent steps."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import realm

STEPS, SAMPLE = 1_500, 100


def milliseconds(folder: Path) -> list[float]:
    step = {"description": "Answer.", "execution": "agent", "prompt": "Go on."}
    steps = {f"s{n}": step | {"depends_on": [f"s{n - 1}"] * bool(n)} for n in range(STEPS)}
    workflow = {"id": "chain", "name": "Chain", "version": 1, "steps": steps}
    (folder / "workflow.yaml").write_text(json.dumps(workflow))
    taken = []
    with realm.Realm(folder) as store:
        run = store.start(realm.compile_file(folder))
        while run.is_open:
            began = time.perf_counter()
            run = store.submit(run.run_id, run.ready[0].name, {"text": "x" * 200})
            taken.append(1000 * (time.perf_counter() - began))
    assert run.phase == "completed" and len(taken) == STEPS
    return taken


def main() -> None:
    print("| First 100, median ms | Last 100, median ms | Ratio |\n|---|---|---|")
    for _ in range(3):
        with tempfile.TemporaryDirectory() as name:
            taken = milliseconds(Path(name))
        first, last = statistics.median(taken[:SAMPLE]), statistics.median(taken[-SAMPLE:])
        print(f"| {first:.2f} | {last:.2f} | {last / first:.2f} |", flush=True)


if __name__ == "__main__":
    main()
