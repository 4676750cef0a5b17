"""A step's model requests: the budget, a true deadline, bounded retries and strict output."""

import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import NoReturn, TypeAlias

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.interpreter.batches import Batch
from realm_runtime.interpreter.events import ModelReplied, Note, RequestFailed, Warned
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.state import RunState
from realm_runtime.models.claude import traits_of
from realm_runtime.models.conversation import (
    Meter,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
)
from realm_runtime.models.services import SERVICES, speaks_messages
from realm_runtime.system import clock
from realm_runtime.system.deadlines import deadline
from realm_runtime.system.threads import loaded
from realm_runtime.views.cost import BROKE_OFF, window_of
from realm_runtime.workers.agent import caching, unusable, wording
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.agent.batching import BatchSender, Item
from realm_runtime.workers.agent.budget import Budget, Queued, amount
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.agent.pacing import pace_of
from realm_runtime.workers.agent.providers import Providers
from realm_runtime.workers.agent.reply_notes import Terms, broken_turn, milliseconds_since, note_of
from realm_runtime.workers.agent.reserving import Reservations, bytes_of, usual_cap
from realm_runtime.workers.agent.sharing import SharedStart
from realm_runtime.workers.agent.transcript import WHOLE_STOPS, Transcript, without_text
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.job import DeadEnd, Job

_LEAST_SECONDS = 600
_SECONDS_PER_TOKEN = 3600 / 128_000
_MOST_BROKEN = 6
_MOST_BATCHED_TURNS = 5
"""A longer conversation costs less from the cache than at a batch's price, and ends sooner."""
_AFTER_A_CUT = 4

