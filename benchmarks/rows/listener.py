"""How `realm listen` takes bursts and large bodies. It needs Linux."""

import hmac
import json
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.helpers import helpers_of_tests
from benchmarks.measuring import Bench, Figures
from benchmarks.table import MB, Remark, duration, size

SECRET = "a-benchmark-secret"
CASES = (
    # Deliveries, how many at once, bytes in each, and the part that the run keeps.
    (40, 40, 10_000, "commits"),
    (400, 400, 10_000, "commits"),
    (60, 1, 1_000_000, "commits"),
    (240, 1, 1_000_000, "commits"),
    (1, 1, 25_000_000, "ref"),
    (40, 40, 25_000_000, "ref"),
)


def push_event(length: int) -> bytes:
    def commit(number: int) -> dict[str, object]:
        author = {"name": f"Author {number % 97:02}", "email": f"{number % 97:02}@example.com"}
        files = [f"src/part_{number:06}/file_{each}.py" for each in range(4)]
        return {
            "id": f"{number:040x}",
            "message": "Mend it. " * 9,
            "author": author,
            "added": files,
        }

    count = length // (len(json.dumps(commit(0))) + 2) - 1
    return json.dumps({"ref": "main", "commits": list(map(commit, range(count)))}).encode()


def under_bursts(bench: Bench) -> Iterator[Remark]:
    for deliveries, at_once, length, kept in CASES:
        with helpers_of_tests():
            (found,) = bench.medians(partial(_side, bench, deliveries, at_once, length, kept))
        yield Remark(
            f"Webhooks of {length / MB:g} MB, {deliveries} sent, {at_once} at once, "
            f"keeping `{kept}`",
            f"{found['accepted']:.0f} accepted, slowest reply {duration(found['slowest'])}, "
            f"peak memory {size(found['memory'])}",
        )


def _side(bench: Bench, deliveries: int, at_once: int, length: int, kept: str) -> Figures:
    import realm
    from support.cli import Cli, eventually
    from support.webhooks import listening, write_workflow

    body = push_event(length)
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

    folder = bench.folder()
    write_workflow(folder, "push", trigger)
    with (
        listening(Cli(folder, folder / ".home"), env={"HOOK_SECRET": SECRET}, fresh=True) as server,
        realm.Realm(folder / ".home", environ={}) as store,
        ThreadPoolExecutor(at_once) as pool,
    ):
        statuses, seconds = zip(*pool.map(deliver, range(deliveries)), strict=True)
        accepted = statuses.count(202)
        expect(f"a 202 among {set(statuses)}", accepted > 0, True)
        eventually(lambda: server.log.count("is completed") >= accepted, 600)
        expect("completed runs", len(store.runs(phase="completed")), accepted)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024
    return {"accepted": accepted, "slowest": max(seconds), "memory": peak}
