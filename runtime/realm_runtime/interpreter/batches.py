"""This part of a run's state knows which model requests wait for a batch, or are in one.

A request is first `queued`. Once a batch has it, its work is `batched` until it takes its result.
"""

from dataclasses import dataclass
from functools import cached_property

from realm_compiler.program.plan import Plan
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.queues import Queues


@dataclass(eq=False)
class Batch:
    number: int
    opened_at: int
    opened: ev.BatchOpened
    untaken: int
    """This many of its results are still wanted."""
    id: str | None = None
    likely_id: str | None = None
    is_lost: bool = False
    is_cancelled: bool = False
    has_ended: bool = False

    @cached_property
    def places(self) -> dict[Work, int]:
        requests = enumerate(self.opened.requests)
        return {Work(each["step"], each["index"]): place for place, each in requests}

    @property
    def is_in_doubt(self) -> bool:
        return self.id is None or self.is_lost


class Batches(Queues):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.queued: dict[Work, int | None] = {}
        """The value is the fence of the claim that made the request."""
        self.batched: dict[Work, Batch] = {}
        self.batches: dict[int, Batch] = {}
        """The provider is still at work on these, or has results that are wanted."""

    def works_in(self, batch: Batch) -> list[Work]:
        return [work for work in batch.places if self.batched.get(work) is batch]

    def _queue_request(self, queued: ev.RequestQueued) -> None:
        self._wait(queued.work, None)
        self.queued[queued.work] = queued.fence

    def _open_batch(self, entry: ev.Entry, opened: ev.BatchOpened) -> None:
        self.batches[entry.seq] = batch = Batch(entry.seq, entry.at, opened, len(opened.requests))
        for work in batch.places:
            del self.queued[work]
            self.batched[work] = batch

    def _change_batch(self, change: ev.BatchChanged) -> list[Work]:
        """Return the work whose wait is over."""
        batch = self.batches[change.batch]
        works = self.works_in(batch)
        batch.id = change.id if change.status == "sent" else batch.id
        batch.likely_id = change.id if change.status == "likely" else None
        batch.is_lost = change.status == "lost"
        batch.is_cancelled |= change.status == "cancelled"
        if change.status not in ("ended", "unsent", "dropped"):
            return []
        batch.has_ended = True
        for work in () if change.status == "ended" else works:
            self._leave_batch(work)
        if not batch.untaken:
            self.batches.pop(batch.number, None)
        # Work under way is put first in the queue, so this has the results taken in order.
        return [work for work in reversed(works) if work in self.waits]

    def _is_at_provider(self, work: Work) -> bool:
        return work in self.batched and not self.batched[work].has_ended

    def _leave_batch(self, work: Work) -> None:
        if batch := self.batched.pop(work, None):
            batch.untaken -= 1
            if batch.has_ended and not batch.untaken:
                del self.batches[batch.number]

    def _note(self, note: ev.Note, work: Work) -> None:
        super()._note(note, work)
        if self.batched and isinstance(note, ev.Prompted | ev.ModelReplied | ev.RequestFailed):
            self._leave_batch(work)

    def _forget_conversation(self, work: Work) -> None:
        super()._forget_conversation(work)
        self._leave_batch(work)

    def _lift(self, work: Work) -> None:
        super()._lift(work)
        self.queued.pop(work, None)

    def _clear_queues(self) -> None:
        super()._clear_queues()
        self.queued.clear()


def why_out_of_turn(
    run: Batches, event: ev.BatchOpened | ev.BatchChanged | ev.QueueReleased
) -> str | None:
    """These rules keep two drivers from sending one request."""
    if isinstance(event, ev.QueueReleased):
        return None if run.queued else "no request is queued"
    if isinstance(event, ev.BatchOpened):
        works = {Work(each["step"], each["index"]) for each in event.requests}
        is_sound = works and len(works) == len(event.requests) and works <= run.queued.keys()
        return None if is_sound else "a request of the batch is not queued"
    if (batch := run.batches.get(event.batch)) is None:
        return "the batch is over"
    is_due = {
        "sent": batch.is_in_doubt and bool(event.id),
        "unsent": not (batch.has_ended or event.actor),
        "unanswered": batch.id is None,
        "likely": batch.id is None and event.id not in (None, batch.likely_id),
        "ended": not (batch.has_ended or batch.is_in_doubt),
        "lost": not batch.is_lost,
        "dropped": batch.is_lost,
        "cancelled": not (batch.has_ended or batch.is_cancelled or batch.id is None),
    }
    return None if is_due.get(event.status) else f"the batch cannot be {event.status} now"
