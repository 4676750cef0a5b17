"""What Realm adds to the round trip of an MCP call, and to an assistant's own calls."""

from collections.abc import Iterator

from benchmarks.measuring import Bench
from benchmarks.processes import program, run
from benchmarks.table import Line


def beside_echo(bench: Bench) -> Iterator[Line]:
    (times,) = bench.medians(lambda: run(program("execute_steps", bench.folder())).json)
    for key, where in (("first", "the first step"), ("late", "steps 980 to 999")):
        work = f"`execute_step` over stdio, {where}"
        yield Line(work, times[key], "an echo tool", times[f"{key} echo"], most_ratio=2.5)


def in_a_client(bench: Bench) -> Iterator[Line]:
    (times,) = bench.medians(lambda: run(program("client_starts", bench.folder())).json)
    bare, peer = times["bare first"], "a bare server on the same SDK"
    yield Line("`realm mcp` to its first reply", times["first"], peer, bare, under=bare + 0.1)
    yield Line("`realm mcp` to its list of tools", times["tools"], peer, times["bare tools"])
    cases = {
        "no run": "in a conversation with no run",
        "recording": "recording a call",
        "stop": "sending the assistant back",
        "no server": "recording a call with no server running",
    }
    for key, case in cases.items():
        under = None if key == "no server" else 0.06
        yield Line(
            f"`realm hook`, {case}", times[key], "Python's start", times["python"], under=under
        )
