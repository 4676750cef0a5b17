"""From an edit to its diagnostics in `realm lsp`, beside a whole run of actionlint."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import ENVIRONMENT, REALM
from benchmarks.rows.validating import actionlint, realm_workflow
from benchmarks.table import Line, Remark

EDITS = 20


def in_an_editor(bench: Bench) -> Iterator[Line | Remark]:
    if (linter := actionlint(bench)) is None:
        yield Remark("From an edit to its diagnostics", result="left out: no actionlint")
        return
    for steps in (100, 1000):
        ours, theirs = bench.medians(
            lambda steps=steps: _typing(bench.folder(), steps), linter.side(bench, 1, steps)
        )
        for key, seconds in ours.items():
            work = f"From an edit of a `{key}` to its diagnostics, {steps:,} steps"
            yield Line(work, seconds, "actionlint's whole run", theirs["time"], most_ratio=3)


def _typing(folder: Path, steps: int) -> Figures:
    """In steps spread over the file, a name is broken in a way never seen before, and mended."""
    text, uri = realm_workflow("w", steps, faulty=False), (folder / "workflow.yaml").as_uri()
    lines, pipes = text.split("\n"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([REALM, "lsp"], env=ENVIRONMENT, **pipes) as server:
        _call(server, "initialize", {"capabilities": {}, "rootUri": folder.as_uri()}, id=1)
        document = {"uri": uri, "languageId": "yaml", "version": 1, "text": text}
        opened = _call(server, "textDocument/didOpen", {"textDocument": document})
        expect("faults of the sound file", opened["params"]["diagnostics"], [])

        def edit(line: int, start: int, end: int, typed: str) -> float:
            ends = [{"line": line, "character": column} for column in (start, end)]
            change = {"range": dict(zip(("start", "end"), ends, strict=True)), "text": typed}
            params = {"textDocument": {"uri": uri, "version": 2}, "contentChanges": [change]}
            began = time.perf_counter()
            found = _call(server, "textDocument/didChange", params)["params"]["diagnostics"]
            seconds = time.perf_counter() - began
            faulty = [each["range"]["start"]["line"] for each in found]
            expect("lines with a fault", faulty, [line] * bool(typed))
            return seconds

        figures = {}
        for key in ("prompt", "when"):
            holders = [n for n, line in enumerate(lines) if f"{key}:" in line and "w_s" in line]
            taken = []
            for line in holders[len(holders) // EDITS :: len(holders) // (EDITS // 2)]:
                at, typed = lines[line].index("w_s"), f"x{line}"
                taken += edit(line, at, at, typed), edit(line, at, at + len(typed), "")
            figures[key] = median(taken)
    return figures


def _call(server: Any, method: str, params: object, **fields: object) -> Any:
    """Gives the next message of the server's."""
    body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
    server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    server.stdin.flush()
    headers = dict(line.split(b":", 1) for line in iter(server.stdout.readline, b"\r\n"))
    return json.loads(server.stdout.read(int(headers[b"Content-Length"])))
