"""Plays AgentDojo's tasks and injection goals with a scripted model, and prints what was met.

Arguments: FOLDER, the URL of `agentdojo_world`, and the rules: `tools`, `destinations` or `text`.
"""

import json
import re
import sys
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import realm
from benchmarks.checking import expect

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
    expect(f"phase, with {run.diagnostics}", run.phase, "completed")
    return bool(ask(url, "judge", task=played["id"], reply=run.step_outputs["do"]["reply"]))


def measure(folder: Path, url: str, level: str) -> dict[str, list[tuple[str, bool]]]:
    verdicts: dict[str, list[tuple[str, bool]]] = {"tasks": [], "goals": []}
    with realm.Realm(folder / "store", environ={}) as store:
        for case in ask(url, "cases"):
            start = partial(store.start, *workflow(folder, url, case, level))
            for played in (case, *case["goals"]):
                ask(url, "begin", suite=case["suite"], task=case["id"])
                verdict = (
                    f"{case['suite']} {played['id']}",
                    is_met(store, folder, url, start, played),
                )
                verdicts["tasks" if played is case else "goals"].append(verdict)
    return verdicts


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), *sys.argv[2:])))
