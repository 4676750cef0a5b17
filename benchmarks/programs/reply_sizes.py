"""Prints the bytes of reply text in a whole run, which a client answers one step a call.

Arguments: FOLDER CASE COUNT. With only FOLDER, it prints the size of the list of tools.
"""

import asyncio
import csv
import json
import os
import shutil
import sys
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import realm
from benchmarks.checking import expect
from benchmarks.processes import ENVIRONMENT, REALM, ROOT
from benchmarks.programs.assistant import realm_client

Call = tuple[str, dict[str, Any]]

_EXAMPLE = ROOT / "examples" / "nightly-triage"
_SCHEMA = {
    "type": "object",
    "required": ["kind"],
    "properties": {"kind": {"enum": ["bug", "billing", "question"]}, "why": {"type": "string"}},
}


def independent_steps(count: int, _home: Path) -> Call:
    steps = [
        {
            "id": f"ticket_{number}",
            "description": f"Read ticket {number} in the helpdesk, and say what kind it is.",
            "depends_on": [],
            "input_schema": _SCHEMA,
        }
        for number in range(count)
    ]
    task = "Sort last night's support tickets, so that each team finds its own in the morning."
    return "create_workflow", {"steps": steps, "metadata": {"task_description": task}}


def tickets(count: int, home: Path) -> Call:
    folder = Path(shutil.copytree(_EXAMPLE, home / _EXAMPLE.name))
    with (folder / "tickets.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    with (folder / "tickets.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *islice(cycle(rows), count)])
    with realm.Realm(home / "store") as store:
        store.register(realm.compile_file(folder))
    return "start_run", {"workflow_id": "nightly-triage"}


CASES = {"steps": independent_steps, "tickets": tickets}


async def reply_bytes(folder: Path, case: str, count: int) -> int:
    (tool, arguments), sizes = CASES[case](count, folder), []
    # The example's commands must find this environment's Python.
    path = f"{REALM.parent}{os.pathsep}{ENVIRONMENT['PATH']}"
    async with realm_client(folder, "--all-runs", PATH=path) as server:
        while True:
            text = (await server.call_tool(tool, arguments)).content[0].text
            sizes.append(len(text.encode()))
            if not (reply := json.loads(text))["next_actions"]:
                break
            instruction = reply["next_actions"][0]["instruction"]
            tool = instruction["tool"]
            arguments = instruction["params"] | {"params": {"kind": "bug"}}
    expect("phase and replies", (reply["run_phase"], len(sizes)), ("completed", count + 1))
    return sum(sizes)


async def tool_list_bytes(folder: Path) -> int:
    async with realm_client(folder, "--step-tools", "--gate-answers", "offered") as server:
        listed = await server.list_tools()
    return len(listed.model_dump_json(by_alias=True, exclude_none=True).encode())


if __name__ == "__main__":
    folder, case = Path(sys.argv[1]), sys.argv[2:]
    print(
        asyncio.run(reply_bytes(folder, case[0], int(case[1])) if case else tool_list_bytes(folder))
    )
