"""What a sandbox adds to a command, in a small repository and in one of 100,000 files."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import realm
from benchmarks.checking import expect
from benchmarks.measuring import Bench, Figures
from benchmarks.table import Line

STEPS = 30
_SHAPES = {
    "10 files": (1, 10),
    "100,000 files in 1,000 folders": (1_000, 100),
    "100,000 files in 10,000 folders": (10_000, 10),
}


def confined_beside_bare(bench: Bench) -> Iterator[Line]:
    for shape, (folders, files) in _SHAPES.items():
        project = _project(bench.folder(), folders, files)
        confined, bare = bench.medians(
            partial(_side, project, True), partial(_side, project, False)
        )
        for key, work in (("each", "a command"), ("first", "a process's first command")):
            added, target = confined[key] - bare[key], {"under": 0.03} if key == "each" else {}
            yield Line(f"Added by a sandbox to {work}, {shape}", added, "bare", bare[key], **target)


def _project(project: Path, folders: int, files: int) -> Path:
    for number in range(folders):
        (folder := project / f"repo/p{number // 30}/m{number}").mkdir(parents=True)
        for name in range(files):
            (folder / f"f{name}.py").touch()
    subprocess.run(["git", "init", "-q"], cwd=project / "repo", check=True)
    (project / "pyproject.toml").touch()
    return project


def _side(project: Path, is_confined: bool) -> Figures:
    words = [sys.executable, "-m", __name__, str(project), "confined" * is_confined]
    first, each = map(float, subprocess.check_output(words, text=True).split())
    return {"first": first, "each": each}


def _time_runs(project: Path, sandbox: str) -> None:
    text = f"steps:\n  a:\n    command: {{argv: [touch, ran], cwd: repo}}\n    {sandbox}\n"
    (path := project / "flow.yaml").write_text(text)
    workflow, times = realm.compile_file(path), []
    with realm.Realm(project / "store") as store:
        for _ in range(STEPS):
            (project / "repo/ran").unlink(missing_ok=True)
            began = time.perf_counter()
            phase = store.run(workflow).phase
            times.append(time.perf_counter() - began)
            expect("the command", (phase, (project / "repo/ran").exists()), ("completed", True))
    print(times[0], median(times[1:]))


if __name__ == "__main__":
    _time_runs(Path(sys.argv[1]), "sandbox: {write: repo}" if sys.argv[2] else "")
