"""Loads a large run's page and its updates from `realm ui`, and prints sizes, times and memory.

Arguments: FOLDER ELEMENTS CHARACTERS, the last being the length of each element's prompt.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx2

import realm
from benchmarks.checking import expect
from benchmarks.processes import ENVIRONMENT, REALM, RSS_UNIT


def large_run(store: realm.Realm, folder: Path, elements: int, characters: int) -> str:
    """All its elements are answered, and its last step waits."""
    read = {"description": "Read.", "execution": "agent", "max_items": elements}
    read |= {"for_each": "run.params.tickets", "prompt": "{{ item }} {{ run.params.text }}"}
    ask = {"description": "Ask.", "execution": "auto", "gate": True}
    steps = {
        "read": read,
        "ask": ask | {"depends_on": ["read"]},
    }
    (folder / "workflow.yaml").write_text(
        json.dumps({"id": "large", "name": "Large", "version": 1, "steps": steps})
    )
    (folder / "script.yaml").write_text("steps: {read: [{answer: {kind: bug}}]}")
    params = {"tickets": [f"T{n}" for n in range(elements)], "text": "word " * (characters // 5)}
    agent = realm.AgentOptions(realm.ModelChoice("script", script=str(folder / "script.yaml")))
    run = store.run(realm.compile_file(folder), params, agent)
    expect("phase", run.phase, "gate_waiting")
    return run.run_id


def browse(folder: Path, home_page: str, elements: int, characters: int) -> dict[str, float]:
    with realm.Realm(folder / "store") as store, httpx2.Client(timeout=120, trust_env=False) as web:
        run_id = large_run(store, folder, elements, characters)
        address = home_page.replace("/?", f"/runs/{run_id}?")
        changes, began = address.replace("/runs/", "/changes/runs/"), time.perf_counter()
        page = web.get(address)
        seconds = time.perf_counter() - began
        tab = {
            "part": re.findall(r'data-part="(\w+)"', page.text),
            "open": re.findall(r'<details id="([^"]+)"[^>]* open', page.text),
            "gate": store.view(run_id).gate_ids,
        }
        store.respond(run_id, None, "approve")
        update = web.post(changes, data=tab)
        began = time.perf_counter()
        fold = web.post(changes, data=tab | {"to": "step-read[77]"})
        opening = time.perf_counter() - began
    expect("the update has the answer", "approve" in update.text, True)
    expect("the element was opened", 'id="step-read[77]"' in fold.text, True)
    return {
        "page": len(page.content),
        "update": len(update.content),
        "load": seconds,
        "open": opening,
    }


def measure(folder: Path, elements: int, characters: int) -> dict[str, float]:
    command, env = [REALM, "ui", "--no-open"], ENVIRONMENT | {"REALM_HOME": str(folder / "store")}
    server = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
    try:
        figures = browse(folder, server.stdout.readline().split()[-1], elements, characters)
    finally:
        server.terminate()
    return figures | {"memory": os.wait4(server.pid, 0)[2].ru_maxrss * RSS_UNIT}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))))
