"""A record that began under earlier rules may have events that today's rules cannot judge.

There is one interpreter, so such an event is taken as a fact if its turn had come and a rule that
has changed bears on it. Everything else in the record is judged as in any other.
"""

import math
import re

from realm_compiler.program.actions import Guard, Join
from realm_compiler.program.plan import Step
from realm_compiler.program.sources import lists_results
from realm_grammar.conditions import compiled
from realm_grammar.expressions import MISSING, lookup, paths_in
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.consequences import (
    CANCELLED,
    GATE_CANCELLED,
    consequence,
    decision_on,
)
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.loops import gathered
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.setbacks import may_run, reaching
from realm_runtime.interpreter.state import RunState
from realm_runtime.verify import history

_TEST_IN_TEMPLATE = re.compile(r"\{[{%][^}]*(\b(if|not|and|or|in|is)\b|[<>=|])|\{#")
_DECISIONS = (ev.StepReady, ev.StepExpanded, ev.StepBlocked, ev.WaitBegan, ev.StepFailed)


def is_earlier(run: RunState) -> bool:
    """A record that merely says so is not believed if its plan has a key that came later."""
    is_older = run.start.semantics_version < ev.SEMANTICS_VERSION
    return is_older and not run.plan.limits and not any(map(_has_later_key, run.plan.step_list))


def _has_later_key(step: Step) -> bool:
    gate = step.gate
    is_later_gate = gate and (gate.before or gate.after or gate.refusals is not None)
    return bool(is_later_gate or step.recovers or step.max_failures is not None)


def had_other_schemas(start: ev.RunStarted) -> bool:
    return start.semantics_version == 1


def is_excused(run: RunState, entry: ev.Entry) -> bool:
    """Say whether an entry that today's rules refuse is excused. Its work may be made ready."""
    event = entry.event
    if history.why_malformed(run, entry):
        return False
    today = consequence(run, entry.at)
    if isinstance(today, ev.StepFailed) and today.error["code"] == Code.FOR_EACH_TOO_LARGE:
        return history.is_same(event, gathered(run, today.step, math.inf))  # It had no limit.
    if not is_earlier(run):
        return False
    if isinstance(event, ev.RunResumed):
        undone = {str(work) for work, end in run.settled.items() if not end.has_output}
        can_resume = run.phase in ("failed", "abandoned") and undone.issuperset(event.reopened)
        return can_resume and run.has_setbacks
    if isinstance(event, ev.RunEnded) and not event.actor:
        is_over = not (run.ending or run.due or run.ready or run.claims or run.waits or run.blocked)
        return is_over and _may_have_ended(run, event)
    if isinstance(event, ev.WorkEvent) and _is_decision(run, event):
        return _had_its_turn(run, event.work) and _may_differ(run, event, entry.at)
    if run.halt and not run.ending:
        return False
    if not all(run.has_setbacks and not may_run(run, work.step) for work in run.due):
        return False
    if isinstance(event, ev.WorkEvent) and _was_let_through(run, event.work):
        run.due.pop(event.work, None)
        run.ready[event.work] = None
    why = history.why_not_allowed(run, entry)
    return why is None or (
        isinstance(event, ev.Produced | ev.StepFailed) and _was_fit(run, event, why)
    )


def _was_fit(run: RunState, event: ev.WorkEvent, why: str) -> bool:
    """Say whether a value that is refused for this reason may have passed then."""
    step = run.plan.steps[event.step]
    if why in (history.UNFIT_INPUT, history.UNFIT_OUTPUT):
        return had_other_schemas(run.start)
    if why in (history.OTHER_OUTPUT, history.OTHER_MESSAGE):
        return bool(_TEST_IN_TEMPLATE.search(compact(step.to_json())))
    return why == history.HAS_GAP


def _may_have_ended(run: RunState, ending: ev.RunEnded) -> bool:
    """A failure was made good by any direct follower that completed, and a refusal by itself."""
    plan = run.plan
    failed = (name for name in run.steps_that_are("failed") if plan.outermost(name) == name)
    followers = (
        [run.status(work.step) for work in plan.waiting_for(name)]
        for name in failed
        if not plan.steps[name].on_outcome
    )
    if all("completed" in statuses for statuses in followers) and ending.phase == "completed":
        return run.has_setbacks or plan.outputs is not None
    return ending.phase == "failed" and run.has_setbacks


def _is_decision(run: RunState, event: ev.WorkEvent) -> bool:
    """Say whether a rule made it, with nobody asking."""
    if isinstance(event, ev.StepSkipped):
        is_cancelled = event.kind in (CANCELLED, GATE_CANCELLED)
        return bool(run.halt) if is_cancelled else not (event.actor or event.kind == "gate_expired")
    if isinstance(event, ev.StepCompleted):
        step = run.plan.steps[event.step]
        return isinstance(step.action, Join | Guard) or bool(step.for_each and event.index is None)
    return isinstance(event, _DECISIONS) and not (event.fence or getattr(event, "actor", None))


def _had_its_turn(run: RunState, work: Work) -> bool:
    is_open = not (run.ending or work in run.settled)
    return is_open and all(map(run.status, run.plan.awaited(work)))


def _was_let_through(run: RunState, work: Work) -> bool:
    """Say whether only a refusal or a failure further up holds it back."""
    step = run.plan.steps[work.step]
    is_under_way = work in run.claims or work in run.waits or work in run.blocked
    is_work = step.execution in ("auto", "agent") and not is_under_way
    return is_work and run.has_setbacks and _had_its_turn(run, work)


def _may_differ(run: RunState, event: ev.WorkEvent, at: int) -> bool:
    work, step = event.work, run.plan.steps[event.step]
    if run.halt:
        return run.has_setbacks or run.may_have_acted(work)
    today = decision_on(run, work, at)
    if history.is_same(event, today):  # Only the order differs.
        return run.has_setbacks
    if isinstance(today, ev.StepFailed) or reaching(run, step.name).names() or step.where:
        return True
    if isinstance(event, ev.StepExpanded):
        return run.has_setbacks and lists_results(run.plan, step)
    if step.for_each and work.step in run.fan_outs:
        return run.has_setbacks or run.plan.readers.has_gate_within(step.name)
    if step.is_join and history.is_same(event, today, but="output"):
        return step.outputs is not None or bool(step.until)
    if step.is_join and isinstance(event, ev.StepFailed):
        return run.has_setbacks
    texts = (*step.when, *step.preconditions, *step.abort_unless, *step.until)
    data = Visible(run, work)
    values = (lookup(data, path.segments) for text in texts for path in paths_in(compiled(text)))
    return any(it is MISSING or it in (None, [], {}) or run.marks.found_in(it) for it in values)
