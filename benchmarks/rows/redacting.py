"""The figure of redaction.py, which measures and judges by itself."""

import sys
from collections.abc import Iterator

from benchmarks.measuring import Bench
from benchmarks.processes import ROOT, run
from benchmarks.table import Remark


def own_figure(_bench: Bench) -> Iterator[Remark]:
    script = ROOT / "benchmarks" / "redaction.py"
    if script.exists():
        for line in run([sys.executable, script]).stdout.splitlines():
            yield Remark("Redaction", line)
