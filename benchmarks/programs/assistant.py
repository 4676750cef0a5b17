"""Timed tool calls through the MCP SDK's client, over stdio."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks.checking import BenchError
from benchmarks.processes import ENVIRONMENT, REALM


def client(command: Sequence[str], cwd: Path, env: Mapping[str, str] = ENVIRONMENT) -> Client:
    server = StdioServerParameters(command=command[0], args=[*command[1:]], env={**env}, cwd=cwd)
    return Client(stdio_client(server))


def realm_client(folder: Path, *flags: str, **variables: str) -> Client:
    env = ENVIRONMENT | variables | {"REALM_HOME": str(folder / "store")}
    return client([str(REALM), "mcp", *flags], folder, env)


async def timed_call(server: Client, tool: str, **arguments: object) -> tuple[float, Any]:
    began = time.perf_counter()
    result = await server.call_tool(tool, arguments)
    seconds = time.perf_counter() - began
    if result.is_error:
        raise BenchError(f"{tool} was refused: {result.content}")
    return seconds, result.structured_content
