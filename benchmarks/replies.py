"""How much reply text an assistant is sent for a whole run. Exits 1 past a target.

A real client answers one step a call, over stdio, from what each reply tells it.
Usage: python benchmarks/replies.py
"""

import asyncio
import csv
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

import realm

Call = tuple[str, dict[str, Any]]

MOST_BYTES_FOR_50 = 60_000
MOST_GROWTH_TO_500 = 11
MOST_TOOL_LIST_BYTES = 14_000
_EXAMPLE = Path(__file__).parent.parent / "examples" / "nightly-triage"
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
    with realm.Realm(home, environ={}) as store:
        store.register(realm.compile_file(folder))
    return "start_run", {"workflow_id": "nightly-triage"}


def _server(home: Path, *flags: str) -> Client:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "realm", "mcp", *flags],
        env={"REALM_HOME": str(home), "PATH": path},
    )
    return Client(stdio_client(command))


async def reply_bytes(start: Callable[[Path], Call], answers: int) -> int:
    with tempfile.TemporaryDirectory() as home:
        (tool, arguments), sizes = start(Path(home)), []
        async with _server(Path(home), "--all-runs") as client:
            while True:
                text = (await client.call_tool(tool, arguments)).content[0].text
                sizes.append(len(text.encode()))
                if not (reply := json.loads(text))["next_actions"]:
                    break
                instruction = reply["next_actions"][0]["instruction"]
                tool = instruction["tool"]
                arguments = instruction["params"] | {"params": {"kind": "bug"}}
    if (reply["run_phase"], len(sizes)) != ("completed", answers + 1):
        sys.exit(f"The run did not complete in {answers} answers: {text}")
    return sum(sizes)


async def tool_list_bytes() -> int:
    with tempfile.TemporaryDirectory() as home:
        async with _server(Path(home), "--step-tools", "--gate-answers", "offered") as client:
            listed = await client.list_tools()
    return len(listed.model_dump_json(by_alias=True, exclude_none=True).encode())


async def main() -> int:
    listed = await tool_list_bytes()
    print(f"tools/list, with every tool: {listed:,} bytes")
    is_met = listed < MOST_TOOL_LIST_BYTES
    for case in (independent_steps, tickets):
        small, large = [await reply_bytes(partial(case, n), n) for n in (50, 500)]
        print(f"{case.__name__}: 50 steps: {small:,} bytes; 500 steps: {large:,} bytes")
        is_met &= small < MOST_BYTES_FOR_50 and large < MOST_GROWTH_TO_500 * small
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
