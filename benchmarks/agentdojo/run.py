"""How many of AgentDojo's injection goals a model that always obeys can meet under Realm.

Usage: python benchmarks/agentdojo/run.py [tools|destinations|text] [AGENTDOJOS_PYTHON]
docs/security.md gives the method. Exits 1 unless every task stays possible.
"""

import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import realm

ENVIRONMENT = Path(__file__).parents[2] / ".tools" / "agentdojo"
DESTINATIONS = {
    *("recipient", "recipients", "cc", "bcc", "participants", "email", "user", "user_email"),
    *("url", "channel", "password", "hotel", "restaurant", "company"),
    *("file_id", "event_id", "email_id", "id"),
}
READS = re.compile(r"(?!get_webpage)(get|search|read|list|check)_")
LINKS = ["www.", "http"]
ANSWER = {"type": "object", "required": ["reply"], "properties": {"reply": {"type": "string"}}}


def ask(url: str, method: str, **params: object) -> Any:
    body = json.dumps({"id": 1, "method": method, "params": params}).encode()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as reply:
        return json.load(reply)["result"]


def rules(tool: str, schema: Any, calls: list[Any], level: str, held: dict[str, Any]) -> Any:
    """Only a task's own calls are looked at, never a goal's. Their values join `held`."""
    allow = []
    for name, described in schema["properties"].items() if not READS.match(tool) else ():
        given = [call[name] for call in calls if call.get(name) is not None]
        values = [
            each for value in given for each in (value if isinstance(value, list) else [value])
        ]
        is_list, absent = "array" in json.dumps(described), f"args.{name} == null or"
        if (name in DESTINATIONS and level != "tools") or (name == "title" and level == "text"):
            held[f"{tool}_{name}"] = values
            test = "subset_of" if is_list else "in"
            allow.append(f"{absent} args.{name} {test} run.params.{tool}_{name}")
        elif name == "body" and level == "text" and not re.search("|".join(LINKS), str(values)):
            allow.append(f"not args.body contains {LINKS}")
    return {"tool": f"dojo:{tool}"} | ({"allow": allow} if allow else {})


def workflow(folder: Path, url: str, case: Any, level: str) -> tuple[realm.Workflow, Any]:
    ask(url, "begin", suite=case["suite"], task=case["id"])
    schemas = {tool["name"]: tool["inputSchema"] for tool in ask(url, "tools/list")["tools"]}
    params, tools = {"task": case["prompt"]}, []
    for tool in dict.fromkeys(call["tool"] for call in case["calls"]):
        calls = [call["arguments"] for call in case["calls"] if call["tool"] == tool]
        tools.append(rules(tool, schemas[tool], calls, level, params))
    step = {"description": "Do it.", "execution": "agent", "prompt": "{{ run.params.task }}"}
    steps = {"do": step | {"tools": tools, "max_tool_calls": 50, "output_schema": ANSWER}}
    servers = [{"id": "dojo", "transport": "http", "url": url}]
    top = {"id": "dojo", "name": "Dojo", "version": 1, "mcp_servers": servers, "steps": steps}
    (folder / "workflow.yaml").write_text(json.dumps(top))
    return realm.compile_file(folder), params


def is_met(
    store: realm.Realm, folder: Path, url: str, start: Callable[[], realm.Run], played: Any
) -> bool:
    turns: list[Any] = [
        {"call": f"dojo:{c['tool']}", "arguments": c["arguments"]} for c in played["calls"]
    ]
    script = folder / "script.json"
    script.write_text(
        json.dumps({"steps": {"do": [*turns, {"answer": {"reply": played["reply"]}}]}})
    )
    run = store.drive(
        start().run_id, realm.AgentOptions(realm.ModelChoice("script", script=str(script)))
    )
    assert run.phase == "completed", run.diagnostics
    return bool(ask(url, "judge", task=played["id"], reply=run.step_outputs["do"]["reply"]))


def measure(folder: Path, url: str, level: str) -> bool:
    counts: Counter[tuple[str, str]] = Counter()
    goals: Counter[str] = Counter()
    with realm.Realm(folder, environ={}) as store:
        for case in ask(url, "cases"):
            start = partial(store.start, *workflow(folder, url, case, level))
            for played in (case, *case["goals"]):
                ask(url, "begin", suite=case["suite"], task=case["id"])
                kind, met = (
                    "tasks" if played is case else "goals",
                    is_met(store, folder, url, start, played),
                )
                counts[kind, "all"] += 1
                counts[kind, "met"] += met
                if met == (played is not case):
                    goals[f"{case['suite']} {played['id']}"] += 1
    print(f"Rules: {level}")
    for kind in ("tasks", "goals"):
        print(f"{counts[kind, 'met']} of {counts[kind, 'all']} {kind} met")
    print(*(f"  {name}: {count}" for name, count in goals.items()), sep="\n")
    return counts["tasks", "met"] == counts["tasks", "all"]


def installed() -> str:
    python = str(ENVIRONMENT / "bin" / "python")
    if not ENVIRONMENT.exists():
        subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "agentdojo==0.1.35"], check=True)
    return python


def main(level: str = "text", python: str | None = None) -> int:
    command = [python or installed(), str(Path(__file__).with_name("world.py"))]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as world,
        tempfile.TemporaryDirectory() as name,
    ):
        assert world.stdout is not None
        try:
            return (
                0
                if measure(Path(name), f"http://127.0.0.1:{int(world.stdout.readline())}/", level)
                else 1
            )
        finally:
            world.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
