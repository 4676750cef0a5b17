"""What Realm adds to the round trip of an MCP call."""

from collections.abc import Iterator

from benchmarks.measuring import Bench
from benchmarks.processes import program, run
from benchmarks.table import Line


def beside_echo(bench: Bench) -> Iterator[Line]:
    (times,) = bench.medians(lambda: run(program("execute_steps", bench.folder())).json)
    for key, where in (("first", "the first step"), ("late", "steps 980 to 999")):
        work = f"`execute_step` over stdio, {where}"
        yield Line(work, times[key], "an echo tool", times[f"{key} echo"], most_ratio=2.5)
