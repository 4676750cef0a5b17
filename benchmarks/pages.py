"""The size of a large run's page and of its updates, and the memory of `realm ui`."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2

import realm

CASES = ((10_000, 1_000), (1_000, 100_000))
"""Elements, and the characters of each one's prompt."""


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
    assert run.phase == "gate_waiting", run.diagnostics
    return run.run_id


def measure(folder: Path, elements: int, characters: int) -> str:
    command = [sys.executable, "-m", "realm", "ui", "--no-open"]
    env = os.environ | {"REALM_HOME": str(folder)}
    server = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
    with realm.Realm(folder) as store, httpx2.Client(timeout=120, trust_env=False) as web:
        run_id = large_run(store, folder, elements, characters)
        address = server.stdout.readline().split()[-1].replace("/?", f"/runs/{run_id}?")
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
    assert "approve" in update.text and 'id="step-read[77]"' in fold.text
    server.send_signal(signal.SIGTERM)
    megabytes = os.wait4(server.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)
    figures = (elements, characters, len(page.content) / 1000, len(update.content) / 1000)
    cells = [*(f"{each:,.0f}" for each in figures), f"{seconds:.1f}", f"{opening:.1f}"]
    return f"| {' | '.join(cells)} | {megabytes:.0f} |"


def main() -> None:
    print("| Elements | Prompt | Page, KB | Update, KB | Load, s | Open one, s | Server, MB |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES:
        with tempfile.TemporaryDirectory() as name:
            print(measure(Path(name), *case), flush=True)


if __name__ == "__main__":
    main()
