"""The processor time of whole jobs, start-up included, against a model that replies at once."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.jobs import AT_ONCE, JOBS, MODEL, PROMPT, SERVER, Job
from benchmarks.measuring import Bench, Figures
from benchmarks.models import scripted_model
from benchmarks.processes import REALM, ROOT, program, run
from benchmarks.table import Line

_WORK = {
    "step": ("one step", 0.55),
    "calls": ("one step with 40 tool calls", 0.5),
    "elements": (f"2,000 elements, {AT_ONCE} at a time", 0.5),
}
_PEERS = {"pydantic_ai_job": "pydantic-ai", "langgraph_job": "LangGraph, SQLite checkpointer"}


def beside_frameworks(bench: Bench) -> Iterator[Line]:
    for name, (work, most_ratio) in _WORK.items():
        sides = [partial(_measure, bench, name, peer) for peer in (None, *_PEERS)]
        _warm_up(name, sides)
        ours, *theirs = bench.medians(*sides)
        for peer, figures in zip(_PEERS.values(), theirs, strict=True):
            yield Line(f"CPU of {work}", ours["cpu"], peer, figures["cpu"], most_ratio=most_ratio)


def _warm_up(name: str, sides: list[Callable[[], Figures]]) -> None:
    """The small jobs fill the byte-code caches."""
    for side in sides if JOBS[name].elements == 1 else ():
        side()


def _measure(bench: Bench, name: str, peer: str | None) -> Figures:
    job, folder = JOBS[name], bench.folder()
    with scripted_model(calls=job.calls) as model:
        env = model.env | {"REALM_HOME": str(folder / "store"), "PYTHONPATH": str(ROOT)}
        if peer:
            done = run(program(peer, name, python=bench.peers.python), cwd=folder, env=env)
            texts = done.json
        else:
            del env["PYTHONPATH"]
            done = run(realm_command(job, folder), cwd=folder, env=env)
            output = done.json["step_outputs"]["ask"]
            texts = [each["text"] for each in output.get("results", [output])]
    expect("answers", texts, job.words)
    expect("requests", len(model.arrivals), job.elements * (job.calls + 1))
    if job.calls:
        expect("calls", (folder / "calls").read_text().split(), list(map(str, range(job.calls))))
    return {"cpu": done.cpu_seconds}


def realm_command(job: Job, folder: Path) -> list[object]:
    step: dict[str, object] = {"prompt": PROMPT.format("word-0"), "returns": {"text": "string"}}
    workflow: dict[str, object] = {"steps": {"ask": step}}
    flags: list[object] = []
    if job.calls:
        step |= {"tools": ["library:page"], "max_tool_calls": job.calls + 1}
        server = {"id": "library", "command": sys.executable, "args": [str(SERVER)]}
        workflow["mcp_servers"] = [server]
    if job.elements > 1:
        each = {"for_each": "params.words", "max_items": job.elements}
        step |= each | {"prompt": PROMPT.format("{{ item }}")}
        workflow["params"] = {"words": ["string"]}
        (folder / "params.json").write_text(json.dumps({"words": job.words}))
        # The usual limit on cost has room for only ten such requests at once.
        flags = ["--params-file", "params.json", "--concurrency", AT_ONCE, "--max-cost", 100]
    (folder / "workflow.yaml").write_text(json.dumps(workflow))
    return [REALM, "agent", ".", "--model", MODEL, "--json", *flags]
