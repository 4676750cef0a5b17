"""A chain of nodes on LangGraph with SqliteSaver. Its state holds only the latest output."""

from contextlib import closing
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from benchmarks.programs.chain import connect, report, step


class State(TypedDict, total=False):
    text: str


def run_chain(store: Path, length: int) -> list[object]:
    graph = StateGraph(State)
    for n in range(length):
        graph.add_node(f"s{n}", lambda _state: step())
        graph.add_edge(f"s{n - 1}" if n else START, f"s{n}")
    thread = {"configurable": {"thread_id": "chain"}}
    with closing(connect(store / "langgraph.db")) as connection:
        saver = SqliteSaver(connection)
        # By default it starts the next node before the last one's checkpoint is stored.
        graph.compile(checkpointer=saver).invoke(
            {}, {**thread, "recursion_limit": length + 1}, durability="sync"
        )
        states = [saved.checkpoint["channel_values"] for saved in saver.list(thread)]
    return [{"text": state["text"]} for state in reversed(states) if "text" in state]


if __name__ == "__main__":
    report(run_chain)
