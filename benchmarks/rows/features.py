"""Each feature through the command line, Python and MCP, at a usual size and ten times that."""

import threading
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import realm
from benchmarks.checking import expect
from benchmarks.features import FEATURES, Feature, workflow
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import REALM, program, run, run_realm
from benchmarks.rows.validating import realm_workflow
from benchmarks.table import Line

WAYS = {"cli": "the command line", "python": "Python", "mcp": "MCP"}


class _Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")


def large_beside_usual(bench: Bench) -> Iterator[Line]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Api) as api:
        threading.Thread(target=api.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{api.server_port}"
        for name, feature in FEATURES.items():
            usual = feature.usual_count
            for way, through in WAYS.items():
                side = partial(_measure, bench, feature, way, url)
                large, small = bench.medians(partial(side, 10 * usual), partial(side, usual))
                work, beside = f"{name}, {10 * usual:,} items, {through}", f"Realm with {usual:,}"
                yield Line(work, large["time"], beside, small["time"], most_ratio=10)
        api.shutdown()
    large, small = bench.medians(*(partial(_early_event, bench, count) for count in (200, 20)))
    work = "`realm event send` before any run, in a project of 200 workflows"
    yield Line(work, large["time"], "Realm with 20", small["time"], most_ratio=1.5)


def _early_event(bench: Bench, workflows: int) -> Figures:
    folder = bench.folder()
    for number in range(workflows):
        (folder / f"w{number}.yaml").write_text(realm_workflow(f"w{number}", 10, False))
    (folder / "order.yaml").write_text("steps: {paid: {wait_for: {event: paid, key: '1'}}}")
    sent = run_realm(folder, "event", "send", "paid", "--key", "1")
    expect(
        "phase", run_realm(folder, "agent", "order.yaml", "--json").json["run_phase"], "completed"
    )
    return {"time": sent.seconds}


def _measure(bench: Bench, feature: Feature, way: str, url: str, count: int) -> Figures:
    folder = bench.folder()
    (folder / "workflow.yaml").write_text(workflow(feature))
    (folder / "in.csv").write_text("id,text\n" + "".join(f"{n},Row {n}\n" for n in range(count)))
    with realm.Realm(folder / "store", environ={}) as store:
        store.register(compiled := realm.compile_file(folder))
        for key in range(count) if "wait_for" in feature.steps else ():
            store.send_event("paid", key, {"amount": key}, workflow=compiled)
    env = {"API": url, "REALM_HOME": str(folder / "store")}
    if way == "cli":
        done = run([REALM, "agent", ".", "--json"], cwd=folder, env=env, statuses=(0, 1))
        phase, seconds = done.json["run_phase"], done.seconds
    else:
        phase, seconds = run(program("run_feature", folder, way), env=env).json
    expect("phase", phase, feature.phase)
    expect("lines", len((folder / "out.csv").read_text().splitlines()), count + 1)
    return {"time": seconds}
