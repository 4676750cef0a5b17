"""A run's state is the fold of its events. Folding one costs the same however long the run is.

This module has the fold, and schedules work as its dependencies settle. It builds on `Finalizers`,
`FanOuts`, `Settlements`, `Batches`, `Queues` and `Conversations`. Each knows only those after it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import assert_never, cast

from realm_compiler.program import actions
from realm_compiler.program.names import is_named, unnumbered
from realm_compiler.program.plan import Plan
from realm_compiler.program.settings import Gate as GateSettings
from realm_grammar.templates.rendering import Computed
from realm_grammar.values import Json, JsonObject, compact
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import setbacks
from realm_runtime.interpreter.batches import Batch
from realm_runtime.interpreter.events import Entry, Phase, Work
from realm_runtime.interpreter.finalizers import Finalizers
from realm_runtime.interpreter.progress import Claim, FanOut, Gate, Settlement
from realm_runtime.interpreter.step_counts import StepCounts


class RunState(Finalizers):
    def __init__(self, plan: Plan, first: Entry) -> None:
        assert isinstance(first.event, ev.RunStarted)
        super().__init__(plan)
        self.start = first.event
        self.entries = [first]
        self.halt: ev.StepSkipped | ev.StepFailed | ev.RunTimedOut | None = None
        """This is what ends the run early: an abort, a guard that failed, or its timeout."""
        self._begun_at = first.at
        self.revised: ev.RunRevised | None = None
        self.dismissal: ev.RunDismissed | None = None
        self.last_drive: ev.DriveStarted | None = None
        self.inherited: ev.Inherited | None = None
        self.redo: set[str] = set()
        self.keep: set[str] = set()
        self.lists: dict[str, tuple[list[Json], Computed]] = {}
        """The value of each `for_each` that is calculated, after the values that it read."""

        self.received: Counter[tuple[str, str]] = Counter()
        """This counts the events that were taken, by their name and key."""
        self.rejections: Counter[Work] = Counter()
        self.opened_at: dict[Work, int] = {}
        """The value is the time at which the work became ready."""
        self.traces: dict[Work, list[JsonObject]] = {}
        self.reported_calls: Counter[str] = Counter()
        self.cut_off: dict[Work, Claim] = {}
        """The run's end cancelled these claims."""
        self.warnings: dict[str, JsonObject] = {}
        """They are kept by their JSON text, so that each is recorded once."""
        self.pinned_settings: dict[str, str] = {}
        self.pinned_files: dict[str, dict[str, str]] = {}
        self.pinned_code: dict[str, str] = dict(self.start.origin.get("code", {}))
        self._unsettled_dependencies: dict[Work, int] = {}
        self._outdated: set[str] = set()
        """A resume kept these steps. Their followers wait until the work before them is redone."""
        self._schedule(map(Work, plan.scheduled()))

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

    @property
    def scheduled(self) -> Collection[Work]:
        """These are the steps that the run has had, with those of its groups' elements."""
        return self._unsettled_dependencies

    @property
    def deadline(self) -> int | None:
        """The run times out at this time. A resume gives it its time afresh."""
        seconds = None if self.ending else self.plan.limits.get("timeout")
        return None if seconds is None else self._begun_at + round(1000 * seconds)

    def is_late(self, at: int) -> bool:
        return bool(self.deadline and self.deadline <= at)

    @property
    def wake_at(self) -> int | None:
        """A batch may have ended in time, so only the driver that has looked times the run out."""
        times = (self.next_alarm and self.next_alarm[0], None if self.batched else self.deadline)
        return min(filter(None, times), default=None)

    @property
    def unwanted_batches(self) -> list[Batch]:
        """List those that are still to be cancelled."""
        at_work = (it for it in self.batches.values() if not (it.has_ended or it.is_cancelled))
        return [batch for batch in at_work if self.ending or not batch.untaken]

    @property
    def steps_reached(self) -> int:
        """Count the settled steps, less those that a failed or aborted run never reached."""
        was_cut_short = self.phase in ("failed", "aborted")
        return len(self.step_counts.reached if was_cut_short else self.step_counts.settled)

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
            case ev.Pinned():
                kept = {} if event.actor else self.pinned_settings
                self.pinned_settings = (event.settings or {}) | kept
                self.pinned_files = (event.files or {}) | self.pinned_files
                self.pinned_code = self.pinned_code | (event.code or {})
            case ev.CallReported():
                self.reported_calls[event.work] += 1
            case ev.DriveStarted():
                self.last_drive = event
            case ev.RunEnded():
                self._end(event)
            case ev.RunResumed():
                self._resume(event)
            case ev.RunRevised():
                self.revised = event
            case ev.RunDismissed():
                self.dismissal = event
            case ev.RunTimedOut():
                self.halt = event
            case ev.Inherited():
                self.inherited = event
                self._without_result += (ev.ToolCalled(call_id="", **each) for each in event.doubts)
            case ev.RedoDecided():
                self.redo.update(event.redo)
                self.keep.update(event.keep)
                named = (call.work for call in self.doubts(()) if is_named(call.work, event.redo))
                self._forget_doubts(set(named))
                self._wake(self.awaiting_redo())
            case ev.BatchOpened():
                self._open_batch(entry, event)
            case ev.BatchChanged():
                self._wake(self._change_batch(event))
            case ev.QueueReleased():
                self._wake(list(self.queued))
            case ev.RunStarted():
                raise ValueError("a run starts only once")
            case _:
                assert_never(event)

    def _apply_to_work(self, event: ev.Move, work: Work, entry: Entry) -> None:
        if self.fan_outs and (getattr(event, "actor", None) or isinstance(event, ev.WaitBegan)):
            for scope in self.plan.scopes(work.step):
                if scope.element is not None and scope.group in self.fan_outs:
                    self.fan_outs[scope.group].unbegun.pop(scope.element, None)
        match event:
            case ev.StepClaimed():
                self._lift(work)
                self.claims[work] = Claim(entry.seq, event.actor, entry.at)
                self.begun.add(work)
                self.begun_elements.update(self.elements_of(work) if self.fan_outs else ())
                self.first_claimed_at.setdefault(work, entry.at)
            case ev.StepCompleted():
                if work in self.awaited:
                    self.received[self.awaited[work]] += 1
                self._settle(Settlement("completed", event, self._output(event), event.defaulted))
            case ev.StepReady():
                self._lift(work)
                self._offer(work)
            case ev.KeysTaken():
                self.keys[work.step] = event.keys
                self.all_keys[unnumbered(work.step)].update(event.keys)
            case ev.StepExpanded():
                self._expand(work.step, event.indexes)
            case ev.StepBlocked():
                self._lift(work)
                self.blocked[work] = event.error
            case ev.ClaimReleased():
                claim = self.claims.pop(work)
                is_cut = event.cause in ("lapsed", "stopped") and self.plan.undo_of(work)
                if event.may_need_undo or (is_cut and self.plan.steps[work.step].writes_directly):
                    self.may_need_undo.add(work)
                if event.cause == "cancelled":
                    self.cut_off[work] = claim
                self._queue(work)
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
                self._forget_doubts([work])
                if work in self.not_undone:
                    self._owe_again(work)
            case ev.AttemptFailed():
                del self.claims[work]
                self._queue(work)
                self.may_need_undo.update([work] if event.may_need_undo else ())
                self.failed_attempts[work] += 1
                self.not_before[work] = event.retry_at
            case ev.AnswerRefused():
                self.rejections[work] += 1
            case ev.TraceAppended():
                self.traces.setdefault(work, []).extend(event.entries)
            case ev.GateOpened() | ev.StepHeld():
                self.confirmed.pop(work, None)
                self._open(Gate(event, entry.at, self.plan.steps[work.step].gate or GateSettings()))
            case ev.CallHeld():
                self.held_calls[work] = Gate(event, entry.at, GateSettings())
                self._open(self.held_calls[work])
            case ev.CallAnswered():
                self._answer(event)
                self._wake([work])
            case ev.RequestQueued():
                self._queue_request(event)
            case ev.WaitBegan():
                action = self.plan.steps[work.step].action
                seconds = action.seconds if isinstance(action, actions.Wait) else 0
                self._wait(work, None if seconds is None else entry.at + round(1000 * seconds))
                if isinstance(action, actions.WaitFor):
                    self.awaited[work] = action.event, event.key or ""
                    self.opened_at[work] = entry.at
            case ev.GateAnswered():
                self._close(self._answer(event), event)
            case ev.StepFailed():
                self.marks.add_error(event.error["message"])
                if event.error["code"] == Code.EVENT_NOT_AWAITED:
                    self.given_up.add(self.plan.as_planned(work.step))
                kind = self.plan.steps[work.step].execution
                if kind == "guard":
                    self.halt = event
                acted = event.may_have_acted or (kind == "agent" and self.effects[work] > 0)
                acted |= work in self.may_need_undo and not event.settled_by_operator
                self._settle(Settlement("failed", event, may_have_acted=acted))
            case ev.StepSkipped():
                if event.aborts:
                    self.halt = event
                elif self.halt and not self.ending and work in self.claims:
                    self.cut_off[work] = self.claims[work]
                acted = bool(self.halt) and not self.ending and not event.actor
                acted = acted and self.may_have_acted(work)
                self._settle(Settlement("skipped", event, may_have_acted=acted))
            case _:
                assert_never(event)

    def _offer(self, work: Work) -> None:
        self.opened_at[work] = self.last.at
        if claim := self.cut_off.pop(work, None):
            self.claims[work] = claim
        else:
            self._queue(work)

    def _wake(self, works: Iterable[Work]) -> None:
        for work in works:
            self._lift(work)
            self._queue(work)

    def _queue(self, work: Work) -> None:
        """A log of earlier rules may have work under way that must now be stopped."""
        if self._is_at_provider(work):  # The run was resumed.
            self._wait(work, None)
            return
        if self.has_setbacks and not (work in self.finalizers or setbacks.may_run(self, work.step)):
            self.due[work] = None
            return
        self.ready[work] = None
        around = self.elements_of(work) if self.begun_elements else []
        if not self.begun_elements.isdisjoint(around):
            self.under_way[work] = None
            # It goes before the inner elements that have not begun.
            self.under_way.move_to_end(work, last=around[-1] not in self.begun_elements)
        step = self.plan.steps[work.step]
        if step.execution == "agent" and "{" in (step.prompt or ""):
            self.unrendered[work] = None

    def _close(self, gate: Gate, answer: ev.GateAnswered) -> None:
        opened, is_refused = gate.opened, gate.settings.refuses(answer.choice)
        if isinstance(opened, ev.GateOpened):
            output = opened.output | answer.said
            self._settle(
                Settlement("completed", answer, output, opened.defaulted, is_refused=is_refused)
            )
        elif is_refused:
            self._settle(Settlement("skipped", answer, answer.said, is_refused=True))
        else:
            self.confirmed[answer.work] = gate
            self._lift(answer.work)
            self._offer(answer.work)

    def _answer(self, answer: ev.GateAnswered | ev.CallAnswered) -> Gate:
        gate = self.open_gates[answer.work]
        gate.answer, gate.answered_at = answer, self.last.at
        return gate

    def _expand(self, name: str, indexes: list[int]) -> None:
        elements = (Work(name, index) for index in indexes)
        unsettled = [work for work in elements if work not in self.settled]
        tolerated = self.plan.steps[name].tolerated_failures(len(indexes))
        self.fan_outs[name] = fan_out = FanOut(indexes, len(unsettled), tolerated)
        if unsettled:
            self._lift(Work(name))
        for work in unsettled:
            if self.plan.steps[name].is_join:
                steps = list(map(Work, self.plan.scheduled(work)))
                if self.begun.isdisjoint(steps):
                    fan_out.unbegun[cast(int, work.element)] = None
                self._schedule([*steps, work])
            elif self.plan.steps[name].asks_first or self.plan.steps[name].event:
                self.due[work] = None
            else:
                self._offer(work)

    def _settle(self, settlement: Settlement) -> None:
        work = settlement.event.work
        opened = self.open_gates[work].opened if work in self.open_gates else None
        if settlement.may_have_acted and isinstance(opened, ev.GateOpened):
            # The step was done and only its gate was cut off, so its undo has the output.
            settlement = replace(settlement, output=self.plan.undo_of(work) and opened.output)
        self._lift(work)
        if self.plan.steps[work.step].is_finalizer:
            self._forget_conversation(work)
            self._finalizer_settled(settlement)
            return
        is_made = settlement.status == "completed" and self.plan.steps[work.step].writes_directly
        if is_made or settlement.may_have_acted or self.effects[work]:
            self._note_effect(work)
        # A resume reopens skipped work unasked, so what it has done must not be forgotten.
        if not (settlement.status == "skipped" and self.effects[work]):
            self._forget_conversation(work)
        self.has_setbacks |= settlement.status == "failed" or settlement.is_refused
        self._keep(settlement)
        if self.plan.has_undos:
            self._note_undoable(self.settled[work])
        if work.element is not None:
            self._element_settled(work, settlement.status)
        if settlement.status == "failed":
            self._note_failure(work)
        if work.element is None:
            self.step_counts.add(settlement)
            self._release(work.step)
        if settlement.status == "completed" or (
            settlement.status == "failed" and self._deferred and self.is_given_up(work)
        ):
            self._note_pause(work)

    def _release(self, name: str) -> None:
        """Let the followers of a settled step know."""
        names = [name]
        while names:
            for dependent in self.plan.waiting_for(names.pop()):
                self._unsettled_dependencies[dependent] -= 1
                if self._unsettled_dependencies[dependent]:
                    continue
                if dependent.step in self._outdated and dependent.element is None:
                    self._outdated.remove(dependent.step)
                    self._keep(self.settled[dependent])
                    names.append(dependent.step)
                else:
                    self._dependencies_settled(dependent)

    def _schedule(self, works: Iterable[Work]) -> None:
        for work in works:
            awaited = self.plan.awaited(work)
            waiting = sum(not self.status(other) or other in self._outdated for other in awaited)
            self._unsettled_dependencies[work] = waiting
            if not waiting and not self.plan.steps[work.step].is_finalizer:
                self._dependencies_settled(work)

    def _dependencies_settled(self, work: Work) -> None:
        step = self.plan.steps[work.step]
        if any(work in place for place in (self.settled, self.claims, self.waits, self.ready)):
            return
        is_plain = step.execution in ("auto", "agent") and not (
            step.when
            or step.preconditions
            or step.for_each
            or isinstance(step.action, actions.Wait)
            or step.asks_first
            or self.plan.scopes(step.name)
        )
        if is_plain and setbacks.rule_allows(self, work.step):
            self._offer(work)
        else:
            self.due[work] = None

    def _end(self, ending: ev.RunEnded) -> None:
        self.ending = ending
        cut_off = (work for work in self.cut_off if self.plan.steps[work.step].writes_directly)
        for work in (*cut_off, *filter(self.may_have_acted, (*self.effects, *self.open_gates))):
            self._note_effect(work)
        self.open_gates.clear()
        self._clear_queues()
        self._owe_at_end(ending)

    def _resume(self, resumed: ev.RunResumed) -> None:
        self.ending = self.halt = self.dismissal = None
        self._begun_at = self.last.at
        reopened = set(resumed.reopened)
        self._owe_nothing(reopened)
        works = {work: end for work, end in self.settled.items() if str(work) in reopened}
        self._forget_doubts({work for work, end in works.items() if end.status == "failed"})
        for work in works:
            for facts in (self.settled, self.rejections, self.failed_attempts, self.traces):
                facts.pop(work, None)
        self.handled -= reopened
        self._outdated = {
            work.step
            for work, end in self.settled.items()
            if work.element is None and self._rests_on(end, reopened)
        }
        self.cut_off = {w: c for w, c in self.cut_off.items() if str(w) in (resumed.in_doubt or ())}
        self.first_claimed_at.clear()
        self.fan_outs.clear()
        self.step_counts = StepCounts(self.plan)
        for end in self.settled.values():
            self.step_counts.add(end)
        self._clear_queues()
        self.lost_by, self.given_up = None, set()
        for name in filter(self.unrecovered_failure, self.steps_that_are("failed")):
            self._note_failure(Work(name))
        self._schedule(map(Work, self.plan.scheduled()))


def replay(plan: Plan, entries: Sequence[Entry]) -> Iterator[tuple[RunState, Entry]]:
    """Yield each entry after the first, with the state just before it."""
    run = RunState(plan, entries[0])
    for entry in entries[1:]:
        yield run, entry
        run.apply(entry)
