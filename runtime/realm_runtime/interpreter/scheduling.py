"""Which steps may run after their dependencies, and which finalizers after an ending."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias

from realm_compiler.program.plan import Plan
from realm_grammar.vocabulary import TriggerRule
from realm_runtime.interpreter.events import FinalPhase

Status: TypeAlias = Literal["completed", "failed", "skipped"]

# How many of the dependencies must have ended in one of these ways. All have settled by then.
_RULES: dict[TriggerRule, tuple[Callable[[Iterable[bool]], bool], tuple[Status, ...]]] = {
    "all_success": (all, ("completed",)),
    "all_failed": (all, ("failed",)),
    "all_done": (all, ("completed", "failed", "skipped")),
    "none_failed": (all, ("completed", "skipped")),
    "one_failed": (any, ("failed",)),
    "one_success": (any, ("completed",)),
}
_OUTCOMES = {"completed": "complete", "failed": "fail", "aborted": "abort"}


def rule_holds(rule: TriggerRule, dependencies: Sequence[Status | None]) -> bool:
    how_many, wanted = _RULES[rule]
    return not dependencies or how_many(status in wanted for status in dependencies)


def finalizers_for(plan: Plan, phase: FinalPhase, has_failed_steps: bool) -> list[str]:
    """Those that name the outcome come before those that run always."""
    if phase not in _OUTCOMES:
        return []
    outcomes = {_OUTCOMES[phase]}
    if phase == "completed" and has_failed_steps:
        outcomes.add("completed_with_failed_steps")
    named = [step.name for step in plan.step_list if outcomes.intersection(step.on_outcome)]
    always = [step.name for step in plan.step_list if "always" in step.on_outcome]
    return list(dict.fromkeys(named + always))
