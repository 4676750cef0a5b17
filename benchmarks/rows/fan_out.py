"""What one `for_each` element costs as the list grows, under `realm agent` and over MCP."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import Bench, Figures
from benchmarks.processes import program, run, run_realm
from benchmarks.scripted_runs import scripted_run
from benchmarks.table import Remark, duration

COUNTS = (10, 100, 1000)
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
SCRIPT = "steps: {read: [{answer: {kind: bug}}]}"


def as_the_list_grows(bench: Bench) -> Iterator[Remark]:
    taken = bench.medians(*(partial(_side, bench, count) for count in COUNTS))
    for way in taken[0]:
        for count, seconds in zip(COUNTS, taken, strict=True):
            yield Remark(
                f"One of {count:,} `for_each` elements, {way}", duration(seconds[way] / count)
            )


def _side(bench: Bench, count: int) -> Figures:
    folder = bench.folder()
    tickets = [f"Ticket {number}: the page crashes." for number in range(count)]
    agent = scripted_run(folder, WORKFLOW, SCRIPT, {"tickets": tickets})
    run_realm(folder, "workflow", "register", ".")
    over_mcp = run(program("answer_elements", folder)).json
    return {"under `realm agent`": agent["time"], "over MCP": over_mcp}
