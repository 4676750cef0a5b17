"""The results as Markdown."""

import os
import platform
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.peers import Peers

MB = 1_000_000
_HEAD = ("Work", "Realm", "Beside", "Its median", "Ratio", "Target", "Result")
RESULTS = {None: "", True: "met", False: "**missed**"}


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.2f} ms" if seconds < 0.05 else f"{seconds:.3f} s"


def size(count: float) -> str:
    return f"{count / MB:.2f} MB" if count < 10 * MB else f"{count / MB:.0f} MB"


@dataclass(frozen=True)
class Line:
    work: str
    ours: float
    beside: str
    theirs: float
    unit: Callable[[float], str] = duration
    most_ratio: float | None = None
    under: float | None = None
    """A target for Realm's own figure, where there is none for the ratio."""

    def cells(self) -> tuple[str, ...]:
        ratio = self.ours / self.theirs
        target, met = "", None
        if self.most_ratio is not None:
            target, met = f"at most {self.most_ratio}", ratio <= self.most_ratio
        elif self.under is not None:
            target, met = f"under {self.unit(self.under)}", self.ours < self.under
        ours, theirs = self.unit(self.ours), self.unit(self.theirs)
        return self.work, ours, self.beside, theirs, f"{ratio:.2f}", target, RESULTS[met]


@dataclass(frozen=True)
class Remark:
    """A line with nothing to compare."""

    work: str
    ours: str = ""
    target: str = ""
    result: str = ""

    def cells(self) -> tuple[str, ...]:
        return self.work, self.ours, "", "", "", self.target, self.result


def table(lines: Iterable[Line | Remark]) -> str:
    rows: list[Sequence[str]] = [_HEAD, ["---"] * len(_HEAD), *(line.cells() for line in lines)]
    escaped = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in escaped)


def hardware() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = f"{platform.system()} {platform.release()} on {platform.machine()}"
    return f"Hardware: {_processor()}, {cores} cores, {memory:.1f} GiB, {system}."


def versions(peers: Peers) -> str:
    found = [
        f"Python {platform.python_version()}",
        f"SQLite {sqlite3.sqlite_version}",
        *(f"{name} {version(name)}" for name in ("realm-workflows", "mcp", "anthropic")),
        *peers.versions(),
    ]
    absent = " actionlint is left out: it is not on PATH, and micromamba did not install it."
    return f"Versions: {', '.join(found)}.{'' if peers.actionlint else absent}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text("utf-8"))
    return named[1] if named else platform.processor() or "unknown processor"
