"""The effects that wait for a person under reuse, gathered so that a long list reads as one."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from realm_compiler.program.names import unnumbered
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState

_MOST_NAMED = 20


@dataclass(frozen=True, slots=True)
class Hold:
    works: list[Work]
    why: Diagnostic
    """Its `details` say whether it `can_keep`, and whether it `is_stale`."""
    names: list[str]
    """What to give to --redo or --keep, so that no work is freed that waits for another reason."""


def holds(run: RunState) -> list[Hold]:
    alike = defaultdict[tuple[str, str], list[Work]](list)
    for work in run.awaiting_redo():
        alike[run.plan.as_planned(work.step), run.blocked[work]["message"]].append(work)
    reasons = Counter(unnumbered(step) for step, _ in alike)
    found = []
    for works in alike.values():
        why = _why(run, works)
        step = why.details["step"]
        is_all = why.details["is_stale"] or (works[1:] and reasons[step] == 1)
        found.append(Hold(works, why, [step] if is_all else list(map(str, works[:_MOST_NAMED]))))
    return found


def _why(run: RunState, works: list[Work]) -> Diagnostic:
    why = Diagnostic.from_json(run.blocked[works[0]])
    others = f", with {len(works) - 1:,} more of its elements" if works[1:] else ""
    return replace(why, message=f"Step '{works[0]}' waits{others}. {why.message}")
