"""Failures and refusals: how they pass along a plan, what they stop, and what deals with them.

Each is known by the name of the step at which it began. What reaches a step depends on its
ancestors alone, so timing changes nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from realm_compiler.program.names import Work, join_of, unnumbered
from realm_compiler.program.plan import Step
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import StepFailed
from realm_runtime.interpreter.scheduling import Status, rule_holds

if TYPE_CHECKING:
    from realm_runtime.interpreter.progress import Settlement
    from realm_runtime.interpreter.settlements import Settlements

_AFTER_FAILURE = ("one_failed", "all_failed")
_DOUBTS = (Code.CONDITION_UNDECIDABLE, Code.GATE_MESSAGE_UNRESOLVABLE)
_IN_SPITE = ("all_done", *_AFTER_FAILURE)


@dataclass(frozen=True, slots=True)
class Setbacks:
    failures: frozenset[str] = frozenset()
    refusals: frozenset[str] = frozenset()
    cleared: frozenset[str] = frozenset()
    """Dealt with on the way here. Where two paths join, that counts for both."""

    def names(self) -> frozenset[str]:
        return self.failures | self.refusals | self.cleared


NONE = Setbacks()


def reaching(run: "Settlements", name: str) -> Setbacks:
    """Give the setbacks that the step's dependencies pass on."""
    step, failures, refusals = run.plan.steps[name], set[str](), set[str]()
    given = [(end, each) for end, each in _given(run, step) if each is not NONE]
    if not given:
        return NONE
    cleared = frozenset[str]().union(*(each.cleared for _, each in given))
    for end, each in given:
        failures |= each.failures - cleared
        # Unless the step needs the one that dealt with a refusal, a path that ran still has it.
        is_join = step.trigger_rule == "all_success" or not end.has_output
        refusals |= each.refusals - cleared if is_join else each.refusals
    return Setbacks(frozenset(failures), frozenset(refusals), cleared - refusals)


def stopping_refusal(run: "Settlements", name: str) -> str | None:
    """The gate after whose answer the step must not run."""
    step, readers = run.plan.steps[name], run.plan.readers
    if not run.has_setbacks or step.trigger_rule == "all_done":
        return None
    if not (refusals := reaching(run, name).refusals):
        return None
    tested = set(readers.tested_by(name))
    if step.is_scaffolding:
        # A group opens for the sake of those of its steps that decide for themselves.
        tested |= readers.tested_within(name.rpartition(".")[0])
    return min((gate for gate in refusals if unnumbered(gate) not in tested), default=None)


def rule_allows(run: "Settlements", name: str) -> bool:
    """Whether its trigger rule holds. A step that ran in spite of a failure counts as failed."""
    step = run.plan.steps[name]
    if not run.has_setbacks:
        awaited = step.counted if step.optional else run.plan.awaited(Work(name))
        return rule_holds(step.trigger_rule, [*map(run.status, awaited)])
    failures, seen = reaching(run, name).failures, []
    if step.trigger_rule in _AFTER_FAILURE and _is_only_given_up(run, name, failures):
        return False
    for end, each in _given(run, step):
        has_failure = bool(each.failures & failures)
        if end.event.step not in step.optional:
            seen.append(_as_seen(end, has_failure and not _stands_in(run, end, step)))
        elif has_failure and step.trigger_rule not in _IN_SPITE:
            return False  # A fallback stands in for a step that was skipped, not for a failure.
    if step.trigger_rule == "none_failed":
        return not failures
    # Nobody was asked at a gate that failed, and no other step's success stands in for that.
    if step.trigger_rule == "one_success" and _nobody_was_asked(run, failures):
        return False
    return rule_holds(step.trigger_rule, seen)


def _is_only_given_up(run: "Settlements", name: str, failures: frozenset[str]) -> bool:
    """What was written for a wait's timeout must not run because another step has failed."""
    if not (run.lost_by and any(run.plan.is_ancestor(it, of=name) for it in run.given_up)):
        return False
    around = (scope.group for scope in run.plan.scopes(run.lost_by.step))
    return failures.isdisjoint((run.lost_by.step, *around))


def may_run(run: "Settlements", name: str) -> bool:
    return rule_allows(run, name) and not stopping_refusal(run, name)


def runs_in_spite_of(run: "Settlements", name: str, other: str) -> bool:
    """Whether a clean-up or an alert runs although a setback has stopped the other step."""
    end, plan = run.settled.get(Work(other)), run.plan
    if not (end and (end.setbacks.failures or end.setbacks.refusals)):
        return False
    entries = (join_of(scope.group, 0) for scope in plan.scopes(name))
    return any(plan.steps[each].trigger_rule in _IN_SPITE for each in (name, *entries))


def pass_on(run: "Settlements", end: "Settlement") -> Setbacks:
    """What the step's followers get. All that it deals with joins the run's `handled`."""
    name, step = end.event.step, run.plan.steps[end.event.step]
    if not run.has_setbacks:
        return NONE
    if end.has_output and not (end.is_refused or step.is_join or step.is_scaffolding):
        run.worked_in.update(scope.group for scope in run.plan.scopes(name))
    if step.is_join and not step.is_entry:
        found = _of_scope(run, step, end)
    elif end.event.index is not None:
        found = NONE
    else:
        found = reaching(run, name)
        found = _dealt_with(run, step, found, end) if end.has_output else found
    # A fallback on another path must not pass for a gate or a guard that the failure skipped.
    is_bypassed = end.status == "skipped" and found.failures and _is_safeguard(run, step)
    if end.status == "failed" or is_bypassed:
        return replace(found, failures=found.failures | {name})
    return replace(found, refusals=found.refusals | {name}) if end.is_refused else found


