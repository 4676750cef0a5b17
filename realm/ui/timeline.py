"""A run's attempts and open work as bars on one time axis."""

from dataclasses import dataclass
from typing import NamedTuple

from realm_grammar.values import JsonObject
from realm_runtime.system import clock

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


def bars_of(record: JsonObject) -> list[Bar]:
    """The earliest first."""
    began, edge = _axis(record)
    scale = 100 / max(1, edge - began)
    return [
        Bar(
            span.label,
            span.state,
            start=scale * (span.start - began),
            width=scale * ((span.end or edge) - span.start),
            milliseconds=span.end and span.end - span.start,
        )
        for span in sorted(_spans(record), key=lambda span: span.start)
    ]


def _axis(record: JsonObject) -> tuple[int, int]:
    began, changed = clock.from_text(record["created_at"]), clock.from_text(record["updated_at"])
    if record.get("step_claims") != record.get("stuck_claims"):
        return began, max(changed, clock.now())
    if record["pending_gates"] or record.get("stuck_claims"):
        # It may have stood still for days, and would squeeze all else out of sight.
        return began, changed + max(1, (changed - began) // 8)
    return began, changed


def _spans(record: JsonObject) -> list[_Span]:
    at, spans = clock.from_text, []
    for each in record["evidence"]:
        state = "waiting" if "gate_id" in each else _STATES[each["status"]]
        spans += [_Span(each["step_id"], state, at(each["started_at"]), at(each["completed_at"]))]
    for claim in record.get("step_claims", ()):
        state = "interrupted" if claim in record.get("stuck_claims", ()) else "running"
        spans += [_Span(claim["step"], state, at(claim["since"]))]
    for gate in record["pending_gates"]:
        spans += [_Span(gate["step_name"], "waiting", at(gate["opened_at"]))]
    return spans
