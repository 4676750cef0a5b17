"""What a start does when its idempotency key already belongs to a run of the workflow."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import why_unstorable
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Entry
from realm_runtime.interpreter.state import RunState


@dataclass(frozen=True, slots=True)
class Started:
    run_id: str
    deduped: bool = False
    rerun_of: str | None = None
    warnings: tuple[str, ...] = ()
    entries: tuple[Entry, ...] = ()


class KeyOwner(NamedTuple):
    """The run that has a key. This much of it outlives a purge."""

    run_id: str
    created_at: int
    phase: str
    is_purged: bool


@dataclass(frozen=True, slots=True)
class Idempotency:
    key: str
    on_live_match: Literal["use_existing", "fail"] = "use_existing"
    on_terminal_match: Literal["reuse", "reject", "rerun_if_failed", "rerun"] = "reuse"
    is_delivery: bool = False
    """A sender's id names one event, even if what comes with it differs the second time."""
    ttl_minutes: int | None = None

    def __post_init__(self) -> None:
        if why := why_unstorable(self.key):
            message = f"The idempotency key cannot be used: {why}."
            raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, "Use plain text."))

    def has_lapsed(self, owner: KeyOwner, now: int) -> bool:
        return self.ttl_minutes is not None and now - owner.created_at >= self.ttl_minutes * 60_000

    def match_purged(self, owner: KeyOwner) -> Started | None:
        """Like `match`, where there is no run left to give. Raises RealmError."""
        if self._reruns(owner.phase):
            return None
        if self.is_delivery:
            return Started(owner.run_id, deduped=True)
        message = f"The idempotency key was used by run '{owner.run_id}', whose record is gone."
        hint = "Nothing ran. To do its work again, start with another key."
        details = {"run_id": owner.run_id, "purged": True}
        raise RealmError(
            Diagnostic(Code.STATE_IDEMPOTENCY_KEY_USED, message, hint, details=details)
        )

    def match(self, earlier: RunState, plan: Plan, difference: str | None) -> Started | None:
        """The earlier run, or None if a new one is to take over the key. Raises RealmError."""
        owner = f"The idempotency key belongs to run '{earlier.run_id}', which is {earlier.phase}."

        def refusal(code: Code, why: str, hint: str) -> RealmError:
            details = {"run_id": earlier.run_id, "run_phase": earlier.phase}
            return RealmError(Diagnostic(code, f"{owner} {why}".strip(), hint, details=details))

        if earlier.ending and self._reruns(earlier.phase):
            return None
        hint = "Use that run, or start with another key."
        if earlier.ending and self.on_terminal_match == "reject":
            raise refusal(Code.STATE_IDEMPOTENCY_KEY_USED, "", hint)
        if not earlier.ending and self.on_live_match == "fail":
            raise refusal(Code.STATE_RUN_ALREADY_ACTIVE, "", hint)
        if difference and not self.is_delivery:
            raise refusal(Code.STATE_IDEMPOTENCY_KEY_MISMATCH, f"That run has {difference}.", hint)
        found = f"{owner} No new run was started."
        warnings = [f"{found} Nothing ran." if earlier.ending else found]
        if plan.digest != earlier.start.plan_digest:
            warnings.append(
                "The workflow differs from that of the existing run, which keeps its own."
            )
        return Started(earlier.run_id, True, earlier.start.rerun_of, tuple(warnings))

    def _reruns(self, phase: str) -> bool:
        policy, has_failed = self.on_terminal_match, phase in ("failed", "aborted", "abandoned")
        return policy == "rerun" or (policy == "rerun_if_failed" and has_failed)
