"""A step's model requests: the budget, a true deadline, bounded retries and strict output."""

import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from itertools import takewhile

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, well_formed, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import ModelReplied, Note, RequestFailed
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.state import RunState
from realm_runtime.models.choice import USUAL_URLS
from realm_runtime.models.conversation import (
    Meter,
    ModelRequest,
    ModelTurn,
    Provider,
    ProviderError,
    Usage,
)
from realm_runtime.projects.variables import Variables
from realm_runtime.system import clock
from realm_runtime.system.deadlines import deadline
from realm_runtime.system.threads import loaded
from realm_runtime.views.cost import BROKE_OFF, window_of
from realm_runtime.workers.agent import wording
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.agent.budget import Budget, amount
from realm_runtime.workers.agent.context_window import CHARS_PER_TOKEN
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.agent.pacing import pace_of
from realm_runtime.workers.agent.reserving import Reservations
from realm_runtime.workers.agent.transcript import WHOLE_STOPS, without_text
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.job import DeadEnd, Job

_LEAST_SECONDS = 600
_SECONDS_PER_TOKEN = 3600 / 128_000
_EVENT_CHARS = 80
"""Of a streamed event, apart from its text."""
_MOST_BROKEN = 6
_LEAST_HIGHER_CAP = 16_384
_MOST_DETAIL_CHARS = 400
_UNUSABLE = {
    "cut_off": (
        "The model's reply was cut off at max_output_tokens, so none of it was used.",
        "Thinking counts toward that cap. Raise it, or lower the step's 'effort'.",
    ),
    "context_full": (
        "The model's context window is full, so its reply was cut off and none of it was used.",
        "Shorten the prompt, lower max_tool_calls, or use a model with a larger window.",
    ),
    "refused": ("The model refused to answer.", "Reword the prompt, or use another model."),
    "discarded": (
        "The provider did not finish the model's reply as it should, so none of it was used.",
        "Try again, or simplify the schema.",
    ),
}


