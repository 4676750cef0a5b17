"""What a run's phase does not say: that it has stopped, lost elements or been turned down."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from realm_compiler.program.names import in_any_round
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.health import Finding

Flag: TypeAlias = Literal[
    "stopped", "overdue", "pending finalizers", "failed elements", "failed steps",
    "may have acted twice", "rejected", "revised", "queued", "waits for an agent", "sleeping",
    "unreadable", "in doubt", "reused", "waits for --redo", "not undone", "waits for an event",
    "waits for a batch", "dismissed", "undone",
]  # fmt: skip

QUEUED_MS = 300_000
"""A run that waits longer for a background driver may have none, and counts as stopped."""
_CALM: tuple[Flag, ...] = (
    "rejected",
    "revised",
    "reused",
    "queued",
    "waits for an agent",
    "sleeping",
    "waits for an event",
    "waits for a batch",
    "dismissed",
    "undone",
)
_OF_FINDINGS: dict[str, Flag] = {
    "gate_expired_awaiting_drive": "overdue",
    "not_undone": "not undone",
    "redo_needed": "waits for --redo",
    "terminal_pending_finalizer": "pending finalizers",
}


@dataclass(frozen=True, slots=True)
class StatusFlags:
    flags: tuple[Flag, ...]
    is_troubled: bool
    """Something went wrong, or it does not move though it should."""
    needs_attention: bool
    """It is troubled and was not dismissed, or it waits for a person."""
    can_be_dismissed: bool = False


def status_flags_of(
    run: RunState,
    live_fences: Collection[int],
    findings: Sequence[Finding],
    remarks: Sequence[Finding],
    is_queued: bool,
) -> StatusFlags:
    found = [_OF_FINDINGS.get(finding.kind, "stopped") for finding in findings]
    found += () if run.ending or live_fences or "stopped" in found else _why_still(run, is_queued)
    flags = tuple(dict.fromkeys((*found, *_of_its_past(run, remarks))))
    has_failed = run.phase == "failed" or any(flag not in _CALM for flag in flags)
    is_troubled = has_failed and not run.revised
    is_unseen = is_troubled and not run.dismissal
    is_over = run.is_finished and not run.unwanted_batches
    return StatusFlags(flags, is_troubled, is_unseen or bool(run.open_gates), is_unseen and is_over)


def _why_still(run: RunState, is_queued: bool) -> Iterator[Flag]:
    free = [work for work in run.ready if work not in run.not_before]
    if run.due:
        yield "stopped"
    elif free and is_queued:
        yield "queued"
    elif free:
        is_outside = not run.last_drive and all(
            run.plan.steps[work.step].execution == "agent" for work in free
        )
        yield "waits for an agent" if is_outside else "stopped"
    elif run.batched or run.queued:
        yield "waits for a batch" if run.batched else "stopped"
    elif run.awaited:
        yield "waits for an event"
    elif run.ready or (run.next_alarm and not run.open_gates):
        yield "sleeping"


def _of_its_past(run: RunState, remarks: Sequence[Finding]) -> Iterator[Flag]:
    failed = [work for work, end in run.settled.items() if end.status == "failed"]
    if any(work.element is not None for work in failed):
        yield "failed elements"
    elif failed and run.phase != "failed":
        yield "failed steps"
    if any(remark.kind in ("failed_in_doubt", "call_in_doubt") for remark in remarks):
        yield "in doubt"
    if any(remark.kind == "repeated_in_doubt" for remark in remarks):
        yield "may have acted twice"
    last = {in_any_round(str(gate.opened.work)): gate for gate in run.gates.values()}
    if any(gate.answer and gate.settings.refuses(gate.answer.choice) for gate in last.values()):
        yield "rejected"
    if run.undone and run.ending:
        yield "undone"
    if run.dismissal:
        yield "dismissed"
    if run.revised:
        yield "reused" if run.revised.is_reuse else "revised"