def refusals_within(run: "Settlements", work: Work) -> frozenset[str]:
    """Those that began in the scope that this join closes."""
    step = run.plan.steps[work.step]
    ends = filter(None, (run.settled.get(Work(name)) for name in run.plan.awaited(work)))
    found = frozenset[str]().union(*(end.setbacks.refusals for end in ends))
    return found - _entry_of(run, step).setbacks.refusals


def unhandled_refusal(run: "Settlements") -> str | None:
    """The first gate whose refusal nothing took notice of. It aborts the run."""
    if not run.has_setbacks:
        return None
    plan = run.plan
    given_out = plan.readers.given_out_by(plan.result)
    for work, end in run.settled.items():
        if work.element is None and plan.outermost(work.step) == work.step:
            for gate in sorted(end.setbacks.refusals - run.handled):
                if unnumbered(gate) not in given_out:
                    return gate
    return None


def _given(run: "Settlements", step: Step) -> Iterator[tuple["Settlement", Setbacks]]:
    """Each dependency's end, and what it passes on to this step."""
    for other in run.plan.awaited(Work(step.name)):
        if end := run.settled.get(Work(other)):
            opener = run.plan.steps[other]
            opens_scope = opener.is_join and opener.is_scaffolding
            yield end, _within(run, opener) if opens_scope else end.setbacks


def _within(run: "Settlements", opener: Step) -> Setbacks:
    """A group that runs in spite of a setback runs whole, and passes it on at its end."""
    entry = _entry_of(run, opener)
    rule = run.plan.steps[entry.event.step].trigger_rule
    if rule not in _IN_SPITE:
        return entry.setbacks
    return NONE if rule == "all_done" else Setbacks(refusals=entry.setbacks.refusals)


def _entry_of(run: "Settlements", join: Step) -> "Settlement":
    return run.settled[Work(join_of(join.round.group if join.round else join.name, 0))]


def _as_seen(end: "Settlement", has_failure: bool) -> Status:
    if end.has_output:
        return "failed" if has_failure else "completed"
    return end.status


def _stands_in(run: "Settlements", end: "Settlement", join: Step) -> bool:
    """Whether it ran only because steps failed that `one_success` lists as its alternatives."""
    step = run.plan.steps[end.event.step]
    opener = run.plan.steps[_entry_of(run, step).event.step] if step.is_join else step
    is_fallback = join.trigger_rule == "one_success" and opener.trigger_rule in _AFTER_FAILURE
    return is_fallback and end.setbacks.failures.issubset(join.depends_on)


def _is_safeguard(run: "Settlements", step: Step) -> bool:
    if step.is_join:
        return not step.is_scaffolding and run.plan.readers.has_gate_within(step.name)
    return step.execution == "guard" or (step.gate is not None and not step.asks_first)


def _nobody_was_asked(run: "Settlements", failures: frozenset[str]) -> bool:
    """Whether a gate has failed, or a doubt has kept one from being reached."""
    events = (end.event for name in failures if (end := run.settled.get(Work(name))))
    failed = [event for event in events if isinstance(event, StepFailed)]
    if any(run.plan.steps[each.step].gate and each.work not in run.confirmed for each in failed):
        return True
    is_doubt = any(each.error["code"] in _DOUBTS for each in failed)
    return is_doubt and any(_is_safeguard(run, run.plan.steps[name]) for name in failures)


def _dealt_with(run: "Settlements", step: Step, found: Setbacks, end: "Settlement") -> Setbacks:
    readers = run.plan.readers
    recovers = (step.recovers and not step.is_entry) or step.trigger_rule == "one_success"
    made_good = found.failures if recovers and not end.is_refused else frozenset()
    noticed = {gate for gate in found.refusals if unnumbered(gate) in readers.tested_by(step.name)}
    if not (made_good or noticed):
        return found
    run.handled.update(made_good, noticed)
    # A step that runs on any answer, such as one that logs it, decides for itself alone.
    noticed = {gate for gate in noticed if not readers.runs_on_any_answer(step.name, gate)}
    branched = {gate for gate in noticed if readers.runs_after(step.name, gate) == {True}}
    cleared = found.cleared | made_good | branched
    return Setbacks(found.failures - made_good, found.refusals - noticed, cleared)


def _has_recovered(run: "Settlements", join: Step, end: "Settlement") -> bool:
    """A group makes a failure good only if one of its own steps has completed."""
    entry = run.plan.steps[_entry_of(run, join).event.step]
    is_done = end.status == "completed" and not join.is_scaffolding
    return entry.recovers and is_done and join.name in run.worked_in


def _of_scope(run: "Settlements", join: Step, end: "Settlement") -> Setbacks:
    """A refusal leaves its group, unless it ends with its element or another round follows."""
    work, outer = end.event.work, _entry_of(run, join).setbacks
    goes_on = join.is_scaffolding and end.has_output and not end.output["converged"]
    if outer.failures and work.element is None and _has_recovered(run, join, end):
        run.handled.update(outer.failures)
        outer = Setbacks(refusals=outer.refusals, cleared=outer.cleared | outer.failures)
    if goes_on or (join.for_each and work.element is None):
        return outer
    within = refusals_within(run, work)
    if work.element is not None:
        return Setbacks(refusals=within)
    return replace(outer, refusals=outer.refusals | within) if within else outer
