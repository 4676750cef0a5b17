"""What a start does when its idempotency key already belongs to a run of the workflow."""

from dataclasses import dataclass
from typing import Literal

from realm_compiler.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, why_unstorable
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


@dataclass(frozen=True, slots=True)
class Idempotency:
    key: str
    on_live_match: Literal["use_existing", "fail"] = "use_existing"
    on_terminal_match: Literal["reuse", "reject", "rerun_if_failed", "rerun"] = "reuse"

    def __post_init__(self) -> None:
        if why := why_unstorable(self.key):
            message = f"The idempotency key cannot be used: {why}."
            raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, "Use plain text."))

    def match(self, earlier: RunState, plan: Plan, params: Json) -> Started | None:
        """The earlier run, or None if a new one is to take over the key. Raises RealmError."""
        owner = f"The idempotency key belongs to run '{earlier.run_id}', which is {earlier.phase}."
        policy = self.on_terminal_match if earlier.ending else self.on_live_match
        if policy in ("fail", "reject"):
            raise RealmError(
                Diagnostic(
                    Code.STATE_IDEMPOTENCY_KEY_USED
                    if earlier.ending
                    else Code.STATE_RUN_ALREADY_ACTIVE,
                    owner,
                    "Use that run, or start with another key.",
                    details={"run_id": earlier.run_id, "run_phase": earlier.phase},
                )
            )
        if policy == "rerun" or (policy == "rerun_if_failed" and earlier.phase != "completed"):
            return None
        found = f"{owner} No new run was started."
        warnings = [f"{found} Nothing ran." if earlier.ending else found]
        if plan.digest != earlier.start.plan_digest:
            warnings.append(
                "The workflow differs from that of the existing run, which keeps its own."
            )
        if params != earlier.start.params:
            warnings.append(
                "The params differ from those of the existing run, which keeps its own."
            )
        return Started(earlier.run_id, True, earlier.start.rerun_of, tuple(warnings))
