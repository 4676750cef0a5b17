"""The processor time of redaction: on logs, on a short string and on hostile input."""

from collections.abc import Iterator

from benchmarks.measuring import Bench
from benchmarks.processes import program, run
from benchmarks.table import MB, RESULTS, Line, Remark, duration

LEAST_MB_PER_SECOND = 20
FEW, MANY = 250_000, 1_000_000
MOST_GROWTH = 2 * MANY / FEW
LEAST_SECONDS = 0.01
"""A shorter time is mostly noise, so growth is reckoned from this."""


def with_many_secrets(bench: Bench) -> Iterator[Line | Remark]:
    (found,) = bench.medians(lambda: run(program("redact", FEW, MANY)).json)
    yield Remark("Preparing to redact 100 secrets", duration(found["building"]))
    yield Remark("Redacting 100 secrets, 30 characters", f"{found['short'] * 1e6:.1f} µs")
    for key, figure in found.items():
        kind, _, name = key.partition(":")
        if kind == "log":
            work, target = (
                f"Redacting 100 secrets, {name} log",
                f"at least {LEAST_MB_PER_SECOND} MB/s",
            )
            speed = figure / MB
            yield Remark(work, f"{speed:.0f} MB/s", target, RESULTS[speed >= LEAST_MB_PER_SECOND])
        elif kind == "many":
            work, few = (
                f"Redacting `{name}` {MANY:,} times over",
                max(found[f"few:{name}"], LEAST_SECONDS),
            )
            yield Line(work, figure, f"Realm with {FEW:,}", few, most_ratio=MOST_GROWTH)
