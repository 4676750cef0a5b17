"""This part of a run's state counts the elements of each `for_each` as they settle."""

from collections import defaultdict
from itertools import chain
from typing import cast

from realm_compiler.program.plan import Plan
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.progress import FanOut
from realm_runtime.interpreter.scheduling import Status
from realm_runtime.interpreter.settlements import Settlements


class FanOuts(Settlements):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.fan_outs: dict[str, FanOut] = {}
        self.keys: dict[str, dict[str, int]] = {}
        """For each step with `once_by`: the keys that it took, each with its element's index."""
        self.all_keys: defaultdict[str, set[str]] = defaultdict(set)
        """Those of all of a step's rounds and elements, by its name without numbers."""
        self.acted: dict[Work, set[Work]] = {}
        """Once there are keys, this has the work of each element that may have made an effect."""
        self.begun_elements: set[Work] = set()
        self._with_effects: set[Work] = set()
        self._deferred: dict[Work, set[Work]] = {}
        """This work of each element has waited for a batch."""

    def elements_of(self, work: Work) -> list[Work]:
        """List the elements that the work is within, outermost first, and itself if it is one."""
        around = (
            *(Work(scope.group, scope.element) for scope in reversed(self.plan.scopes(work.step))),
            work,
        )
        return [each for each in around if each.element is not None]

    def is_given_up(self, work: Work) -> bool:
        """Say whether another element has failed a step of which this one has done nothing yet.

        A batch begins all elements at once, so having begun is no reason to go on.
        """
        around = (it for it in self.elements_of(work) if it not in self._with_effects)
        return not self.effects[work] and any(self.fan_outs[it.step].tolerated < 0 for it in around)

    def is_held_back(self, work: Work) -> bool:
        """Say whether its element is given up, and only has results of a batch left to take."""
        if not (self.batched and self.is_given_up(work)):
            return False
        return any(map(self._has_result_to_take, self.elements_of(work)))

    def _has_result_to_take(self, element: Work) -> bool:
        asked = self._deferred.get(element, ())
        return any(it in self.batched and it not in self.settled for it in asked)

    def _queue_request(self, queued: ev.RequestQueued) -> None:
        super()._queue_request(queued)
        if self.effects[queued.work]:
            self._note_effect(queued.work)
        for element in self.elements_of(queued.work):
            self._deferred.setdefault(element, set()).add(queued.work)
        self._note_pause(queued.work)

    def _open_batch(self, entry: ev.Entry, opened: ev.BatchOpened) -> None:
        super()._open_batch(entry, opened)
        for element in chain(*map(self.elements_of, self.batches[entry.seq].places)):
            self.fan_outs[element.step].unbegun.pop(cast(int, element.element), None)

    def _note_pause(self, work: Work) -> None:
        """An element that has only asked models, and awaits no reply, counts as not begun."""
        for element in self.elements_of(work) if self._deferred else ():
            asked = self._deferred.get(element)
            if not asked or element in self._with_effects or element.step not in self.fan_outs:
                continue
            is_busy = self._has_result_to_take(element) or any(
                element in self.elements_of(it) for it in chain(self.claims, self.open_gates)
            )
            if is_busy or element in self.settled or (element == work and work not in self.queued):
                continue
            fan_out = self.fan_outs[element.step]
            if element != work:
                fan_out.unbegun[cast(int, element.element)] = None
            if fan_out.tolerated < 0:
                self.due[Work(element.step)] = None

    def _note_effect(self, work: Work) -> None:
        self._with_effects.update(self.elements_of(work))
        if self.keys and not self.plan.steps[work.step].idempotent:
            for element in self.elements_of(work):
                self.acted.setdefault(element, set()).add(work)

    def _note_failure(self, work: Work) -> None:
        if self.lost_by or not self.plan.awaited_events or self.plan.may_recover(work.step):
            return
        lists = (self.fan_outs.get(each.step) for each in self.elements_of(work))
        if all(each and each.tolerated < 0 for each in lists):
            self.lost_by = work

    def next_unstarted(self, name: str) -> Work | None:
        """Find an element that need no longer run, because another has failed its step."""
        if (fan_out := self.fan_outs[name]).tolerated >= 0:
            return None
        unbegun = (Work(name, index) for index in fan_out.unbegun)
        held = (w for w, gate in self.open_gates.items() if isinstance(gate.opened, ev.StepHeld))
        due = (work for work in self.due if work.element is not None)
        unpaid = (work for work in self.ready if work not in self.batched)
        waiting = chain(
            (work for work in self.queued if not self.effects[work]),
            unpaid,
            held,
            self.awaited,
            due,
        )
        return next(chain(unbegun, (work for work in waiting if work.step == name)), None)

    def _element_settled(self, work: Work, status: Status) -> None:
        name, fan_out = work.step, self.fan_outs[work.step]
        if work.element in fan_out.unbegun:
            del fan_out.unbegun[work.element]
            self._drop(work)
        fan_out.unsettled -= 1
        fan_out.tolerated -= status == "failed"
        if not fan_out.unsettled or self.next_unstarted(name):
            self.due[Work(name)] = None

    def _drop(self, element: Work) -> None:
        """Forget what an element was about to do."""
        self._lift(element)
        if self.plan.steps[element.step].is_join:
            for name in self.plan.scheduled(element):
                self._lift(Work(name))
                for index in self.fan_outs.pop(name, FanOut([], 0, 0)).indexes:
                    self._drop(Work(name, index))
