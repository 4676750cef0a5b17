"""The effects that wait for a person under reuse, gathered so that a long list reads as one."""

from collections import defaultdict
from dataclasses import dataclass, replace

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState


@dataclass(frozen=True, slots=True)
class Hold:
    works: list[Work]
    why: Diagnostic
    """Its `details` have the `step` to name, and whether that `can_keep` and `is_stale`."""


def holds(run: RunState) -> list[Hold]:
    alike = defaultdict[tuple[str, str], list[Work]](list)
    for work in run.awaiting_redo():
        alike[run.plan.as_planned(work.step), run.blocked[work]["message"]].append(work)
    return [Hold(works, _why(run, works)) for works in alike.values()]


def _why(run: RunState, works: list[Work]) -> Diagnostic:
    why = Diagnostic.from_json(run.blocked[works[0]])
    others = f", with {len(works) - 1:,} more of its elements" if works[1:] else ""
    return replace(why, message=f"Step '{works[0]}' waits{others}. {why.message}")
