"""Times `execute_step` early and late in a run, in turn with an echo of the same arguments.

Argument: FOLDER.
"""

import asyncio
import json
import sys
from pathlib import Path
from statistics import median

from mcp import Client

import realm
from benchmarks.checking import expect
from benchmarks.processes import ROOT, program
from benchmarks.programs.assistant import client, realm_client, timed_call
from benchmarks.workflows import agent_step, chain, output_of, write_workflow

LENGTH = 1000
SAMPLES = 20


async def answer(server: Client, echo: Client, steps: int) -> tuple[str, list[tuple[float, float]]]:
    """Start a run and answer its first `steps`. Each gives Realm's time and the echo's."""
    _, reply = await timed_call(server, "start_run", workflow_id="bench")
    run_id, pairs = reply["run_id"], []
    for n in range(steps):
        offered = [action["instruction"]["params"]["command"] for action in reply["next_actions"]]
        expect("ready steps", offered, [f"s{n}"])
        arguments = {"run_id": run_id, "command": f"s{n}", "params": output_of(n)}
        theirs, echoed = await timed_call(echo, "echo", **arguments)
        expect("echo", echoed, arguments)
        ours, reply = await timed_call(server, "execute_step", **arguments)
        pairs.append((ours, theirs))
    return run_id, pairs


async def measure(folder: Path) -> dict[str, float]:
    path = write_workflow(folder, chain(LENGTH, agent_step("Write the next part.")))
    with realm.Realm(folder / "store") as store:
        store.register(realm.compile_file(path))
    async with realm_client(folder) as server, client(program("echo_server"), ROOT) as echo:
        await answer(server, echo, SAMPLES)  # Warms both servers up.
        begun = [await answer(server, echo, 1) for _ in range(SAMPLES)]
        whole = await answer(server, echo, LENGTH)
    with realm.Realm(folder / "store") as store:
        for run_id, pairs in (*begun, whole):
            stored = list(store.state(run_id).step_outputs.values())
            expect("stored answers", stored, [output_of(n) for n in range(len(pairs))])
    # The last call also ends the run, so it is not one of the samples.
    samples = {"first": [pairs[0] for _, pairs in begun], "late": whole[1][-SAMPLES - 1 : -1]}
    figures = {}
    for name, pairs in samples.items():
        figures[name], figures[f"{name} echo"] = map(median, zip(*pairs, strict=True))
    return figures


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure(Path(sys.argv[1])))))
