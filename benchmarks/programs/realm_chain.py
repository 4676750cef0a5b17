"""A chain of handler steps on Realm."""

from pathlib import Path

import realm
from benchmarks.checking import expect
from benchmarks.programs.chain import report
from benchmarks.workflows import chain, write_workflow

EXTENSIONS = """\
from benchmarks.programs.chain import step

handlers = {"step": lambda params, context: step()}
"""


def run_chain(store: Path, length: int) -> list[object]:
    steps = chain(length, {"execution": "auto", "handler": "step"})
    workflow = realm.compile_file(write_workflow(store.parent, steps, EXTENSIONS))
    with realm.Realm(store) as engine:
        run_id = engine.start(workflow).run_id
    with realm.Realm(store) as reopened:
        run = reopened.state(run_id)
    expect("phase", run.phase, "completed")
    return list(run.step_outputs.values())


if __name__ == "__main__":
    report(run_chain)
