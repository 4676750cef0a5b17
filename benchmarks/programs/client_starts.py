"""Times what an assistant's client starts: a server to its first replies, and the hook.

Argument: FOLDER.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import realm
from benchmarks.checking import expect
from benchmarks.processes import ENVIRONMENT, REALM, ROOT, program

SAMPLES = 15
GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "bench", "version": "1"},
}


class Server:
    def __init__(self, child: "subprocess.Popen[str]") -> None:
        self._child, self._id = child, 0

    def tell(self, method: str, **fields: object) -> None:
        print(
            json.dumps({"jsonrpc": "2.0", "method": method, **fields}),
            file=self._child.stdin,
            flush=True,
        )

    def ask(self, method: str, **params: object) -> Any:
        self._id += 1
        self.tell(method, id=self._id, params=params)
        return json.loads(self._child.stdout.readline())["result"]


@contextmanager
def started(
    command: Sequence[object], folder: Path, home: Path
) -> Iterator[tuple[Server, float, float]]:
    """Yield it with the times to its first reply, and to its list of tools."""
    began, pipe = time.perf_counter(), subprocess.PIPE
    env = {**ENVIRONMENT, "REALM_HOME": str(home)}
    words = list(map(str, command))
    with subprocess.Popen(words, cwd=folder, env=env, stdin=pipe, stdout=pipe, text=True) as child:
        (server := Server(child)).ask("initialize", **GREETING)
        first = time.perf_counter() - began
        server.tell("notifications/initialized")
        expect("it has tools", bool(server.ask("tools/list")["tools"]), True)
        yield server, first, time.perf_counter() - began


def timed(command: Sequence[object], given: object) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)),
        input=json.dumps(given),
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - began, done.stdout


def measure(folder: Path) -> dict[str, float]:
    home, figures = folder / "store", dict[str, float]()
    hook = [REALM, "hook", "--client", "codex", "--home", home]
    call = {"hook_event_name": "PostToolUse", "session_id": "one", "tool_name": "Bash"}
    call |= {"tool_input": {"command": "pytest -q"}, "tool_response": "." * 20_000}

    def usual(command: Sequence[object], given: object, samples: int = SAMPLES) -> float:
        return median(timed(command, given)[0] for _ in range(samples))

    with started(program("echo_server"), ROOT, home) as (_, *bare):
        figures["bare first"], figures["bare tools"] = bare
    figures["python"] = usual([sys.executable, "-c", "import json"], {})
    with started([REALM, "mcp", "--project", folder], folder, home) as (server, *own):
        figures["first"], figures["tools"] = own
        figures["no run"] = usual(hook, call)
        steps = [{"id": "work", "description": "Do it."}]
        made = server.ask("tools/call", name="create_workflow", arguments={"steps": steps})
        timed(hook, call | {"tool_name": "mcp__realm__create_workflow", "tool_response": made})
        figures["recording"] = usual(hook, call)
        figures["stop"], said = timed(hook, {"hook_event_name": "Stop", "session_id": "one"})
        expect("the hook's decision", json.loads(said)["decision"], "block")
    figures["no server"] = usual(hook, call, 1)
    with realm.Realm(home) as store:
        [attempt] = store.view(made["structuredContent"]["run_id"]).evidence.unfinished
    expect("recorded calls", len(attempt.reported_calls), SAMPLES + 1)
    return figures


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]))))
