"""Runs a workflow under `realm agent` with scripted turns, and times it by its record."""

import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from benchmarks.checking import expect
from benchmarks.measuring import Figures
from benchmarks.processes import run_realm


def scripted_run(folder: Path, workflow: str, script: str, params: Mapping[str, object]) -> Figures:
    """The time runs from the first event to the last, which leaves out Python's start."""
    (folder / "workflow.yaml").write_text(workflow)
    (folder / "script.yaml").write_text(script)
    (folder / "params.json").write_text(json.dumps(params))
    flags = "--params-file", "params.json", "--provider", "script", "--script", "script.yaml"
    done = run_realm(folder, "agent", "--workflow", ".", *flags)
    (stored,) = run_realm(folder, "run", "list", "--json").json["runs"]
    expect("phase", stored["run_phase"], "completed")
    began, ended = (datetime.fromisoformat(stored[key]) for key in ("created_at", "updated_at"))
    return {"time": (ended - began).total_seconds(), "memory": done.peak_bytes}
