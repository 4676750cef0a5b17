"""This part of a run's state knows which finalizers are owed. An undo is one of them."""

from collections import defaultdict
from typing import cast

from realm_compiler.program.names import unnumbered
from realm_compiler.program.plan import Plan
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.fan_outs import FanOuts
from realm_runtime.interpreter.progress import Settlement
from realm_runtime.interpreter.scheduling import finalizers_for

_RUN = Work("")


class Finalizers(FanOuts):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.ending: ev.RunEnded | None = None
        self.finalizers: dict[Work, None] = {}
        """These are owed, and run one at a time in this order."""
        self.causes: dict[Work, JsonObject] = {}
        """Each finalizer that was called for reads its `run.phase` and `run.error` here."""
        self.not_undone: dict[Work, None] = {}
        """Each of these undos has failed, or its step is in doubt. A person must decide."""
        self.undone: set[Work] = set()
        """The undo of each of these steps has completed."""
        self._undoable: defaultdict[Work, list[Work]] = defaultdict(list)
        """The run and each element have their settled steps that have an undo, oldest first."""
        self._holding: dict[Work, str] = {}
        """The list of a failed element is not gathered until its undos have settled."""

    @property
    def is_finished(self) -> bool:
        return bool(self.ending and not self.finalizers and not self.not_undone)

    @property
    def has_begun_to_undo(self) -> bool:
        """Say whether a completed step's effect may be gone, so that nothing can build on it."""
        return any(self.plan.steps[work.step].undoes for work in self.begun)

    @property
    def owes_undos(self) -> bool:
        return any(self.plan.steps[work.step].undoes for work in self.finalizers)

    def step_of(self, undo: Work) -> Work:
        return Work(cast(str, self.plan.steps[undo.step].undoes), undo.element)

    def _note_undoable(self, end: Settlement) -> None:
        """An element that failed or was refused is undone at once, as the run may go on."""
        work = end.event.work
        for around in (_RUN, *self.elements_of(work)) if self.plan.undo_of(work) else ():
            self._undoable[around].append(work)
        if work.element is None or not (cause := self._why_lost(end)):
            return
        for undo in self._owe_undos(work, cause):
            self._holding[undo] = work.step
            self.fan_outs[work.step].unsettled += 1
        self._offer_finalizer()

    def _why_lost(self, end: Settlement) -> JsonObject | None:
        if isinstance(end.event, ev.StepFailed):
            error = end.event.error
            return _cause("failed", error["code"], error["message"], str(end.event.work))
        for gate in sorted(end.setbacks.refusals - self.handled):
            if unnumbered(gate) not in self.plan.readers.given_out_by(
                self.plan.steps[end.event.step]
            ):
                return _cause("aborted", Code.STEP_ABORTED, f"Refused at '{gate}'.", gate)
        return None

    def _owe_undos(self, around: Work, cause: JsonObject) -> list[Work]:
        owed = []
        for work in reversed(self._undoable.get(around, ())):
            undo, end = cast(Work, self.plan.undo_of(work)), self.settled.get(work)
            if end is None or undo in self.settled or undo in self.finalizers:
                continue
            self.causes[undo] = cause
            if end.status == "completed" or (end.may_have_acted and end.output is not None):
                self.finalizers[undo] = None
                owed.append(undo)
            elif end.may_have_acted:
                self.not_undone[undo] = None
        return owed

    def _owe_at_end(self, ending: ev.RunEnded) -> None:
        self._holding.clear()
        if ending.phase == "abandoned":
            self.finalizers.clear()
            return
        failed = (self.plan.steps[name] for name in self.steps_that_are("failed"))
        named = finalizers_for(self.plan, ending.phase, any(not s.is_finalizer for s in failed))
        if named or self.plan.has_undos:
            cause = self._cause_of(ending)
            if ending.phase != "completed":
                self._owe_undos(_RUN, cause)
            for work in (Work(name) for name in named if not self.status(name)):
                self.finalizers[work], self.causes[work] = None, cause
        self._offer_finalizer()

    def _cause_of(self, ending: ev.RunEnded) -> JsonObject:
        if ending.phase == "completed":
            return {"phase": ending.phase, "error": None}
        step = ending.step or (ending.arm == "step_failure" and self.culprit()) or ""
        usual = Code.RUN_TIMEOUT if ending.arm == "timeout" else Code.VALUE_MISSING
        failure = self.unrecovered_failure(step)
        code = failure.error["code"] if failure else Code.STEP_ABORTED if step else usual
        return _cause(ending.phase, code, ending.reason, step)

    def _offer_finalizer(self) -> None:
        if (first := next(iter(self.finalizers), None)) and first not in self.claims:
            self.ready[first] = None

    def _owe_again(self, undo: Work) -> None:
        del self.not_undone[undo]
        self.settled.pop(undo, None)
        self.failed_attempts.pop(undo, None)
        self.first_claimed_at.pop(undo, None)
        self.finalizers[undo] = None
        self._offer_finalizer()

    def _finalizer_settled(self, end: Settlement) -> None:
        work, step = end.event.work, self.plan.steps[end.event.step]
        self.settled[work] = end
        self.step_counts.add(end)
        self.finalizers.pop(work, None)
        self.not_undone.pop(work, None)
        if step.undoes and end.status == "completed":
            self._forget_effect(self.step_of(work))
        elif step.undoes and end.status == "failed":
            self.not_undone[work] = None
        if name := self._holding.pop(work, None):
            self.fan_outs[name].unsettled -= 1
            if not self.fan_outs[name].unsettled:
                self.due[Work(name)] = None
        self._offer_finalizer()

    def _forget_effect(self, work: Work) -> None:
        """An element of which nothing is left may be taken by a later run."""
        self.undone.add(work)
        for element in filter(self.acted.__contains__, self.elements_of(work)):
            self.acted[element].discard(work)
            if not self.acted[element]:
                del self.acted[element]

    def _owe_nothing(self, reopened: set[str]) -> None:
        self.finalizers.clear()
        kept = (undo for undo in self.not_undone if str(self.step_of(undo)) not in reopened)
        self.not_undone = dict.fromkeys(kept)


def _cause(phase: str, code: str, message: str, step: str) -> JsonObject:
    return {"phase": phase, "error": {"code": str(code), "message": message, "step": step}}
