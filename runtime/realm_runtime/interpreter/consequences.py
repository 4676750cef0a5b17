"""What follows from a state with nobody asking: skips, and the end of the run."""

from realm_runtime.interpreter.events import Event, RunEnded, StepSkipped
from realm_runtime.interpreter.state import RunState


def consequence(run: RunState) -> Event | None:
    """The next event that must happen. The caller folds it and asks again."""
    if run.ending:
        return None
    if run.due:
        return _skip(run, next(iter(run.due)))
    if not (run.ready or run.claims):
        return _ending(run)
    return None


def _skip(run: RunState, name: str) -> StepSkipped:
    cause = next(d for d in run.plan.steps[name].depends_on if run.status(d) != "completed")
    return StepSkipped(
        step=name, kind="trigger_rule_unsatisfiable", reason=f"'{cause}' {run.status(cause)}"
    )


def _ending(run: RunState) -> RunEnded:
    if failed := run.steps_that_are("failed"):
        return RunEnded(phase="failed", arm="step_failure", reason=f"Step '{failed[0]}' failed.")
    return RunEnded(phase="completed", arm="complete", reason="Workflow completed.")
