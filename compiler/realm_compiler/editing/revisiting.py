"""Which steps an edit cannot have affected, so that an editor need not check them again."""

from collections.abc import Iterable
from dataclasses import replace

from realm_compiler.declarations.parts import CONDITION_KEYS, DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.names import join_of, scopes_of
from realm_grammar.diagnostics import Diagnostic

_PRIVATE = frozenset({"description", "prompt", "instructions", "display", "abort_message"})
"""Keys that no other step's checks look at."""


def revisited(workflow: Workflow, earlier: Workflow, faults: Iterable[Diagnostic]) -> Workflow:
    """The two differ only under `steps`. `faults` are what the checks found in `earlier`."""
    if earlier.order is None or _graph(workflow) != _graph(earlier):
        return workflow
    touched, seen, tested = set[str](), set[str](), set[str]()
    for name, step in workflow.steps.items():
        if step is not (was := earlier.steps[name]) and (keys := _changed_keys(step, was)):
            touched.add(name)
            # In a loop, a step is read by those before it too.
            first = join_of(scopes_of(name)[-1].group, 0) if step.parent else name
            if keys - _PRIVATE - _reworded_conditions(step, was):
                seen.add(first)
            elif keys - _PRIVATE:
                tested.add(first)
    touched |= _with_later(earlier, seen)
    touched |= {name for name, step in workflow.steps.items() if step.outcomes}  # It reads any.
    touched |= earlier.cache.resting_on_conditions & _with_later(earlier, tested)
    faulty = {fault.step for fault in faults}
    untouched = frozenset(
        name
        for name in earlier.with_known_ancestors - touched
        if not (faulty and earlier.steps[name].shown_name in faulty)
    )
    return replace(workflow, cache=earlier.cache.kept_for(untouched, earlier.dag))


def _with_later(workflow: Workflow, names: set[str]) -> set[str]:
    found = set(names)
    for name in (workflow.order or ()) if names else ():
        if not found.isdisjoint(workflow.dag.dependencies[name]):
            found.add(name)
    return found


def _reworded_conditions(step: DeclaredStep, was: DeclaredStep) -> set[str]:
    """Whether a step has a condition matters to all that follow, and what it says to few."""
    kept = (key for key in CONDITION_KEYS if key not in step.damaged | was.damaged)
    return {key for key in kept if getattr(step.fields, key) and getattr(was.fields, key)}


def _graph(workflow: Workflow) -> object:
    steps = [
        (
            it.name,
            it.role,
            it.fields.depends_on,
            it.optional,
            "depends_on" in it.damaged,
            it.used,
            not it.repeat,
        )
        for it in workflow.steps.values()
    ]
    return steps, workflow.all_steps_known, workflow.lost_steps


def _changed_keys(step: DeclaredStep, was: DeclaredStep) -> set[str]:
    """By their `repr`, as `true` equals 1."""
    keys = step.fields.model_fields_set | was.fields.model_fields_set
    changed = {k for k in keys if repr(getattr(step.fields, k)) != repr(getattr(was.fields, k))}
    is_alike = (step.path, step.repeat) == (was.path, was.repeat)
    return changed | (step.damaged ^ was.damaged) | (set() if is_alike else {"steps"})
