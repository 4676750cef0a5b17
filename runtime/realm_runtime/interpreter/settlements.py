"""This part of a run's state knows how work has ended, and which failures still stand."""

from dataclasses import replace

from realm_compiler.program.plan import Plan
from realm_grammar.values import Json
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import setbacks
from realm_runtime.interpreter.batches import Batches
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.progress import Gate, Settlement
from realm_runtime.interpreter.scheduling import Status
from realm_runtime.interpreter.step_counts import StepCounts


class Settlements(Batches):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.settled: dict[Work, Settlement] = {}
        self.has_setbacks = False
        self.handled: set[str] = set()
        """Another step has dealt with the failure or refusal of each of these."""
        self.worked_in: set[str] = set()
        """In each of these groups, a step has completed since the first setback."""
        self.confirmed: dict[Work, Gate] = {}
        self.step_counts = StepCounts(plan)
        self.given_up: set[str] = set()
        """These steps stopped waiting for their event, as the run was lost."""
        self.lost_by: Work | None = None
        """Nothing can make this failure good. It is noted only if the plan waits for events."""

    def status(self, step: str) -> Status | None:
        settlement = self.settled.get(Work(step))
        return settlement.status if settlement else None

    def steps_that_are(self, status: Status) -> list[str]:
        """Elements are left out, and so are the joins that unrolling added."""
        return [
            work.step
            for work, end in self.settled.items()
            if end.status == status
            and work.element is None
            and not self.plan.steps[work.step].is_scaffolding
        ]

    def unrecovered_failure(self, name: str) -> ev.StepFailed | None:
        end = self.settled.get(Work(name))
        if end and isinstance(end.event, ev.StepFailed) and name not in self.handled:
            return end.event
        return None

    def is_sealed(self, work: Work) -> bool:
        """Work is sealed, so that no resume reopens it, once a scope around it has completed."""
        around = (Work(s.group, s.element) for s in self.plan.scopes(work.step) if not s.round)
        ends = (self.settled.get(each) for scope in around for each in (scope, Work(scope.step)))
        return any(end and end.status == "completed" for end in ends)

    def culprit(self) -> str | None:
        """Name the first step whose failure fails the run. A group stands for its own steps."""
        if self.lost_by and self.unrecovered_failure(
            lost := self.plan.outermost(self.lost_by.step)
        ):
            return lost
        for step in self.plan.step_list:
            counts = not step.is_finalizer and self.plan.outermost(step.name) == step.name
            if counts and self.unrecovered_failure(step.name):
                return step.name
        return None

    def _output(self, done: ev.StepCompleted) -> Json:
        """No step can put another choice in the place of a person's."""
        gate = self.confirmed.get(done.work)
        if not (gate and isinstance(gate.answer, ev.GateAnswered)):
            return done.output
        return gate.answer.said | done.output | {"choice": gate.answer.choice}

    def _keep(self, settlement: Settlement) -> None:
        found = setbacks.pass_on(self, settlement)
        is_same = found is settlement.setbacks
        self.settled[settlement.event.work] = (
            settlement if is_same else replace(settlement, setbacks=found)
        )

    def _rests_on(self, end: Settlement, reopened: set[str]) -> bool:
        """Tell whether it came after a failure that is now tried again, in a scope still open."""
        return not (reopened.isdisjoint(end.setbacks.names()) or self.is_sealed(end.event.work))
