"""Everyday commands as whole processes, beside validating a small workflow."""

import json
from collections.abc import Iterator

from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import run_realm
from benchmarks.rows import validating
from benchmarks.table import Line

WORKFLOW = """
steps:
  each:
    for_each: params.items
    max_items: {gates}
    steps:
      ask: {{gate: Go?}}
      then: {{output_map: {{choice: ask.choice}}}}
"""
WAITING = 3
"""This is the exit status of a run that stops at a gate."""


def beside_validate(bench: Bench) -> Iterator[Line]:
    # One gate is for the warm-up, and one stays open so that no timed answer ends the run.
    folder, gates = bench.folder(), bench.rounds + 2
    (folder / "workflow.yaml").write_text(WORKFLOW.format(gates=gates))
    flags = "--params", json.dumps({"items": list(range(gates))}), "--no-wait", "--json"
    run_id = run_realm(folder, "agent", ".", *flags, statuses=[WAITING]).json["run_id"]
    unanswered = iter(range(gates))

    def listing() -> Figures:
        done = run_realm(folder, "run", "list")
        expect("the run is listed", run_id in done.stdout, True)
        return {"time": done.seconds}

    def respond() -> Figures:
        each = f"each[{next(unanswered)}]"
        done = run_realm(
            folder, "run", "respond", run_id, "--gate", f"{each}.ask", "--choice", "approve"
        )
        stored = run_realm(folder, "run", "inspect", run_id, "--json").json
        expect(f"{each} was approved", f"{each}.then" in stored["completed_steps"], True)
        return {"time": done.seconds}

    # These fill the byte-code cache.
    listing()
    respond()
    listed, validated, answered = bench.medians(
        listing, validating.OURS.side(bench, 1, 10), respond
    )
    for work, ours in (("`realm run list`", listed), ("`realm run respond`", answered)):
        yield Line(
            work, ours["time"], "`realm validate`, 10 steps", validated["time"], most_ratio=1.3
        )