Noting: TypeAlias = Callable[[Note | Warned], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Shared:
    """All agent steps of a drive have these in common."""

    options: AgentOptions
    providers: Providers
    budget: Budget
    batches: BatchSender


class Requests:
    def __init__(
        self, job: Job, model: Model, provider: Provider, shared: Shared, start: SharedStart | None
    ) -> None:
        self.model, self.provider, self.start = model, provider, start
        self.batch: Batch | None = None
        """It has the reply to the conversation's next request."""
        self._fallbacks, self._shared = list(model.fallbacks), shared
        self._job, self._budget, self._options = job, shared.budget, shared.options
        self._variables = shared.providers.variables
        self._reservations = Reservations(job, shared.budget)
        self._refused_strict: str | None = None
        self._refused_tools = self._has_taken = False

    async def stop_if_unwanted(self) -> None:
        """Raise Queued where a batch's result is to lead to no call and no further request."""
        is_unwanted = partial(self._shared.batches.is_unwanted, work=self._job.work)
        if self._has_taken and await self._job.ledger.read(is_unwanted):
            raise Queued

    async def window(self) -> int | None:
        """It also loads the price list, which is too slow to do inside a write."""
        choice, pricing = self.model.choice, self.model.pricing(self._variables)
        if choice.provider in SERVICES and choice not in self._budget.windows:
            look_up = partial(window_of, choice.provider, choice.model, pricing, clock.now())
            self._budget.windows[choice] = await loaded(look_up)
        return self.model.alias.context_window or self._budget.windows.get(choice)

    @property
    def may_drop_prompts(self) -> bool:
        """The providers' own services refuse a prompt that is too long. Other servers may not."""
        return bool(self.model.address(self._variables))

    async def fall_back(self, outage: RealmError) -> Diagnostic | None:
        """For the rest of the step. Returns the warning, or None if there is no other model."""
        if not self._fallbacks:
            return None
        old, new = self.model, self._fallbacks.pop(0)
        self.model = replace(new, choice=replace(new.choice, batch=None))
        self.provider, self._refused_strict = await self._shared.providers.of(self.model), None
        self._refused_tools = False
        step, kind = self._job.work.step, outage.diagnostic.details.get("kind")
        message = f"Step '{step}' went on with {self.model.name}, as {old.name} failed ({kind})."
        details = {"from": old.name, "to": self.model.name}
        return Diagnostic(Code.MODEL_FELL_BACK, message, "", "warn", step=step, details=details)

    async def ask(
        self, request: ModelRequest, said: Transcript, note: Noting
    ) -> tuple[ModelTurn, ModelReplied]:
        """Return a whole turn, and its note for the caller. Raises RealmError or Queued."""
        request = await self._with_settings(request, note)
        try:
            found = await self._from_batch(request, said, note)
            turn, reply = found or await self._anew(request, said, note)
        except ProviderError as error:
            if error.diagnostic.details.get("kind") in unusable.DEAD_ENDS:
                raise DeadEnd(error.diagnostic) from error
            raise
        is_whole = turn.stop in WHOLE_STOPS
        if is_whole and not (unstorable := why_unstorable([reply.text, reply.tool_calls])):
            return turn, reply
        await note(replace(without_text(reply), stop="discarded" if is_whole else turn.stop))
        if is_whole:
            raise unusable.garbled(unstorable or "")
        if turn.stop == "cut_off" and self._reservations.needed:
            await self._job.ledger.read(self._budget.follow)
            raise self._budget.tightest(self._reservations.needed)
        cap, may_quote = request.max_output_tokens, self._options.record_model_text
        raise unusable.not_whole(turn, cap, self._job.redactor, may_quote)

    async def _with_settings(self, request: ModelRequest, note: Noting) -> ModelRequest:
        step, alias, options = self._job.step, self.model.alias, self._options
        cap = step.max_output_tokens or alias.max_output_tokens or 0
        settings: JsonObject = {
            "temperature": alias.temperature if step.temperature is None else step.temperature,
            "effort": step.effort or alias.effort,
        }
        choice = self.model.choice
        for name in traits_of(choice.model).lacks if speaks_messages(choice.provider) else ():
            if settings.pop(name) is not None:
                message = f"{choice.model} has no '{name}', so it is sent none."
                hint = f"Leave '{name}' out, or use a model that has it."
                await note(
                    Warned(
                        warning=Diagnostic(Code.SETTING_NOT_SENT, message, hint, "warn").to_json()
                    )
                )
        cap = max(cap, options.max_output_tokens or 0)
        return replace(
            request, **settings, max_output_tokens=cap or None, stall_seconds=options.stall_timeout
        )

    async def _from_batch(
        self, request: ModelRequest, said: Transcript, note: Noting
    ) -> tuple[ModelTurn, ModelReplied] | None:
        """Return None if no batch has the request, or if it must be made again."""
        batch, self.batch, began = self.batch, None, time.monotonic()
        if batch is None:
            return None
        sent, strictness = self._as_sent(request, said)
        await self.window()
        turn = await self._shared.batches.reply_to(batch, self._job.work, sent)
        self._has_taken = True
        if isinstance(turn, ProviderError):
            await note(self._failure_of(turn, began))
            return None
        opened, asked = batch.opened, batch.opened.requests[batch.places[self._job.work]]
        terms = Terms(
            opened.model["provider"], opened.model["model"], opened.pricing, asked["long_cache"]
        )
        reply = note_of(self._job.key, turn, terms, began, strictness)
        cap, usual = asked["output_tokens"], usual_cap(reply, await self.window())
        is_ours = cap < (request.max_output_tokens or usual) or not (
            request.max_output_tokens or speaks_messages(reply.provider)
        )
        if turn.stop == "cut_off" and is_ours:
            await note(without_text(reply))
            if opened.lowered_cap:
                await note(Warned(warning=unusable.cut_in_batch(opened.lowered_cap).to_json()))
            return None
        return turn, reply

    async def _anew(
        self, request: ModelRequest, said: Transcript, note: Noting
    ) -> tuple[ModelTurn, ModelReplied]:
        await self.stop_if_unwanted()
        choice, start = self.model.choice, self.start
        is_batched = (
            bool(choice.batch) and not said.is_retry and said.requests < _MOST_BATCHED_TURNS
        )
        if is_batched and said.cut_at and not request.max_output_tokens:
            is_batched = said.cut_at < usual_cap(self._blank(request), await self.window())
        is_shared = not said.closing and bool(
            start and caching.is_worth_sharing(request, choice, start, is_batched=is_batched)
        )
        request = caching.with_caching(request, choice, is_shared=is_shared, is_batched=is_batched)
        may_lead = start and is_shared and not said.requests
        async with (
            start.warming(self.model.name) if start and may_lead else nullcontext() as warmed
        ):
            count = start.counts.get(self.model.name) if start and may_lead else None
            if count and getattr(request.turns[0], "is_shared", False):
                self._reservations.counted(replace(request, turns=request.turns[:1]), count)
            if is_batched and not warmed:
                await self._queue(self._as_sent(request, said)[0], _AFTER_A_CUT * said.cut_at)
            # A batch is in no hurry, so it waits for the first element's count too.
            on_reply = warmed if warmed and not is_batched else _do_nothing
            turn, reply = await self._with_retries(request, said, note, on_reply)
            if start and warmed:
                start.counts[self.model.name] = reply
            return turn, reply

    async def _queue(self, request: ModelRequest, least_cap: int) -> NoReturn:
        job, terms = self._job, self._terms(request)
        priced = note_of(
            self._job.key,
            ModelTurn(service_tier="batch", region=self._budget.region),
            terms,
            time.monotonic(),
            None,
        )
        quote = await self._reservations.quote(request, priced, await self.window(), least_cap)
        size = bytes_of(request)
        self._shared.batches.hold(
            Item(
                work=job.work,
                fence=job.fence,
                choice=self.model.choice,
                pricing=terms.pricing,
                request=request,
                quote=quote,
                size=size,
                long_cache=terms.long_cache,
            )
        )
        raise Queued

    @property
    def is_lean(self) -> bool:
        """A batch is for saving money, so its requests offer no tools that are not the step's."""
        step = self._job.step
        return bool(self.model.choice.batch) and not (step.tools or step.structured_output)

    def ways_to_reply(self, request: ModelRequest) -> str:
        """What the model may do in reply to this request, in the form that it would be sent."""
        if self.is_lean:
            return wording.lean_ways_to_reply(self._job.step)
        sent, _ = self._with_strictness(request)
        carrier = self.provider.carrier(sent)
        return wording.ways_to_reply(self._job.step, carrier, self._may_decline(sent))

    def _may_decline(self, request: ModelRequest) -> bool:
        is_possible = not self._refused_tools and self.provider.can_decline(request)
        return request.may_decline and is_possible

    def _as_sent(
        self, request: ModelRequest, said: Transcript
    ) -> tuple[ModelRequest, JsonObject | None]:
        """Return it with the way to answer, and what is to be recorded of strict output."""
        sent, strictness = self._with_strictness(request)
        if not said.is_brief:
            return sent, strictness
        may_decline = self._may_decline(sent) and not self.is_lean
        sent = replace(sent, may_decline=may_decline, is_lean=self.is_lean)
        ways = self.ways_to_reply(request)
        how = wording.how_to_answer(self._job.step, self.provider.carrier(sent), ways)
        return replace(sent, system=f"{sent.system}\n\n{how}"), strictness

    async def _with_retries(
        self, request: ModelRequest, said: Transcript, note: Noting, on_reply: Callable[[], object]
    ) -> tuple[ModelTurn, ModelReplied]:
        tries, terms = Tries(self._job.step.retry), self._terms(request)
        while True:
            sent, strictness = self._as_sent(request, said)
            pace, charged = pace_of(self.model), 0
            async with pace.turn(self._job.is_draining) if pace else nullcontext():
                sent = replace(await self._within_budget(sent), meter=Meter(on_reply=on_reply))
                if pace and self._reservations.last:
                    pace.spend(charged := self._reservations.last.input_tokens)
            began = time.monotonic()
            try:
                turn = await self._once(sent, min(self._seconds_for_reply(), tries.seconds_left))
            except ProviderError as error:
                if sent.meter.may_be_billed:
                    await note(
                        note_of(
                            self._job.key,
                            broken_turn(sent.meter, self._most_input),
                            terms,
                            began,
                            None,
                        )
                    )
                await note(self._failure_of(error, began))
                if sent.strict and error.downgrade:
                    self._refused_strict = error.downgrade
                elif (
                    sent.may_decline
                    and not sent.tools
                    and error.diagnostic.details.get("about") == "tools"
                ):
                    self._refused_tools = True  # Many local models take no tools at all.
                elif error.retryable:
                    await self._job.ledger.read(partial(self._require_patience, error))
                    await tries.wait_or_raise(error, error.retry_after)
                else:
                    raise
            else:
                if pace and turn.usage:
                    pace.spend(turn.usage.input_tokens + turn.usage.output_tokens - charged)
                self._reservations.counted(
                    sent, reply := note_of(self._job.key, turn, terms, began, strictness)
                )
                return turn, reply

    async def _within_budget(self, request: ModelRequest) -> ModelRequest:
        """A script is billed nothing, so it reserves nothing, and stops once a limit is reached."""
        if self.model.choice.provider == "script":
            await self._job.ledger.read(self._require_room_for_script)
            return request
        return await self._reservations.reserve(request, self._blank(request), await self.window())

    def _require_room_for_script(self, run: RunState) -> None:
        if overtaken := objection(run, Note(**self._job.key)):
            raise RealmError(overtaken)
        self._budget.follow(run)
        self._budget.cap(lambda _: amount(0, 0), 0)

    def _seconds_for_reply(self) -> float:
        stated = self._job.step.llm_timeout_seconds or self._options.llm_timeout
        cap = self._reservations.last.output_tokens if self._reservations.last else 0
        return stated or max(_LEAST_SECONDS, cap * _SECONDS_PER_TOKEN)

    @property
    def _most_input(self) -> int:
        return self._reservations.last.input_tokens if self._reservations.last else 0

    def _require_patience(self, error: ProviderError, run: RunState) -> None:
        """Each try that reaches the model is paid for, so a background driver must not go on."""
        notes = run.conversations.get(self._job.work, ())
        replies = (note for note in reversed(notes) if isinstance(note, ModelReplied))
        broken = takewhile(lambda reply: reply.stop == BROKE_OFF, replies)
        if (count := sum(each.model == self.model.choice.model for each in broken)) < _MOST_BROKEN:
            return
        fault = error.diagnostic
        message = f"{fault.message} Realm gave up after {count} tries that reached the model."
        raise RealmError(replace(fault, message=message, details={"kind": fault.details["kind"]}))

    def _with_strictness(self, request: ModelRequest) -> tuple[ModelRequest, JsonObject | None]:
        step = self._job.step
        if not step.structured_output:
            return request, None
        # On a step with tools, strictness covers their arguments and never the answer.
        is_moot = bool(step.tools) and not request.tools
        obstacle = self._refused_strict or self.provider.strict_obstacle(
            replace(request, strict=True)
        )
        reason = obstacle or ("unsupported_context_tools" if step.tools else None)
        # Thinking is bound to the tools as they were first sent, strict marks included.
        keep_thinking = request.keep_thinking and not self._refused_strict
        sent = replace(request, strict=not (obstacle or is_moot), keep_thinking=keep_thinking)
        downgrade = {"downgrade_reason": reason} if reason else {}
        return sent, {"requested": True, "sent": reason is None, **downgrade}

    async def _once(self, request: ModelRequest, seconds: float) -> ModelTurn:
        try:
            # The SDKs' own timeouts apply to each read, so a dripping reply would outlast them.
            async with deadline(seconds):
                return await self.provider.complete(request)
        except TimeoutError:
            timed_out = Diagnostic(
                Code.MODEL_TIMEOUT,
                f"The model request timed out: no whole reply within {seconds:.3g} seconds.",
                "Raise --llm-timeout or the step's llm_timeout_seconds, or try again later.",
                details={"kind": "connection_timeout"},
            )
            # A reply that was still being written would take as long again.
            raise ProviderError(timed_out, retryable=not request.meter.events) from None

    def _terms(self, request: ModelRequest) -> Terms:
        choice, pricing = self.model.choice, self.model.pricing(self._variables)
        return Terms(
            choice.provider, choice.model, pricing, caching.pays_for_long_cache(request, choice)
        )

    def _blank(self, request: ModelRequest) -> ModelReplied:
        """Return a reply with nothing in it, by which the request can be priced."""
        turn = ModelTurn(region=self._budget.region)
        return note_of(self._job.key, turn, self._terms(request), time.monotonic(), None)

    def _failure_of(self, error: ProviderError, began: float) -> RequestFailed:
        return RequestFailed(
            **self._job.key,
            error=self._job.redactor.diagnostic(error.diagnostic).to_json(),
            duration_ms=milliseconds_since(began),
            provider=self.model.choice.provider,
            model=self.model.choice.model,
            pricing=self.model.pricing(self._variables) or None,
        )


def _do_nothing() -> None:
    pass
