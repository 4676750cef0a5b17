"""The speeds that redaction.py measures on logs."""

import re
import sys
from collections.abc import Iterator

from benchmarks.checking import BenchError
from benchmarks.measuring import Bench, Figures
from benchmarks.processes import ROOT, run
from benchmarks.table import RESULTS, Remark

LEAST_MB_PER_SECOND = 20


def on_logs(bench: Bench) -> Iterator[Remark]:
    (speeds,) = bench.medians(_speeds)
    for kind, speed in speeds.items():
        work, target = f"Redacting 100 secrets, {kind} log", f"at least {LEAST_MB_PER_SECOND} MB/s"
        yield Remark(work, f"{speed:.0f} MB/s", target, RESULTS[speed >= LEAST_MB_PER_SECOND])


def _speeds() -> Figures:
    # It exits with 1 for a missed target too, but only a fault writes to stderr.
    done = run([sys.executable, ROOT / "benchmarks" / "redaction.py"], statuses=(0, 1))
    found = re.findall(r"(\w+) log: (\d+) MB/s", done.stdout)
    if not found or done.stderr:
        raise BenchError(f"redaction.py failed:\n{done.stdout}{done.stderr}")
    return {kind.replace("_", " "): float(speed) for kind, speed in found}
