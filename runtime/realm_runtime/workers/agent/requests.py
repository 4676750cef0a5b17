"""A step's model requests: the budget, a true deadline, bounded retries and strict output."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import ModelReplied, Note, RequestFailed
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.state import RunState
from realm_runtime.models import ModelChoice
from realm_runtime.models.conversation import ModelRequest, ModelTurn, Provider, ProviderError
from realm_runtime.system.deadlines import deadline
from realm_runtime.workers.agent.budget import Budget
from realm_runtime.workers.agent.transcript import WHOLE_STOPS, without_text
from realm_runtime.workers.agent.tries import Tries
from realm_runtime.workers.job import DeadEnd, Job

_UNUSABLE = {
    "cut_off": (
        "The model's reply was cut off at its output limit, so none of it was used.",
        "Ask for a shorter answer, or split the step.",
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
        self, job: Job, provider: Provider, model: ModelChoice, budget: Budget, timeout: float
    ) -> None:
        self.model = model
        self._job = job
        self._provider = provider
        self._budget = budget
        self._timeout = job.step.llm_timeout_seconds or timeout
        self._refused_strict: str | None = None

    async def ask(
        self, request: ModelRequest, note: Callable[[Note], Awaitable[None]]
    ) -> tuple[ModelTurn, ModelReplied]:
        """A whole turn, and the note of it for the caller to record. Raises RealmError."""
        try:
            turn, reply = await self._with_retries(request, note)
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
        unusable = Diagnostic(Code.MODEL_REPLY_UNUSABLE, message, hint, details={"kind": stop})
        raise (DeadEnd if stop in ("context_full", "refused") else RealmError)(unusable)

    async def _with_retries(
        self, request: ModelRequest, note: Callable[[Note], Awaitable[None]]
    ) -> tuple[ModelTurn, ModelReplied]:
        tries = Tries(self._job.step)
        while True:
            await self._job.ledger.read(self._require_reason_to_pay)
            sent, strictness = self._with_strictness(request)
            began = time.monotonic()
            try:
                turn = await self._once(sent, min(self._timeout, tries.seconds_left))
            except ProviderError as error:
                failed = self._job.redactor.diagnostic(error.diagnostic).to_json()
                await note(
                    RequestFailed(
                        **self._job.key, error=failed, duration_ms=milliseconds_since(began)
                    )
                )
                if sent.strict and error.downgrade:
                    self._refused_strict = error.downgrade
                elif error.retryable:
                    await tries.wait_or_raise(error, error.retry_after)
                else:
                    raise
            else:
                return turn, self._note_of(turn, began, strictness)

    def _require_reason_to_pay(self, run: RunState) -> None:
        # An answer could not be recorded without the claim, so none is paid for.
        if overtaken := objection(run, Note(**self._job.key)):
            raise RealmError(overtaken)
        self._budget.require_room(run)

    def _with_strictness(self, request: ModelRequest) -> tuple[ModelRequest, JsonObject | None]:
        step = self._job.step
        if not step.structured_output:
            return request, None
        # On a step with tools, strictness covers their arguments and never the answer.
        is_moot = bool(step.tools) and not request.tools
        obstacle = self._refused_strict or self._provider.strict_obstacle(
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
                return await self._provider.complete(request)
        except TimeoutError:
            timed_out = Diagnostic(
                Code.MODEL_TIMEOUT,
                f"The model request timed out: no whole reply within {seconds:.3g} seconds.",
                "Raise --llm-timeout or the step's llm_timeout_seconds, or try again later.",
                details={"kind": "connection_timeout"},
            )
            raise ProviderError(timed_out, retryable=True) from None

    def _note_of(
        self, turn: ModelTurn, began: float, strictness: JsonObject | None
    ) -> ModelReplied:
        asked = self.model
        return ModelReplied(
            **self._job.key,
            provider=asked.provider,
            model=turn.model or asked.model,
            requested_model=asked.model if turn.model not in ("", asked.model) else "",
            long_cache=asked.prompt_cache == "long" and asked.provider == "anthropic",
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
