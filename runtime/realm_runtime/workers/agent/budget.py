"""Limits on what a run may spend. They count from its record, so continuing resets nothing."""

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.cost import Spending
from realm_runtime.workers.agent.options import AgentOptions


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
            used = f"has used {spent.tokens:,} tokens"
            raise _stop(used, "max_tokens", str(self._max_tokens), str(max(2 * spent.tokens, 1000)))
        if self._max_cost is not None and spent.priced_usd >= self._max_cost:
            used, twice = f"has cost ${spent.priced_usd:.4f}", max(2 * spent.priced_usd, 0.01)
            raise _stop(used, "max_cost", f"{self._max_cost:g}", f"{twice:.2f}")
        if spent.uncounted_requests or (self._max_cost is not None and spent.unpriced_requests):
            message = "The run's limit cannot be held: what an earlier request used is not known."
            hint = "Continue with --no-limits."
            raise RealmError(Diagnostic(Code.MODEL_UNPRICED, message, hint))


def _stop(spent: str, name: str, limit: str, higher: str) -> RealmError:
    flag = "--" + name.replace("_", "-")
    message = (
        f"The run {spent}, which reaches its limit of {flag} {limit}. No further request was made."
    )
    hint = f"The run keeps that limit until you give another, such as a higher {flag}."
    details = {"kind": "budget", "limit": name, "higher": higher}
    return RealmError(Diagnostic(Code.BUDGET_EXHAUSTED, message, hint, details=details))
