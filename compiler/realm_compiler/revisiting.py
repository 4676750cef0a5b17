"""Which steps an edit cannot have affected, so that an editor need not check them again."""

from collections.abc import Iterable
from dataclasses import replace

from realm_compiler.declared import DeclaredStep
from realm_compiler.names import join_of, scopes_of
from realm_compiler.workflow import Workflow
from realm_grammar.diagnostics import Diagnostic

_PRIVATE = frozenset({"description", "prompt", "instructions", "display", "abort_message"})
"""Keys that no other step's checks look at."""


def revisited(workflow: Workflow, earlier: Workflow, faults: Iterable[Diagnostic]) -> Workflow:
    """The two differ only under `steps`. `faults` are what the checks found in `earlier`."""
    if earlier.order is None or _graph(workflow) != _graph(earlier):
        return workflow
    faulty, touched, reaching = {fault.step for fault in faults}, set[str](), set[str]()
    for name, step in workflow.steps.items():
        if step is not (was := earlier.steps[name]) and (keys := _changed_keys(step, was)):
            touched.add(name)
            if not keys <= _PRIVATE:
                # In a loop, a step is read by those before it too.
                reaching.add(join_of(scopes_of(name)[-1].group, 0) if step.parent else name)
    for name in earlier.order if reaching else ():
        if not reaching.isdisjoint(earlier.dag.dependencies[name]):
            reaching.add(name)
    untouched = frozenset(
        name
        for name in earlier.with_known_ancestors - touched - reaching
        if not (faulty and earlier.steps[name].shown_name in faulty)
    )
    results = {name: dict(earlier.results.get(name, ())) for name in untouched}
    return replace(workflow, untouched=untouched, results=results)


def _graph(workflow: Workflow) -> object:
    steps = [
        (step.name, step.role, step.fields.depends_on, step.used, bool(step.repeat))
        for step in workflow.steps.values()
    ]
    return steps, workflow.all_steps_known, workflow.lost_steps


def _changed_keys(step: DeclaredStep, was: DeclaredStep) -> set[str]:
    """By their `repr`, as `true` equals 1."""
    keys = step.fields.model_fields_set | was.fields.model_fields_set
    changed = {k for k in keys if repr(getattr(step.fields, k)) != repr(getattr(was.fields, k))}
    is_alike = (step.path, step.ignored, step.repeat) == (was.path, was.ignored, was.repeat)
    return changed | (step.damaged ^ was.damaged) | (set() if is_alike else {"steps"})
