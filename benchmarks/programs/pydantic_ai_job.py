"""One job of `jobs.py` in pydantic-ai, which keeps no record. It prints its answers."""

import asyncio
import json
import sys

from pydantic import BaseModel
from pydantic_ai import Agent, UsageLimits

from benchmarks.jobs import AT_ONCE, JOBS, MODEL, PROMPT, SERVER, Job


class Answer(BaseModel):
    text: str


async def main(job: Job) -> None:
    toolsets = []
    if job.calls:
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai.mcp import MCPToolset

        toolsets.append(MCPToolset(StdioTransport(sys.executable, [str(SERVER)])))
    agent = Agent(f"anthropic:{MODEL}", output_type=Answer, toolsets=toolsets)
    turns, limits = asyncio.Semaphore(AT_ONCE), UsageLimits(request_limit=None)

    async def ask(word: str) -> str:
        async with turns:
            return (await agent.run(PROMPT.format(word), usage_limits=limits)).output.text

    async with agent:
        print(json.dumps(await asyncio.gather(*map(ask, job.words))))


if __name__ == "__main__":
    asyncio.run(main(JOBS[sys.argv[1]]))
