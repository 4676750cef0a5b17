"""A listener with many runs that wait for events: at rest, and when one of them comes."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from threading import Thread
from typing import Any

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import ENVIRONMENT, REALM
from benchmarks.table import MB, Line, size

WORKFLOW = """\
params: {order: integer}
trigger: {type: webhook, path: /order, auth: {mode: none}, params_map: {order: body.order}}
events:
  payment: {path: /paid, auth: {mode: none}, key_from: body.order}
steps:
  paid:
    wait_for: {event: payment, key: '{{ params.order }}', timeout: 3d}
    returns: {order: integer}
  ship: {http: '${SHOP}/{{ paid.order }}'}
"""
IDLE_SECONDS, EVENTS = 30, 20


def many_beside_few(bench: Bench) -> Iterator[Line]:
    many, few = bench.medians(partial(_side, bench, 10_000), partial(_side, bench, 100))

    def line(key: str, work: str, **target: Any) -> Line:
        return Line(f"{work}, 10,000 waiting runs", many[key], "Realm with 100", few[key], **target)

    yield line("cpu", "Processor of an idle listener", unit="{:.2%}".format, under=0.01)
    yield line("memory", "Memory of an idle listener", unit=size, under=200 * MB)
    yield line("wake", "From an event to the next step's call", most_ratio=1.5)
    yield line("slowest", "The slowest of those", under=1)
    yield line("restart", "The first of those after a restart", under=1)


class _Shop(BaseHTTPRequestHandler):
    server: "_Server"

    def do_GET(self) -> None:
        self.server.calls[self.path[1:]] = time.perf_counter()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_arguments: object) -> None:
        pass


class _Server(HTTPServer):
    calls: dict[str, float]
    """This has the time at which each order was shipped."""


class _Listener:
    def __init__(self, folder: Path, shop: "_Server") -> None:
        self.shop, self.log = shop, folder / "log"
        own = {"REALM_HOME": str(folder / "store"), "SHOP": f"http://127.0.0.1:{shop.server_port}"}
        with self.log.open("w") as log:
            command = [REALM, "listen", "--port", "0"]
            self.process = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT | own, stderr=log)
        found = _soon(lambda: re.search(r"127.0.0.1:(\d+)", self.log.read_text()))
        self.port = int(found[1])

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def usage(self) -> tuple[float, int]:
        """Give its processor seconds so far, and its resident bytes. This needs Linux."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE")

    def post(self, path: str, order: int) -> None:
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", path, json.dumps({"order": order}))
            expect("status", connection.getresponse().status, 202)

    def wake(self, order: int) -> float:
        began = time.perf_counter()
        self.post("/paid", order)
        return _soon(lambda: self.shop.calls.get(str(order))) - began


def _side(bench: Bench, count: int) -> Figures:
    folder, shop = bench.folder(), _Server(("127.0.0.1", 0), _Shop)
    (folder / "workflow.yaml").write_text(WORKFLOW)
    shop.calls = {}
    Thread(target=shop.serve_forever, daemon=True).start()
    with closing(_Listener(folder, shop)) as listener:
        for order in range(count):
            listener.post("/order", order)
        _soon(lambda: listener.log.read_text().count("is running") >= count, every=1)
        before, _ = listener.usage()
        time.sleep(IDLE_SECONDS)
        after, memory = listener.usage()
        wakes = [listener.wake(order) for order in range(1, count, count // EVENTS)]
    with closing(_Listener(folder, shop)) as listener:
        restart = listener.wake(count - 2)
    shop.shutdown()
    expect("shipments", len(shop.calls), EVENTS + 1)
    times = {"wake": median(wakes), "slowest": max(wakes), "restart": restart}
    return {"cpu": (after - before) / IDLE_SECONDS, "memory": memory, **times}


def _soon(condition: Callable[[], Any], every: float = 0.01) -> Any:
    deadline = time.monotonic() + 600
    while not (value := condition()):
        expect("an answer in time", time.monotonic() < deadline, True)
        time.sleep(every)
    return value
