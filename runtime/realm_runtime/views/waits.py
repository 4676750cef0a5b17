"""A step that waits for its time to pass, for an event or for a batch."""

from dataclasses import dataclass

from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock


@dataclass(frozen=True, slots=True)
class WaitView:
    work: Work
    until: int | None
    event: str | None = None
    key: str | None = None
    batch: str | None = None
    """The provider's id of the batch. It is empty while there is none."""
    likely_batch: str | None = None

    @property
    def name(self) -> str:
        return str(self.work)

    @property
    def text(self) -> str:
        """These words follow "waiting"."""
        if self.likely_batch:
            return f"for a batch that may be {self.likely_batch}, which shows once that has ended"
        if self.batch is not None:
            return f"for the batch {self.batch}" if self.batch else "for a batch"
        event = self.event and f"for the event '{self.event}' with the key '{self.key}'"
        until = f"until {clock.to_text(self.until)}" if self.until else None
        return ", ".join(filter(None, (event, until)))


def waits(run: RunState) -> dict[Work, WaitView]:
    """The one that ends first comes first. Gates are left out."""
    own = (work for work in run.waits if work not in run.open_gates)
    return {
        work: _view(run, work)
        for work in sorted(own, key=lambda work: run.waits[work] or float("inf"))
    }


def _view(run: RunState, work: Work) -> WaitView:
    if (batch := run.batched.get(work)) or work in run.queued:
        return WaitView(
            work,
            None,
            batch=(batch and batch.id) or "",
            likely_batch=batch.likely_id if batch else None,
        )
    return WaitView(work, run.waits[work], *run.awaited.get(work, ()))
