"""Runs a folder's workflow, and prints its phase and seconds. Arguments: FOLDER python|mcp."""

import json
import os
import sys
import time
from pathlib import Path

import anyio

import realm
from benchmarks.processes import ENVIRONMENT, REALM
from benchmarks.programs.assistant import client, timed_call


def from_python(folder: Path) -> tuple[str, float]:
    began = time.perf_counter()
    with realm.Realm(folder / "store") as store:
        phase = store.run(realm.compile_file(folder)).phase
    return phase, time.perf_counter() - began


async def over_mcp(folder: Path) -> tuple[str, float]:
    env = ENVIRONMENT | {"REALM_HOME": str(folder / "store"), "API": os.environ["API"]}
    async with client([str(REALM), "mcp"], folder, env) as server:
        await server.list_tools()
        total, reply = await timed_call(server, "start_run", workflow_id="feature")
        while reply["status"] == "in_progress" or reply.get("timed_out"):
            seconds, reply = await timed_call(server, "wait_for_run", run_id=reply["run_id"])
            total += seconds
    return reply["run_phase"], total


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    print(json.dumps(anyio.run(over_mcp, folder) if sys.argv[2] == "mcp" else from_python(folder)))
