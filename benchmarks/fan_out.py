"""What one `for_each` element costs as the list grows, under `realm agent` and over MCP."""

import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

REALM = [sys.executable, "-m", "realm"]
WORKFLOW = """
id: fan-out
name: Fan-out
version: 1
steps:
  read:
    description: Read one ticket.
    execution: agent
    for_each: run.params.tickets
    max_items: 1000
    prompt: '{{ item }}'
"""


def realm(folder: Path, *arguments: str) -> str:
    env = os.environ | {"REALM_HOME": str(folder)}
    return subprocess.check_output(
        [*REALM, *arguments], cwd=folder, env=env, text=True, stderr=subprocess.DEVNULL
    )


def under_agent(folder: Path, tickets: list[str]) -> float:
    """Seconds from the run's first event to its last, which leaves out Python's start."""
    (folder / "params.json").write_text(json.dumps({"tickets": tickets}))
    flags = ["--params-file", "params.json", "--provider", "script", "--script", "script.yaml"]
    run_id = json.loads(realm(folder, "agent", "--workflow", ".", *flags, "--json"))["run_id"]
    run = json.loads(realm(folder, "run", "inspect", run_id, "--json"))
    began, ended = (datetime.fromisoformat(run[key]) for key in ("created_at", "updated_at"))
    return (ended - began).total_seconds()


async def over_mcp(folder: Path, tickets: list[str]) -> float:
    server = StdioServerParameters(
        command=REALM[0], args=[*REALM[1:], "mcp"], env={"REALM_HOME": str(folder)}, cwd=folder
    )
    async with Client(stdio_client(server)) as client:
        start = {"workflow_id": "fan-out", "params": {"tickets": tickets}}
        reply = (await client.call_tool("start_run", start)).structured_content
        began = time.perf_counter()
        while reply["run_phase"] != "completed":
            answer = reply["next_actions"][0]["instruction"]["call_with"]
            answer["params"] = {"kind": "bug"}
            reply = (await client.call_tool("execute_step", answer)).structured_content
        return time.perf_counter() - began


def main() -> None:
    print("| Elements | `realm agent`, ms each | Over MCP, ms each |\n|---|---|---|")
    for count in (10, 100, 1000):
        tickets = [f"Ticket {number}: the page crashes." for number in range(count)]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "workflow.yaml").write_text(WORKFLOW)
            (folder / "script.yaml").write_text("steps: {read: [{answer: {kind: bug}}]}")
            realm(folder, "workflow", "register", ".")
            seconds = under_agent(folder, tickets), anyio.run(over_mcp, folder, tickets)
        agent, mcp = (1000 * each / count for each in seconds)
        print(f"| {count:,} | {agent:.1f} | {mcp:.1f} |", flush=True)


if __name__ == "__main__":
    main()
