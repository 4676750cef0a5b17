"""A run's attempts and open work as bars on one time axis."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from realm_runtime.system import clock
from realm_runtime.views import RunView

_GROWTH = 1.5
_STATES = {"success": "completed", "error": "failed", "skipped": "skipped"}


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    state: str
    start: float
    width: float
    """Both in hundredths of the axis."""
    milliseconds: int | None
    """It is None while the work goes on."""
    remark: str


class _Span(NamedTuple):
    label: str
    state: str
    start: int
    end: int | None = None
    remark: str = ""


def bars_of(run: RunView) -> list[Bar]:
    """The earliest bar comes first."""
    began, edge = run.created_at, _edge(run)
    length = max(1, edge - began)
    # The axis of an open run grows in jumps, so that its bars seldom change.
    scale = 100 / (length if run.ending else _GROWTH ** math.ceil(math.log(length, _GROWTH)))
    return [
        Bar(
            span.label,
            span.state,
            start=scale * (span.start - began),
            width=scale * ((span.end or edge) - span.start),
            milliseconds=span.end and span.end - span.start,
            remark=span.remark,
        )
        for span in sorted(_spans(run), key=lambda span: span.start)
    ]


def _edge(run: RunView) -> int:
    began, changed = run.created_at, run.updated_at
    if not all(claim.is_stale for claim in run.claims):
        return max(changed, clock.now())
    # It may have stood still for days, and would squeeze all else out of sight.
    return changed + max(1, (changed - began) // 8) if run.gates or run.claims else changed


def _spans(run: RunView) -> Iterator[_Span]:
    evidence = run.evidence
    for each in (*evidence.finished, *evidence.unfinished, *evidence.idle):
        for lost in each.lost_starts:
            yield _Span(str(each.work), "interrupted", lost.started_at, lost.ended_at, "no result")
    for each in evidence.finished:
        state, remark = ("waiting", "gate") if each.gate else (_STATES[each.status], "")
        yield _Span(str(each.work), state, each.started_at, each.ended_at, remark)
    for claim in run.claims:
        yield _Span(str(claim.work), "interrupted" if claim.is_stale else "running", claim.since)
    yield from (_Span(gate.name, "waiting", gate.opened_at, remark="gate") for gate in run.gates)
