"""Prints the seconds that it takes to answer every element of `fan-out` over stdio.

Arguments: FOLDER, which has the run's `params.json` and a store with the workflow registered.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.programs.assistant import realm_client, timed_call


async def measure(folder: Path) -> float:
    params, answers = json.loads((folder / "params.json").read_text()), 0
    async with realm_client(folder) as server:
        _, reply = await timed_call(server, "start_run", workflow_id="fan-out", params=params)
        began = time.perf_counter()
        while reply["next_actions"]:
            answer = reply["next_actions"][0]["instruction"]["call_with"]
            _, reply = await timed_call(
                server, "execute_step", **answer | {"params": {"kind": "bug"}}
            )
            answers += 1
        seconds = time.perf_counter() - began
    expect(
        "phase and answers", (reply["run_phase"], answers), ("completed", len(params["tickets"]))
    )
    return seconds


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(Path(sys.argv[1])))))
