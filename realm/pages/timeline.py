"""A run's attempts and open work as bars on one time axis."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from realm_runtime.system import clock
from realm_runtime.views import RunView

_STATES = {"success": "completed", "error": "failed", "skipped": "skipped"}


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    state: str
    start: float
    width: float
    """Both in hundredths of the axis."""
    milliseconds: int | None
    """None while it goes on."""


class _Span(NamedTuple):
    label: str
    state: str
    start: int
    end: int | None = None


def bars_of(run: RunView) -> list[Bar]:
    """The earliest first."""
    began, edge = _axis(run)
    scale = 100 / max(1, edge - began)
    return [
        Bar(
            span.label,
            span.state,
            start=scale * (span.start - began),
            width=scale * ((span.end or edge) - span.start),
            milliseconds=span.end and span.end - span.start,
        )
        for span in sorted(_spans(run), key=lambda span: span.start)
    ]


def _axis(run: RunView) -> tuple[int, int]:
    began, changed = run.created_at, run.updated_at
    if not all(claim.is_stale for claim in run.claims):
        return began, max(changed, clock.now())
    if run.gates or run.claims:
        # It may have stood still for days, and would squeeze all else out of sight.
        return began, changed + max(1, (changed - began) // 8)
    return began, changed


def _spans(run: RunView) -> Iterator[_Span]:
    for each in run.evidence.finished:
        state = "waiting" if each.gate else _STATES[each.status]
        yield _Span(str(each.work), state, each.started_at, each.ended_at)
    for claim in run.claims:
        yield _Span(str(claim.work), "interrupted" if claim.is_stale else "running", claim.since)
    yield from (_Span(gate.name, "waiting", gate.opened_at) for gate in run.gates)
