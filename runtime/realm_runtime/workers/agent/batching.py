"""Sends a run's queued requests as batches, and fetches what became of them.

A batch is on the record before it is sent. So one that got no reply is looked for at the provider,
and is never simply sent again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from realm_compiler.program.plan import digest_of
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_BATCH_BYTES, MAX_BATCH_REQUESTS
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.engine.heartbeat import heartbeat
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.batches import Batch, why_out_of_turn
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.state import RunState
from realm_runtime.models import ModelChoice, batches_of
from realm_runtime.models.batches import (
    CLOCK_SKEW_SECONDS,
    BatchApi,
    NotTaken,
    Undecided,
    WasCancelled,
)
from realm_runtime.models.conversation import Meter, ModelRequest, ModelTurn, ProviderError
from realm_runtime.system import clock
from realm_runtime.workers.agent.aliases import bare
from realm_runtime.workers.agent.budget import Budget, Quote
from realm_runtime.workers.agent.providers import Providers
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.ledger import Ledger

Result = TypeVar("Result")

_MOST_HELD_BYTES = 4 * MAX_BATCH_BYTES
_LONGEST_PAUSE_SECONDS = 60
_MOST_OUTAGES = 10
_PASSING = {"passing": True}


class ResultsUnavailable(RealmError):
    """This is no fault of one request, so nothing is asked again and no element fails."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """A queued request is only in memory. One that is lost there is made afresh."""

    work: ev.Work
    fence: int
    choice: ModelChoice
    pricing: JsonObject
    request: ModelRequest
    quote: Quote
    size: int
    long_cache: bool


def pause_before_look(batch: Batch) -> float:
    """The longer a batch has taken, the less often the provider is asked."""
    return min(max(1, (clock.now() - batch.opened_at) / 10_000), _LONGEST_PAUSE_SECONDS)


class BatchSender:
    def __init__(self, ledger: Ledger, providers: Providers) -> None:
        self._ledger, self._providers = ledger, providers
        self._items: dict[ev.Work, Item] = {}
        self._held_bytes = self._outages = 0
        self._next_look: dict[int, float] = {}
        self._results: dict[int, dict[str, Json]] = {}
        self._fetching = asyncio.Lock()

    def hold(self, item: Item) -> None:
        if self._held_bytes < _MOST_HELD_BYTES:
            self._items[item.work] = item
            self._held_bytes += item.size

    async def attend(self, budget: Budget | None, *, is_waiting: bool) -> bool:
        """Do one thing that is due, and say whether there was one. Raises RealmError.

        A drive that `is_waiting` sits out a short outage, as the batch goes on meanwhile.
        One without a model has no `budget`, and only sees to the run's timeout.
        """
        awaited, is_late = await self._ledger.read(
            lambda run: (list(filter(_is_awaited, run.batches.values())), self._is_late(run))
        )
        if not (budget or is_late):
            return False
        for batch in (each for each in awaited if not (is_late and each.is_lost)):
            if is_late or time.monotonic() >= self._next_look.get(batch.number, 0):
                self._next_look[batch.number] = time.monotonic() + pause_before_look(batch)
                try:
                    has_ended, self._outages = await self._look(batch), 0
                except ProviderError as error:
                    has_ended, self._outages = False, self._outages + 1
                    if not (is_waiting and error.retryable) or self._outages > _MOST_OUTAGES:
                        raise
                if has_ended:
                    return True
        if is_late or not budget:
            return not self._outages and await self._ledger.write(_time_out)
        if self._items and (opened := await self._ledger.write(partial(self._open, budget))):
            await self._send(*opened)
            return True
        return await self._ledger.write(_release_queue)

    def is_unwanted(self, run: RunState, work: ev.Work) -> bool:
        """Say whether work is to take its result, and do nothing more."""
        return self._is_late(run) or run.is_given_up(work)

    def _is_late(self, run: RunState) -> bool:
        return run.is_late(self._ledger.engine.time_of(run))

    async def reply_to(
        self, batch: Batch, work: ev.Work, request: ModelRequest
    ) -> ModelTurn | ProviderError:
        """An error that is returned is this request's own. Raises RealmError."""
        api = await self._api(batch)
        async with self._fetching:
            if batch.number not in self._results:
                try:
                    self._results[batch.number] = await self._about(batch, api.results)
                except RealmError as error:
                    fault = error.diagnostic
                    said = f"The results of the batch {batch.id} were not fetched. {fault.message}"
                    details = {"passing": bool(fault.details.get("passing"))}
                    raise ResultsUnavailable(
                        replace(fault, message=said, details=details)
                    ) from None
        result = self._results[batch.number].get(self._name(batch, batch.places[work]))
        try:
            return api.read(request, result, was_cancelled=batch.is_cancelled)
        except ProviderError as error:
            return error

    async def cancel_unwanted(self) -> list[Diagnostic]:
        """Return why a batch could not be cancelled, for each."""
        faults = []
        for batch in await self._ledger.read(lambda run: run.unwanted_batches):
            try:
                await self._cancel(batch)
            except RealmError as error:
                named = f"The batch {batch.id}" if batch.id else "Its batch"
                said = f"{named} was not cancelled, and may be billed. {error.diagnostic.message}"
                faults.append(
                    replace(error.diagnostic, code=Code.BATCH_NOT_CANCELLED, message=said)
                )
        return faults

    async def _cancel(self, batch: Batch) -> None:
        api = await self._api(batch)
        try:
            if not (batch.id or await self._find(batch)):
                message = f"Its submission got no reply. {batch.likely_id or 'One'} may be it."
                hint = "Cancel that in the provider's console if it is, and try again once it ends."
                raise RealmError(Diagnostic(Code.BATCH_IN_DOUBT, message, hint, details=_PASSING))
            has_ended = await self._about(batch, api.has_ended)
            await self._record(batch, "sent", batch.id)  # It may have been lost.
            if has_ended:
                return await self._record(batch, "ended")
            await self._about(batch, api.cancel)
        except (NotTaken, WasCancelled):
            await self._record(batch, "sent", batch.id)
        except RealmError:
            # Another key may know a lost one, until the day that a batch may take is over.
            if batch.id is None or clock.now() - batch.opened_at > clock.DAY_MS:
                await self._record(batch, "dropped")
            raise
        return await self._record(batch, "cancelled")

    def _open(self, budget: Budget, edit: Edit) -> tuple[Batch, list[ModelRequest]] | None:
        """Choose requests of one model, and reserve their cost."""
        queued = edit.run.queued
        self._items = {work: it for work, it in self._items.items() if queued.get(work) == it.fence}
        self._held_bytes = sum(item.size for item in self._items.values())
        items = list(_for_one_batch(list(self._items.values())))
        if not (caps := budget.caps(edit.run, [item.quote for item in items])):
            return None
        capped = list(zip(items, caps, strict=False))
        requests: list[ev.BatchedRequest] = [
            {
                "step": item.work.step,
                "index": item.work.element,
                "input_tokens": item.quote.input_tokens,
                "output_tokens": cap,
                "usd": item.quote.cost(cap).get("max_cost"),
                "long_cache": item.long_cache,
            }
            for item, cap in capped
        ]
        model, pricing = items[0].choice.to_json(), items[0].pricing
        lowered = min((cap for item, cap in capped if cap < item.quote.most), default=None)
        opened = ev.BatchOpened(
            model=model, pricing=pricing, requests=requests, lowered_cap=lowered
        )
        [entry] = edit.do(opened)
        sent = [replace(item.request, max_output_tokens=cap) for item, cap in capped]
        return edit.run.batches[entry.seq], sent

    async def _send(self, batch: Batch, requests: list[ModelRequest]) -> None:
        tag, meter = self._tag(batch), Meter()
        named = {self._name(batch, place): each for place, each in enumerate(requests)}
        self._next_look[batch.number] = time.monotonic() + pause_before_look(batch)
        try:
            with heartbeat(self._ledger.engine, self._ledger.run_id, lambda: [batch.number]):
                api = await self._api(batch)
                staged = await _with_retries(api, partial(api.stage, tag, named))
                id = await _with_retries(api, partial(api.submit, tag, staged), meter)
        except (RealmError, asyncio.CancelledError) as error:
            await self._record(batch, "unanswered" if meter.may_be_billed else "unsent")
            if not isinstance(error, RealmError):
                raise
            if not meter.may_be_billed:
                raise _not_taken(error) from None
            await asyncio.sleep(pause_before_look(batch))
            self._next_look[batch.number] = 0
        else:
            await self._record(batch, "sent", id)
            if await self._ledger.read(lambda run: batch.number not in run.batches):
                await api.call(api.cancel(id))  # It was given up while this driver had stalled.

    async def _look(self, batch: Batch) -> bool:
        """Say whether its wait is over."""
        api = await self._api(batch)
        try:
            if not (batch.id or await self._find(batch)):
                return False
            has_ended = await self._about(batch, api.has_ended)
        except NotTaken as refusal:
            await self._record(batch, "unsent")
            raise _refused(str(refusal)) from None
        except WasCancelled:
            is_news = not batch.is_cancelled
            for status in ("sent", "cancelled", "ended"):
                await self._record(batch, status, batch.id)
            if is_news:
                message = f"The batch {batch.id} was cancelled at the provider."
                hint = "To send its unanswered requests again, continue the run. Or abandon it."
                raise RealmError(Diagnostic(Code.BATCH_CANCELLED, message, hint)) from None
            return True
        if batch.is_lost:
            await self._record(batch, "sent", batch.id)
        if has_ended:
            await self._record(batch, "ended")
        return has_ended

    async def _find(self, batch: Batch) -> bool:
        """Return False if it is too soon to tell. Raises RealmError if it is not there."""
        engine, run_id = self._ledger.engine, self._ledger.run_id
        if await self._ledger.read(lambda _: batch.number in engine.live_fences(run_id)):
            return False
        api, since = await self._api(batch), batch.opened_at / 1000 - CLOCK_SKEW_SECONDS
        try:
            id = await _with_retries(
                api, partial(api.find, self._tag(batch), len(batch.places), since)
            )
        except Undecided as likely:
            await self._record(batch, "likely", str(likely))
            return False
        await self._record(batch, "sent" if id else "lost", id)
        if id is None:
            why = "got no reply when it was sent, and the provider does not list it"
            raise _in_doubt(batch, why)
        return bool(batch.id)

    async def _about(self, batch: Batch, ask: Callable[[str], Awaitable[Result]]) -> Result:
        try:
            return await _with_retries(await self._api(batch), partial(ask, batch.id or ""))
        except ProviderError as error:
            if error.status not in (404, 410):
                raise
        await self._record(batch, "lost")
        raise _in_doubt(batch, f"is not known to the provider as {batch.id}, with this key")

    async def _record(self, batch: Batch, status: ev.BatchStatus, id: str | None = None) -> None:
        """Another driver may have recorded the same."""
        change = ev.BatchChanged(batch=batch.number, status=status, id=id)
        await self._ledger.write(lambda edit: why_out_of_turn(edit.run, change) or edit.do(change))

    async def _api(self, batch: Batch) -> BatchApi:
        """It is that of the model that the batch was sent to, whichever the drive has now."""
        return batches_of(await self._providers.of(bare(ModelChoice(**batch.opened.model))))

    def _tag(self, batch: Batch) -> str:
        return digest_of([self._ledger.run_id, batch.number, batch.opened_at])[-24:]

    def _name(self, batch: Batch, place: int) -> str:
        return f"{self._tag(batch)}-{place}"


