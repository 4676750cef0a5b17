"""Independent agent steps side by side, through the anthropic SDK."""

from collections.abc import Iterator

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.models import scripted_model
from benchmarks.processes import REALM, run
from benchmarks.table import Line
from benchmarks.workflows import agent_step, write_workflow

STEPS = 100
MODEL_SECONDS = 1
MODEL = ("--provider", "anthropic", "--model", "claude-sonnet-5-5")
# An event's own time precedes its commit. A step that waits for every answer runs after them all.
EXTENSIONS = """\
import time

handlers = {"clock": lambda params, context: {"at": time.time()}}
"""


def beside_the_model(bench: Bench) -> Iterator[Line]:
    _drive(bench, 2, 0)  # Fills the byte-code cache.
    (ours,) = bench.medians(lambda: _drive(bench, STEPS, MODEL_SECONDS))
    work = f"{STEPS} agent steps at once, first request to last answer stored"
    yield Line(work, ours["time"], "the model's own time", MODEL_SECONDS, most_ratio=1.5)


def _drive(bench: Bench, count: int, model_seconds: float) -> Figures:
    folder = bench.folder()
    steps = {f"s{n}": agent_step(f"Say word-{n} and stop.") for n in range(count)}
    clock = {"execution": "auto", "handler": "clock", "depends_on": list(steps)}
    path = write_workflow(folder, {**steps, "clock": clock}, EXTENSIONS)
    home = {"REALM_HOME": str(folder / "store")}
    with scripted_model(model_seconds) as model:
        env = home | model.env
        command = [REALM, "agent", "--workflow", path, *MODEL, "--concurrency", count, "--json"]
        command.append("--no-limits")  # The usual limit has room for ten such requests at once.
        run_id = run(command, cwd=folder, env=env).json["run_id"]
    record = run([REALM, "run", "inspect", run_id, "--json"], cwd=folder, env=home).json
    outputs = {entry["step_id"]: entry["output_summary"] for entry in record["evidence"]}
    expect("phase", record["run_phase"], "completed")
    expect("requests", len(model.arrivals), count)
    stored_at = outputs.pop("clock")["at"]
    expect("stored answers", outputs, {f"s{n}": {"text": f"word-{n}"} for n in range(count)})
    return {"time": stored_at - min(model.arrivals)}
