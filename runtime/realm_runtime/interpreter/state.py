"""A run's state: the fold of its events. Folding one costs the same however long the run is."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

from realm_compiler.plan import Plan
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter.events import (
    Actor,
    AnswerRefused,
    ClaimReleased,
    DriveStarted,
    Entry,
    Note,
    Phase,
    Prompted,
    RunEnded,
    RunStarted,
    StepClaimed,
    StepCompleted,
    StepFailed,
    StepSkipped,
    TraceAppended,
    Work,
)

Status: TypeAlias = Literal["completed", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class Claim:
    fence: int
    actor: Actor
    since: int


@dataclass(frozen=True, slots=True)
class Settlement:
    status: Status
    output: Json = None


class RunState:
    def __init__(self, plan: Plan, first: Entry) -> None:
        assert isinstance(first.event, RunStarted)
        self.plan = plan
        self.start = first.event
        self.entries = [first]
        self.ending: RunEnded | None = None
        self.model: JsonObject | None = None
        """The model that last drove the run."""

        # Unsettled work moves from `due` to `ready` to `claims`. The dicts are ordered sets.
        self.due: dict[str, None] = {}
        """Steps whose dependencies have settled, and about which a rule must now decide."""
        self.ready: dict[Work, None] = {}
        self.claims: dict[Work, Claim] = {}
        self.settled: dict[Work, Settlement] = {}

        self.rejections: Counter[Work] = Counter()
        self.traces: dict[Work, list[JsonObject]] = {}
        self.conversations: dict[Work, list[Note]] = {}
        self._unsettled_dependencies = {step.name: len(step.depends_on) for step in plan.step_list}
        for step in plan.step_list:
            if not step.depends_on:
                self._dependencies_settled(step.name)

    @property
    def run_id(self) -> str:
        return self.start.run_id

    @property
    def last(self) -> Entry:
        return self.entries[-1]

    @property
    def phase(self) -> Phase:
        return self.ending.phase if self.ending else "running"

    def status(self, step: str) -> Status | None:
        settlement = self.settled.get(Work(step))
        return settlement.status if settlement else None

    def holds(self, work: Work, fence: int) -> bool:
        """Whether the claim with this fence still stands."""
        claim = self.claims.get(work)
        return claim is not None and claim.fence == fence

    def steps_that_are(self, status: Status) -> list[str]:
        return [str(work) for work, end in self.settled.items() if end.status == status]

    def apply(self, entry: Entry) -> None:
        self.entries.append(entry)
        match event := entry.event:
            case StepClaimed():
                del self.ready[event.work]
                self.claims[event.work] = Claim(entry.seq, event.actor, entry.at)
            case StepCompleted():
                self._settle(event.work, Settlement("completed", event.output))
            case Prompted():
                self.conversations[event.work] = [event]
            case Note():
                self.conversations[event.work].append(event)
            case ClaimReleased():
                del self.claims[event.work]
                self.ready[event.work] = None
                if event.start_over:
                    self.conversations.pop(event.work, None)
            case AnswerRefused():
                self.rejections[event.work] += 1
            case TraceAppended():
                self.traces.setdefault(event.work, []).extend(event.entries)
            case StepFailed():
                self._settle(event.work, Settlement("failed"))
            case StepSkipped():
                self._settle(event.work, Settlement("skipped"))
            case DriveStarted():
                self.model = event.model
            case RunEnded():
                self.ending = event

    def _settle(self, work: Work, settlement: Settlement) -> None:
        self.due.pop(work.step, None)
        self.ready.pop(work, None)
        self.claims.pop(work, None)
        self.conversations.pop(work, None)
        self.settled[work] = settlement
        for dependent in self.plan.dag.dependents[work.step]:
            self._unsettled_dependencies[dependent] -= 1
            if not self._unsettled_dependencies[dependent]:
                self._dependencies_settled(dependent)

    def _dependencies_settled(self, name: str) -> None:
        if all(self.status(step) == "completed" for step in self.plan.steps[name].depends_on):
            self.ready[Work(name)] = None
        else:
            self.due[name] = None