def _is_awaited(batch: Batch) -> bool:
    return bool(batch.untaken) and (batch.is_lost or not batch.has_ended)


def _time_out(edit: Edit) -> bool:
    run = edit.run
    has_results = any(it.has_ended and not it.is_lost for it in run.batches.values())
    return not (run.halt or run.ending or has_results) and bool(edit.do(ev.RunTimedOut()))


def _release_queue(edit: Edit) -> bool:
    """Once no batch holds any money, what is still queued was lost, or has yet to be refused."""
    is_due = bool(edit.run.queued) and not edit.run.batched
    return is_due and bool(edit.do(ev.QueueReleased()))


def _for_one_batch(items: list[Item]) -> Iterator[Item]:
    size = 0
    for item in [each for each in items if each.choice == items[0].choice][:MAX_BATCH_REQUESTS]:
        if size and size + item.size > MAX_BATCH_BYTES:
            return
        size += item.size
        yield item


async def _with_retries(
    api: BatchApi, ask: Callable[[], Awaitable[Result]], meter: Meter | None = None
) -> Result:
    """With a `meter`, a call that may have been carried out is not repeated."""
    tries = Tries(None)
    while True:
        try:
            return await api.call(ask(), meter)
        except ProviderError as error:
            if not error.retryable or (meter and meter.may_be_billed):
                raise
            await tries.wait_or_raise(error, error.retry_after)


def _not_taken(error: RealmError) -> RealmError:
    if getattr(error, "status", 0) in (404, 405):
        message, hint = "The server at the model's address takes no batches.", "Pass --no-batch."
        return RealmError(Diagnostic(Code.BATCH_UNSUPPORTED, message, hint))
    return _refused(error.diagnostic.message) if getattr(error, "status", 0) == 400 else error


def _refused(why: str) -> RealmError:
    message = f"The provider refused the batch, so nothing of it was billed: {why}"
    hint = "Mend what it names and continue the run, or continue it with --no-batch."
    return RealmError(Diagnostic(Code.BATCH_REFUSED, message[:600], hint))


def _in_doubt(batch: Batch, why: str) -> RealmError:
    message = f"A batch of {len(batch.places):,} requests {why}. It is not sent again unasked."
    hint = f"Look in the provider's console for one from {clock.to_text(batch.opened_at)}."
    return RealmError(Diagnostic(Code.BATCH_IN_DOUBT, message, hint, details=_PASSING))
