"""One job of `jobs.py` in LangGraph, with its SQLite checkpointer. It prints its answers."""

import asyncio
import json
import operator
import sys
from contextlib import AsyncExitStack
from typing import Annotated, Any, TypedDict

from langchain_anthropic import ChatAnthropic
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Send
from pydantic import BaseModel

from benchmarks.jobs import AT_ONCE, JOBS, MODEL, PROMPT, SERVER, Job


class Answer(BaseModel):
    text: str


class Answers(TypedDict):
    texts: Annotated[list[str], operator.add]


def fan_out(job: Job) -> StateGraph:
    model = ChatAnthropic(model=MODEL).bind_tools([Answer])

    async def ask(word: Any) -> Answers:
        (call,) = (await model.ainvoke(PROMPT.format(word))).tool_calls
        return {"texts": [Answer(**call["args"]).text]}

    graph = StateGraph(Answers).add_node("ask", ask)
    return graph.add_conditional_edges(START, lambda _: [Send("ask", word) for word in job.words])


async def tool_loop(stack: AsyncExitStack) -> StateGraph:
    from langchain_mcp_adapters.client import MultiServerMCPClient
    from langchain_mcp_adapters.tools import load_mcp_tools

    server = {"transport": "stdio", "command": sys.executable, "args": [str(SERVER)]}
    session = await stack.enter_async_context(MultiServerMCPClient({"s": server}).session("s"))
    tools = await load_mcp_tools(session)
    model = ChatAnthropic(model=MODEL).bind_tools([*tools, Answer])

    async def ask(state: MessagesState) -> Any:
        return {"messages": [await model.ainvoke(state["messages"])]}

    def after(state: MessagesState) -> str:
        return "__end__" if state["messages"][-1].tool_calls[0]["name"] == "Answer" else "tools"

    graph = StateGraph(MessagesState).add_node("ask", ask).add_node("tools", ToolNode(tools))
    return graph.add_edge(START, "ask").add_conditional_edges("ask", after).add_edge("tools", "ask")


async def main(job: Job) -> None:
    async with AsyncExitStack() as stack:
        saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string("langgraph.db"))
        graph = await tool_loop(stack) if job.calls else fan_out(job)
        given = {"messages": [PROMPT.format(job.words[0])]} if job.calls else {"texts": []}
        settings = {"configurable": {"thread_id": "job"}, "max_concurrency": AT_ONCE}
        state = await graph.compile(checkpointer=saver).ainvoke(
            given, settings | {"recursion_limit": 100}, durability="sync"
        )
    texts = state.get("texts") or [Answer(**state["messages"][-1].tool_calls[0]["args"]).text]
    print(json.dumps(texts))


if __name__ == "__main__":
    asyncio.run(main(JOBS[sys.argv[1]]))
