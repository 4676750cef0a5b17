"""How far a run has got, in the steps that its author wrote. Rounds and elements add none."""

from dataclasses import dataclass, field

from realm_compiler.program.names import unnumbered
from realm_compiler.program.plan import Plan
from realm_runtime.interpreter.events import StepSkipped
from realm_runtime.interpreter.progress import Settlement


@dataclass(slots=True)
class StepCounts:
    plan: Plan
    settled: set[str] = field(default_factory=set)
    reached: set[str] = field(default_factory=set)
    """These leave out the steps that a failure or an abort skipped."""

    def add(self, end: Settlement) -> None:
        """The steps within a `for_each` count once all of its elements have settled."""
        plan, event = self.plan, end.event
        if event.index is not None or event.step not in plan.steps:
            return
        step = plan.steps[event.step]
        if step.undoes or step.is_scaffolding:
            return
        name = unnumbered(step.name) if plan.has_groups else step.name
        within = [it for it in plan.written if it.startswith(f"{name}.")] if step.is_join else []
        self.settled.update([name, *within])
        if not isinstance(event, StepSkipped) or event.aborts or event.kind == "when_false":
            self.reached.update([name] if end.status == "failed" else [name, *within])
