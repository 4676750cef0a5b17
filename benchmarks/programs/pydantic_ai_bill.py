"""One job of `bills.py` in pydantic-ai: JOB MODEL defaults|cached. It prints its answers."""

import asyncio
import json
import sys

from pydantic import BaseModel
from pydantic_ai import Agent, CachePoint, UsageLimits

from benchmarks import bills


class Answer(BaseModel):
    n: int
    reason: str


def page(n: int) -> str:
    return bills.page(n)


async def main(job: bills.Job, model: str, is_cached: bool) -> None:
    # Its manual advises `messages: False` for many conversations of one turn each.
    settings = {"cache": True if job.calls else {"messages": False}} if is_cached else {}
    tools = [page] if job.calls else []
    agent = Agent(
        model,
        instructions=job.instructions,
        output_type=Answer,
        tools=tools,
        model_settings=settings,
    )
    turns = asyncio.Semaphore(4)

    async def ask(item: str) -> int:
        prompt = (
            [job.document, CachePoint(), item]
            if is_cached and job.document
            else job.document + item
        )
        async with turns:
            return (await agent.run(prompt, usage_limits=UsageLimits(request_limit=None))).output.n

    print(json.dumps(await asyncio.gather(*map(ask, job.items))))


if __name__ == "__main__":
    name, model, mode = sys.argv[1:]
    asyncio.run(main(bills.JOBS[name], model, mode == "cached"))