class Requests:
    def __init__(
        self,
        job: Job,
        model: Model,
        provider: Provider,
        open_provider: Callable[[Model], Awaitable[Provider]],
        budget: Budget,
        options: AgentOptions,
        variables: Variables,
    ) -> None:
        self.model, self.provider = model, provider
        self._fallbacks, self._open_provider = list(model.fallbacks), open_provider
        self._job, self._budget, self._options, self._variables = job, budget, options, variables
        self._reservations = Reservations(job, budget)
        self._refused_strict: str | None = None
        self._refused_tools = False

    async def window(self) -> int | None:
        """It also loads the price list, which is too slow to do inside a write."""
        choice, pricing = self.model.choice, self.model.pricing(self._variables)
        if choice.provider in USUAL_URLS and choice not in self._budget.windows:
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
        old, self.model = self.model, self._fallbacks.pop(0)
        self.provider, self._refused_strict = await self._open_provider(self.model), None
        self._refused_tools = False
        step, kind = self._job.work.step, outage.diagnostic.details.get("kind")
        message = f"Step '{step}' went on with {self.model.name}, as {old.name} failed ({kind})."
        details = {"from": old.name, "to": self.model.name}
        return Diagnostic(Code.MODEL_FELL_BACK, message, "", "warn", step=step, details=details)

    async def ask(
        self, request: ModelRequest, is_brief: bool, note: Callable[[Note], Awaitable[None]]
    ) -> tuple[ModelTurn, ModelReplied]:
        """A whole turn, and the note of it for the caller to record. Raises RealmError."""
        request = self._with_settings(request)
        try:
            turn, reply = await self._with_retries(request, is_brief, note)
        except ProviderError as error:
            if error.diagnostic.details.get("kind") == "context_full":
                raise DeadEnd(error.diagnostic) from error
            raise
        unstorable = why_unstorable([reply.text, reply.tool_calls])
        if turn.stop in WHOLE_STOPS and not unstorable:
            return turn, reply
        stop = "discarded" if turn.stop in WHOLE_STOPS else turn.stop
        await note(replace(without_text(reply), stop=stop))
        garbled = f"The model's reply cannot be used: {unstorable}.", "Try again."
        message, hint = _UNUSABLE.get(turn.stop, garbled)
        if stop == "cut_off" and self._reservations.needed:
            await self._job.ledger.read(self._budget.follow)
            raise self._budget.tightest(self._reservations.needed)
        details: JsonObject = {"kind": stop}
        if stop == "cut_off":
            used = max(
                request.max_output_tokens or 0, turn.usage.output_tokens if turn.usage else 0
            )
            message = message.replace(",", f" ({used:,}),", 1) if used else message
            details["higher"] = str(max(2 * used, _LEAST_HIGHER_CAP))
        elif (
            turn.detail
            and not unstorable
            and (stop != "refused" or self._options.record_model_text)
        ):
            detail = " ".join(self._job.redactor.text(well_formed(turn.detail)).split())
            message += f" The provider says: {detail[:_MOST_DETAIL_CHARS]}"
        unusable = Diagnostic(Code.MODEL_REPLY_UNUSABLE, message, hint, details=details)
        raise (DeadEnd if stop in ("context_full", "refused") else RealmError)(unusable)

    def _with_settings(self, request: ModelRequest) -> ModelRequest:
        step, alias, options = self._job.step, self.model.alias, self._options
        cap = step.max_output_tokens or alias.max_output_tokens or 0
        return replace(
            request,
            temperature=alias.temperature if step.temperature is None else step.temperature,
            effort=step.effort or alias.effort,
            max_output_tokens=max(cap, options.max_output_tokens or 0) or None,
            stall_seconds=options.stall_timeout,
        )

    def ways_to_reply(self, request: ModelRequest) -> str:
        """What the model may do in reply to this request, in the form that it would be sent."""
        sent, _ = self._with_strictness(request)
        carrier = self.provider.carrier(sent)
        return wording.ways_to_reply(self._job.step, carrier, self._may_decline(sent))

    def _may_decline(self, request: ModelRequest) -> bool:
        is_possible = not self._refused_tools and self.provider.can_decline(request)
        return request.may_decline and is_possible

    def _with_instruction(self, request: ModelRequest) -> ModelRequest:
        request = replace(request, may_decline=self._may_decline(request))
        carrier = self.provider.carrier(request)
        how = wording.how_to_answer(self._job.step, carrier, request.may_decline)
        return replace(request, system=f"{request.system}\n\n{how}")

    async def _with_retries(
        self, request: ModelRequest, is_brief: bool, note: Callable[[Note], Awaitable[None]]
    ) -> tuple[ModelTurn, ModelReplied]:
        tries = Tries(self._job.step)
        while True:
            sent, strictness = self._with_strictness(request)
            sent = self._with_instruction(sent) if is_brief else sent
            pace, charged = pace_of(self.model), 0
            async with pace.turn(self._job.is_draining) if pace else nullcontext():
                sent = replace(await self._within_budget(sent), meter=Meter())
                if pace and self._reservations.last:
                    pace.spend(charged := self._reservations.last.input_tokens)
            began = time.monotonic()
            try:
                turn = await self._once(sent, min(self._seconds_for_reply(), tries.seconds_left))
            except ProviderError as error:
                if sent.meter.may_be_billed:
                    await note(self._note_of(self._broken_turn(sent.meter), began, None))
                failed = self._job.redactor.diagnostic(error.diagnostic).to_json()
                await note(
                    RequestFailed(
                        **self._job.key, error=failed, duration_ms=milliseconds_since(began)
                    )
                )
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
                self._reservations.counted(sent, reply := self._note_of(turn, began, strictness))
                return turn, reply

    async def _within_budget(self, request: ModelRequest) -> ModelRequest:
        """A script is billed nothing, so it reserves nothing, and stops once a limit is reached."""
        if self.model.choice.provider == "script":
            await self._job.ledger.read(self._require_room_for_script)
            return request
        blank = self._note_of(ModelTurn(), time.monotonic(), None)
        return await self._reservations.reserve(request, blank, await self.window())

    def _require_room_for_script(self, run: RunState) -> None:
        if overtaken := objection(run, Note(**self._job.key)):
            raise RealmError(overtaken)
        self._budget.cap(run, lambda _: amount(0, 0), 0)

    def _seconds_for_reply(self) -> float:
        stated = self._job.step.llm_timeout_seconds or self._options.llm_timeout
        cap = self._reservations.last.output_tokens if self._reservations.last else 0
        return stated or max(_LEAST_SECONDS, cap * _SECONDS_PER_TOKEN)

    def _broken_turn(self, meter: Meter) -> ModelTurn:
        """What it reported, and for the rest an estimate."""
        most = self._reservations.last.input_tokens if self._reservations.last else 0
        written = sum(
            1 + max(0, len(each) - _EVENT_CHARS) // CHARS_PER_TOKEN for each in meter.events[1:]
        )
        usage = replace(meter.usage or Usage(most, 0), output_tokens=written)
        return ModelTurn(stop=BROKE_OFF, usage=usage)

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

    def _note_of(
        self, turn: ModelTurn, began: float, strictness: JsonObject | None
    ) -> ModelReplied:
        asked, pricing = self.model.choice, self.model.pricing(self._variables)
        if turn.service_tier not in ("", "default", "standard"):
            pricing["service_tier"] = turn.service_tier
        return ModelReplied(
            **self._job.key,
            provider=asked.provider,
            model=turn.model or asked.model,
            requested_model=asked.model if turn.model not in ("", asked.model) else "",
            long_cache=asked.prompt_cache == "long" and asked.provider == "anthropic",
            pricing=pricing or None,
            stop=turn.stop,
            duration_ms=milliseconds_since(began),
            usage=asdict(turn.usage) if turn.usage else None,
            structured_output=strictness,
            text=turn.text,
            tool_calls=[asdict(call) for call in turn.tool_calls] or None,
            native=turn.native,
        )


def milliseconds_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
