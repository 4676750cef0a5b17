"""Limits on what a run may spend. They count from its record, so continuing resets nothing."""

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime import clock
from realm_runtime.agent.models import ModelChoice
from realm_runtime.agent.options import AgentOptions
from realm_runtime.codes import Code
from realm_runtime.interpreter.state import RunState
from realm_runtime.report.cost import Spending, has_price


def require_price(options: AgentOptions, model: ModelChoice) -> None:
    if options.max_cost is not None and not has_price(model.provider, model.model, clock.now()):
        message = f"--max-cost cannot be held: no price is known for the model '{model.model}'."
        hint = "Use --max-tokens, or upgrade the genai-prices package."
        raise RealmError(Diagnostic(Code.MODEL_UNPRICED, message, hint))


class Budget:
    def __init__(self, options: AgentOptions) -> None:
        self._max_cost, self._max_tokens = options.max_cost, options.max_tokens
        self._spent = Spending()
        self._entries_counted = 0

    def require_room(self, run: RunState) -> None:
        """Raises RealmError unless another request may be made."""
        if self._max_cost is None and self._max_tokens is None:
            return
        spent = self._spent.add(run.entries[self._entries_counted :])
        self._entries_counted = len(run.entries)
        if self._max_tokens is not None and spent.tokens >= self._max_tokens:
            raise _stop(f"has used {spent.tokens:,} tokens", f"--max-tokens {self._max_tokens}")
        if self._max_cost is not None and spent.priced_usd >= self._max_cost:
            raise _stop(f"has cost ${spent.priced_usd:.4f}", f"--max-cost {self._max_cost:g}")
        if spent.uncounted_requests or (self._max_cost is not None and spent.unpriced_requests):
            message = "The run's limit cannot be held: what an earlier request used is not known."
            hint = "Continue without the limit."
            raise RealmError(Diagnostic(Code.MODEL_UNPRICED, message, hint))


def _stop(spent: str, flag: str) -> RealmError:
    message = f"The run {spent}, which reaches its limit of {flag}. No further request was made."
    hint = f"Continue with a higher {flag.partition(' ')[0]}."
    return RealmError(Diagnostic(Code.BUDGET_EXHAUSTED, message, hint, details={"kind": "budget"}))
