"""What an element of a three-step group costs at 1,000 and at 10,000 elements."""

import json
import os
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import realm

WORKFLOW = """
id: groups
name: Groups
version: 1
steps:
  docs:
    for_each: run.params.docs
    max_items: 10000
    steps:
      extract: {description: Extract., execution: agent, prompt: '{{ item }}'}
      row:
        description: Make a row.
        execution: auto
        depends_on: [extract]
        output_map: {doc: item, total: context.resources.extract.total}
      keep: {description: Keep it., execution: auto, depends_on: [row], when: row.total > 0}
    outputs: {total: context.resources.row.total}
"""


def measure(folder: Path, count: int) -> tuple[float, float]:
    """Milliseconds for each element, from the first event to the last, and peak megabytes."""
    (folder / "workflow.yaml").write_text(WORKFLOW)
    (folder / "script.yaml").write_text("steps: {docs.extract: [{answer: {total: 1}}]}")
    (folder / "params.json").write_text(json.dumps({"docs": [f"doc-{n}" for n in range(count)]}))
    flags = ["--params-file", "params.json", "--provider", "script", "--script", "script.yaml"]
    process = subprocess.Popen(
        [sys.executable, "-m", "realm", "agent", "--workflow", ".", *flags],
        cwd=folder,
        env=os.environ | {"REALM_HOME": str(folder)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    with realm.Realm(folder) as store:
        [run] = store.runs()
    assert (status, run.run_phase) == (0, "completed")
    took = datetime.fromisoformat(run.updated_at) - datetime.fromisoformat(run.created_at)
    return took.total_seconds() * 1000 / count, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    print("| Elements | ms each | Peak memory |\n|---|---|---|")
    for count in (1_000, 10_000):
        with tempfile.TemporaryDirectory() as name:
            each, peak = measure(Path(name), count)
        print(f"| {count:,} | {each:.1f} | {peak:.0f} MB |", flush=True)
