"""A run's state: the fold of its events. Folding one costs the same however long the run is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never, cast

from realm_compiler.plan import Plan
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Actor, Entry, Phase, Work
from realm_runtime.interpreter.marks import Marks
from realm_runtime.interpreter.scheduling import Status, finalizers_for, rule_holds


@dataclass(frozen=True, slots=True)
class Claim:
    fence: int
    actor: Actor
    since: int


@dataclass(frozen=True, slots=True)
class Settlement:
    status: Status
    event: ev.WorkEvent
    output: Json = None
    defaulted: bool = False
    may_have_acted: bool = False
    """Of a failure: running it again could repeat an effect."""


@dataclass(frozen=True, slots=True)
class Gate:
    opened: ev.GateOpened
    opened_at: int


@dataclass(slots=True)
class FanOut:
    indexes: list[int]
    unsettled: int
    is_failing: bool = False


class RunState:
    def __init__(self, plan: Plan, first: Entry) -> None:
        assert isinstance(first.event, ev.RunStarted)
        self.plan = plan
        self.start = first.event
        self.entries = [first]
        self.halt: ev.StepSkipped | ev.StepFailed | None = None
        """What is ending the run early: an abort, or a guard that failed."""
        self.ending: ev.RunEnded | None = None
        self.last_drive: ev.DriveStarted | None = None

        # Once its dependencies settle, work is in exactly one of these. Dicts keep their order.
        self.due: dict[str, None] = {}
        """Steps about which a rule must now decide."""
        self.ready: dict[Work, None] = {}
        self.blocked: dict[Work, JsonObject] = {}
        self.claims: dict[Work, Claim] = {}
        self.open_gates: dict[str, Gate] = {}
        self.settled: dict[Work, Settlement] = {}

        self.settled_steps = 0
        self.fan_outs: dict[str, FanOut] = {}
        self.finalizers: list[str] = []
        """Those that the ending calls for and that have not settled, in their order."""
        self.gates: dict[str, Gate] = {}
        """Every gate that was opened, by its id."""
        self.rejections: Counter[Work] = Counter()
        self.failed_attempts: Counter[Work] = Counter()
        self.first_claimed_at: dict[Work, int] = {}
        self.not_before: dict[Work, int] = {}
        self.traces: dict[Work, list[JsonObject]] = {}
        self.conversations: dict[Work, list[ev.Note]] = {}
        self.effects: Counter[Work] = Counter()
        """How many of a conversation's calls may have had an effect."""
        self.begun: set[Work] = set()
        self.stops: dict[Work, ev.ClaimReleased] = {}
        """The ready work whose last driver could not do it."""
        self.cut_off: dict[Work, Claim] = {}
        """The claims that the run's end cancelled."""
        self.marks = Marks()
        self.warnings: dict[str, JsonObject] = {}
        """By their JSON text, so that each is recorded once."""
        self._unsettled_dependencies: dict[str, int] = {}
        self._schedule()

    @property
    def run_id(self) -> str:
        return self.start.run_id

    @property
    def last(self) -> Entry:
        return self.entries[-1]

    @property
    def phase(self) -> Phase:
        if self.ending:
            return self.ending.phase
        return "gate_waiting" if self.open_gates else "running"

    def status(self, step: str) -> Status | None:
        settlement = self.settled.get(Work(step))
        return settlement.status if settlement else None

    def holds(self, work: Work, fence: int) -> bool:
        """Whether the claim with this fence still stands."""
        claim = self.claims.get(work)
        return claim is not None and claim.fence == fence

    def steps_that_are(self, status: Status) -> list[str]:
        """Without elements, and without the joins that unrolling added."""
        return [
            work.step
            for work, end in self.settled.items()
            if end.status == status
            and work.element is None
            and not self.plan.steps[work.step].is_scaffolding
        ]

    def unrecovered_failure(self, name: str) -> ev.StepFailed | None:
        """A failure is made good by any step that depends directly on it and completes."""
        end = self.settled.get(Work(name))
        if not (end and isinstance(end.event, ev.StepFailed)):
            return None
        return (
            None if "completed" in map(self.status, self.plan.dag.dependents[name]) else end.event
        )

    def culprit(self) -> str | None:
        """The first step whose failure fails the run. One inside a group counts as the group's."""
        for step in self.plan.step_list:
            counts = not step.on_outcome and (not step.round or step.name == step.round.group)
            if counts and self.unrecovered_failure(step.name):
                return step.name
        return None

    def next_unstarted(self, name: str) -> Work | None:
        """An element that need no longer run, because another has failed its step."""
        waiting = self.ready if self.fan_outs[name].is_failing else ()
        return next((work for work in waiting if work.step == name), None)

    @property
    def steps_reached(self) -> int:
        """The settled steps, less those of a failed or aborted run that never had their turn."""
        if self.phase not in ("failed", "aborted"):
            return self.settled_steps
        ends = (end.event for work, end in self.settled.items() if work.element is None)
        return sum(
            not isinstance(e, ev.StepSkipped) or e.aborts or e.kind == "when_false" for e in ends
        )

    def rule_holds(self, name: str) -> bool:
        step = self.plan.steps[name]
        return rule_holds(step.trigger_rule, [self.status(other) for other in step.depends_on])

    def apply(self, entry: Entry) -> None:
        self.entries.append(entry)
        match event := cast(ev.AnyEvent, entry.event):
            case ev.Note():
                self._note(event, event.work)
            case ev.Warned():
                self.warnings[compact(event.warning)] = event.warning
                self.marks.add(event.warning)
            case ev.WorkEvent():
                self._apply_to_work(event, event.work, entry)
            case ev.DriveStarted():
                self.last_drive = event
            case ev.RunEnded():
                self._end(event)
            case ev.RunResumed():
                self._resume(event)
            case ev.RunStarted():
                raise ValueError("a run starts only once")
            case _:
                assert_never(event)

    def _note(self, note: ev.Note, work: Work) -> None:
        match note:
            case ev.Prompted():
                self.conversations[work] = []
                for warning in note.warnings or ():
                    self.marks.add(warning)
            case ev.ToolCalled(harmless=False):
                self.effects[work] += 1
            case ev.CallWithdrawn():
                called = self.conversations[work][-1]
                self.effects[work] -= isinstance(called, ev.ToolCalled) and not called.harmless
        self.conversations.setdefault(work, []).append(note)

    def _forget_conversation(self, work: Work) -> None:
        self.conversations.pop(work, None)
        self.effects.pop(work, None)

    def _apply_to_work(self, event: ev.Move, work: Work, entry: Entry) -> None:
        match event:
            case ev.StepClaimed():
                del self.ready[work]
                self.claims[work] = Claim(entry.seq, event.actor, entry.at)
                self.begun.add(work)
                self.stops.pop(work, None)
                self.not_before.pop(work, None)
                self.first_claimed_at.setdefault(work, entry.at)
            case ev.StepCompleted():
                self._settle(Settlement("completed", event, event.output, event.defaulted))
            case ev.StepReady():
                self._lift(work)
                self._offer(work)
            case ev.StepExpanded():
                self._expand(work.step, event.indexes)
            case ev.StepBlocked():
                self._lift(work)
                self.blocked[work] = event.error
            case ev.ClaimReleased():
                claim = self.claims.pop(work)
                if event.cause == "cancelled":
                    self.cut_off[work] = claim
                self.ready[work] = None
                self.first_claimed_at.pop(work, None)
                if event.error:
                    self.stops[work] = event
                if event.start_over:
                    self._forget_conversation(work)
            case ev.Interrupted():
                pass  # The claim stays, and only its lease ends.
            case ev.StartedOver():
                self.stops.pop(work, None)
                self._forget_conversation(work)
            case ev.AttemptFailed():
                del self.claims[work]
                self.ready[work] = None
                self.failed_attempts[work] += 1
                self.not_before[work] = event.retry_at
            case ev.AnswerRefused():
                self.rejections[work] += 1
            case ev.TraceAppended():
                self.traces.setdefault(work, []).extend(event.entries)
            case ev.GateOpened():
                self._lift(work)
                self.open_gates[work.step] = self.gates[event.gate_id] = Gate(event, entry.at)
            case ev.GateAnswered():
                opened = self.open_gates[work.step].opened
                answer = {"choice": event.choice} | ({"note": event.note} if event.note else {})
                self._settle(
                    Settlement("completed", event, opened.output | answer, opened.defaulted)
                )
            case ev.StepFailed():
                kind = self.plan.steps[work.step].execution
                if kind == "guard":
                    self.halt = event
                acted = event.may_have_acted or (kind == "agent" and self.effects[work] > 0)
                self._settle(Settlement("failed", event, may_have_acted=acted))
            case ev.StepSkipped():
                if event.aborts:
                    self.halt = event
                elif self.halt and not self.ending and work in self.claims:
                    self.cut_off[work] = self.claims[work]
                self._settle(Settlement("skipped", event))
            case _:
                assert_never(event)

    def _offer(self, work: Work) -> None:
        if claim := self.cut_off.pop(work, None):
            self.claims[work] = claim
        else:
            self.ready[work] = None

    def _expand(self, name: str, indexes: list[int]) -> None:
        elements = (Work(name, index) for index in indexes)
        unsettled = [work for work in elements if work not in self.settled]
        self.fan_outs[name] = FanOut(indexes, len(unsettled))
        for work in unsettled:
            self._offer(work)
        if unsettled:
            del self.due[name]

    def _element_settled(self, name: str, status: Status) -> None:
        fan_out = self.fan_outs[name]
        fan_out.unsettled -= 1
        fan_out.is_failing |= status == "failed" and self.plan.steps[name].on_item_failure == "fail"
        if not fan_out.unsettled or self.next_unstarted(name):
            self.due[name] = None

    def _lift(self, work: Work) -> None:
        """Take the work out of wherever it is waiting."""
        self.due.pop(work.step, None)
        self.open_gates.pop(work.step, None)
        for place in (self.ready, self.blocked, self.claims, self.stops, self.not_before):
            place.pop(work, None)

    def _settle(self, settlement: Settlement) -> None:
        work = settlement.event.work
        self._lift(work)
        # A resume reopens skipped work unasked, so what it has done must not be forgotten.
        if not (settlement.status == "skipped" and self.effects[work]):
            self._forget_conversation(work)
        self.settled[work] = settlement
        if work.element is not None:
            self._element_settled(work.step, settlement.status)
            return
        self.settled_steps += 1
        if work.step in self.finalizers:
            self.finalizers.remove(work.step)
            self._offer_finalizer()
        for dependent in self.plan.dag.dependents[work.step]:
            self._unsettled_dependencies[dependent] -= 1
            if not self._unsettled_dependencies[dependent]:
                self._dependencies_settled(dependent)

    def _schedule(self) -> None:
        for step in self.plan.step_list:
            waiting = sum(not self.status(other) for other in step.depends_on)
            self._unsettled_dependencies[step.name] = waiting
            if not waiting and step.execution != "finalizer":
                self._dependencies_settled(step.name)

    def _dependencies_settled(self, name: str) -> None:
        step = self.plan.steps[name]
        if Work(name) in self.settled:
            return
        is_plain = step.execution in ("auto", "agent") and not (
            step.when or step.preconditions or step.for_each or step.round
        )
        if not (is_plain and self.rule_holds(name)):
            self.due[name] = None
        else:
            self._offer(Work(name))

    def _end(self, ending: ev.RunEnded) -> None:
        self.ending = ending
        self._clear_queues()
        failed = (self.plan.steps[name] for name in self.steps_that_are("failed"))
        owed = finalizers_for(self.plan, ending.phase, any(not step.on_outcome for step in failed))
        self.finalizers = [name for name in owed if not self.status(name)]
        self._offer_finalizer()

    def _offer_finalizer(self) -> None:
        if self.finalizers and Work(self.finalizers[0]) not in self.claims:
            self.ready[Work(self.finalizers[0])] = None

    def _resume(self, resumed: ev.RunResumed) -> None:
        self.ending = self.halt = None
        self.finalizers = []
        reopened = set(resumed.reopened)
        for work in [work for work in self.settled if str(work) in reopened]:
            for facts in (self.settled, self.rejections, self.failed_attempts, self.traces):
                facts.pop(work, None)
        self.cut_off = {w: c for w, c in self.cut_off.items() if str(w) in (resumed.in_doubt or ())}
        self.first_claimed_at.clear()
        self.fan_outs.clear()
        self.settled_steps = sum(work.element is None for work in self.settled)
        self._clear_queues()
        self._schedule()

    def _clear_queues(self) -> None:
        for queue in (self.due, self.ready, self.blocked, self.stops):
            queue.clear()


def replay(plan: Plan, entries: Sequence[Entry]) -> Iterator[tuple[RunState, Entry]]:
    """Each entry after the first, with the state just before it."""
    run = RunState(plan, entries[0])
    for entry in entries[1:]:
        yield run, entry
        run.apply(entry)
