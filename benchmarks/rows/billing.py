"""Simulated bills of whole jobs, from the tests' loopback providers."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.bills import JOBS, Job
from benchmarks.checking import expect
from benchmarks.helpers import helpers_of_tests
from benchmarks.measuring import Bench
from benchmarks.processes import REALM, program, run
from benchmarks.table import Line

_WORK = {
    "rows": ("2,000 rows with short instructions, `--batch`", 0.55),
    "rubric": ("2,000 rows with long instructions, `--batch`", 0.55),
    "document": ("100 questions on one document", 1),
    "loop": ("a loop of 40 tool calls", 1),
}
_PEER_WIRES = {"anthropic": "anthropic", "openai": "openai-responses"}
_REASON = "It is the number that the row begins with, which says all there is to know of it."


def beside_pydantic_ai(bench: Bench) -> Iterator[Line]:
    with helpers_of_tests():
        from support.rows import SERVERS

    for provider, server in SERVERS.items():
        for name, (work, most_ratio) in _WORK.items():
            job, bills = JOBS[name], {}
            for side in ("realm", "defaults", "cached"):
                with server(partial(_reply, job)) as model:
                    if side == "realm":
                        numbers = _in_realm(bench, job, model, is_batch="--batch" in work)
                    else:
                        named = f"{_PEER_WIRES[provider]}:{model.model}"
                        command = program(
                            "pydantic_ai_bill", name, named, side, python=bench.peers.python
                        )
                        numbers = run(command, env=model.env).json
                expect("answers", numbers, list(range(len(job.items))))
                expect("requests", len(model.asked), len(job.items) * (job.calls + 1))
                bills[side] = model.till.usd
            best = min(("defaults", "cached"), key=bills.__getitem__)
            work = f"Bill of {work}, {model.model}"
            yield Line(
                work, bills["realm"], f"pydantic-ai, {best}", bills[best], _dollars, most_ratio
            )


def _dollars(usd: float) -> str:
    return f"${usd:.4f}"


def _reply(job: Job, body: Any) -> Any:
    """The scripted model makes its calls, and answers in the way that each side asks for."""
    from support.rows import calling, row_of, saying

    tools = [tool["name"] for tool in body.get("tools", [])]
    if (made := len(re.findall(r"page \d+;", json.dumps(body)))) < job.calls:
        return calling(body, next(name for name in tools if name.endswith("page")), {"n": made})
    answer = {"n": row_of(body), "reason": _REASON}
    return (
        calling(body, "final_result", answer) if "final_result" in tools else saying(body, answer)
    )


def _in_realm(bench: Bench, job: Job, model: Any, *, is_batch: bool) -> list[int]:
    from support.library_server import declaration

    step = {
        "for_each": "params.items",
        "max_items": len(job.items),
        "instructions": job.instructions,
        "prompt": "{{ params.document }}{{ item }}",
        "returns": {"n": "integer", "reason": "string"},
    }
    workflow = {"params": {"document": "string", "items": ["string"]}, "steps": {"ask": step}}
    if job.calls:
        step |= {"tools": ["library:page"], "max_tool_calls": 50}
        workflow["mcp_servers"] = [declaration(SIZE="2000")]
    folder = bench.folder()
    (folder / "workflow.yaml").write_text(json.dumps(workflow))
    (folder / "params.json").write_text(json.dumps({"document": job.document, "items": job.items}))
    command = [
        REALM,
        "agent",
        ".",
        "--params-file",
        "params.json",
        "--model",
        model.model,
        "--json",
    ]
    env = model.env | {"REALM_HOME": str(folder / "store")}
    done = run([*command, *["--batch"] * is_batch], cwd=folder, env=env).json
    expect("Realm's own figure", round(done["cost"]["usd"], 4), round(model.till.usd, 4))
    return [each["n"] for each in done["step_outputs"]["ask"]["results"]]
