"""How `realm listen` takes bursts and large bodies. docs/webhooks.md gives the method.

It needs Linux, and uses the tests' helpers: PYTHONPATH=tests python -m benchmarks.listener
"""

import hmac
import json
import os
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import realm
from support.cli import Cli, eventually
from support.webhooks import listening, write_workflow

SECRET = "a-benchmark-secret"
ROWS = (
    # Deliveries, how many at once, bytes in each, and the part that the run keeps.
    (40, 40, 10_000, "commits"),
    (400, 400, 10_000, "commits"),
    (60, 1, 1_000_000, "commits"),
    (240, 1, 1_000_000, "commits"),
    (1, 1, 25_000_000, "ref"),
    (40, 40, 25_000_000, "ref"),
)


def push_event(size: int) -> bytes:
    def commit(number: int) -> dict[str, object]:
        author = {"name": f"Author {number % 97:02}", "email": f"{number % 97:02}@example.com"}
        files = [f"src/part_{number:06}/file_{each}.py" for each in range(4)]
        return {
            "id": f"{number:040x}",
            "message": "Mend it. " * 9,
            "author": author,
            "added": files,
        }

    count = size // (len(json.dumps(commit(0))) + 2) - 1
    return json.dumps({"ref": "main", "commits": list(map(commit, range(count)))}).encode()


def row(deliveries: int, at_once: int, size: int, kept: str) -> str:
    body = push_event(size)
    signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
    trigger = {
        "auth": {"mode": "github", "secret_from": "HOOK_SECRET"},
        "params_map": {kept: f"body.{kept}"},
    }

    def deliver(number: int) -> tuple[int, float]:
        began = time.monotonic()
        headers = {"X-Hub-Signature-256": signature, "X-GitHub-Delivery": f"delivery-{number}"}
        status, _reply = server.post("/push", body, headers)
        return status, time.monotonic() - began

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_workflow(folder, "push", trigger)
        with (
            listening(
                Cli(folder, folder / ".home"), env={"HOOK_SECRET": SECRET}, fresh=True
            ) as server,
            realm.Realm(folder / ".home", environ={}) as store,
            ThreadPoolExecutor(at_once) as pool,
        ):
            statuses, seconds = zip(*pool.map(deliver, range(deliveries)), strict=True)
            accepted = statuses.count(202)
            assert accepted, statuses
            eventually(lambda: server.log.count("is completed") >= accepted, 600)
            assert len(store.runs(phase="completed")) == accepted
            memory = Path(f"/proc/{server.process.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", memory)[0]) * 1024 / 1e6
    return (
        f"| {deliveries} | {at_once} | {size / 1e6:g} MB | `{kept}` | {accepted} "
        f"| {max(seconds):.2f} s | {peak:.0f} MB | {os.getloadavg()[0]:.1f} |"
    )


if __name__ == "__main__":
    print("| Deliveries | At once | Body | Param | 202s | Slowest reply | Peak memory | Load |")
    print("|---" * 8 + "|")
    for each in ROWS:
        print(row(*each), flush=True)
