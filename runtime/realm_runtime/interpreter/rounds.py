"""`repeat`: the join that closes each round of an unrolled group."""

from realm_grammar.conditions import compiled, holds
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.scope import condition_roots, undecidable
from realm_runtime.interpreter.state import RunState


def joined(run: RunState, name: str) -> ev.Event:
    """Once the group has converged, failed or been skipped, each later join says the same."""
    step = run.plan.steps[name]
    assert step.round is not None
    before, *members = step.depends_on
    end = run.settled[Work(before)]
    if isinstance(end.event, ev.StepSkipped):
        return ev.StepSkipped(step=name, kind=end.event.kind, reason=end.event.reason)
    if isinstance(end.event, ev.StepFailed):
        return ev.StepFailed(step=name, error=end.event.error)
    if end.output["converged"]:
        return ev.StepCompleted(step=name, output=end.output)
    if failure := next(filter(None, map(run.unrecovered_failure, members)), None):
        message = f"Step '{failure.step}' failed: {failure.error['message']}"
        return ev.StepFailed(step=name, error=failure.error | {"message": message})
    if failed := undecidable(run, Work(name), step.until):
        return failed
    data = condition_roots(run, Work(name))
    outputs = {
        member.rpartition(".")[2]: run.settled[Work(member)].output
        for member in members
        if run.status(member) == "completed"
    }
    converged = bool(step.until) and all(holds(compiled(text), data, []) for text in step.until)
    return ev.StepCompleted(
        step=name, output=outputs | {"rounds": step.round.number, "converged": converged}
    )
