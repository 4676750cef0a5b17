"""The part of a run's state that folds the notes of its conversations, and counts their calls."""

from collections import Counter
from collections.abc import Collection

from realm_compiler.program.plan import Plan
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.marks import Marks
from realm_runtime.interpreter.progress import Gate

_OF_CALLS = (ev.ToolCalled, ev.ToolReturned, ev.CallWithdrawn)


class Conversations:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.marks = Marks()
        self.conversations: dict[Work, list[ev.Note]] = {}
        self.effects: Counter[Work] = Counter()
        """How many of a conversation's calls may have had an effect."""
        self.calls_made: Counter[tuple[Work, str]] = Counter()
        """They are counted by tool. Any that may have acted still count once a step starts over."""
        self.held_calls: dict[Work, Gate] = {}
        """This has the last call that was held in each conversation."""
        self._unanswered: dict[tuple[Work, str, int | None], ev.ToolCalled] = {}
        """The calls that may act and have no outcome yet."""
        self._without_result: list[ev.ToolCalled] = []
        """These calls timed out, or lost their server."""

    def doubts(self, under_way: Collection[int]) -> list[ev.ToolCalled]:
        """The calls that may or may not have acted. `under_way` are the fences of live claims."""
        lost = (call for call in self._unanswered.values() if call.fence not in under_way)
        return [*self._without_result, *lost]

    def _note(self, note: ev.Note, work: Work) -> None:
        match note:
            case ev.Prompted():
                self._forget_calls(work)
                self.conversations[work] = []
                for warning in note.warnings or ():
                    self.marks.add(warning)
            case ev.Reused():
                self._forget_conversation(work)
            case ev.ToolCalled():
                self._count(note, 1)
                if not note.harmless:
                    self._unanswered[work, note.call_id, note.fence] = note
            case ev.CallWithdrawn() | ev.ToolReturned() if called := self.call_of(note):
                acts = self._unanswered.pop((work, called.call_id, called.fence), None)
                if isinstance(note, ev.CallWithdrawn):
                    self._count(called, -1)
                elif acts and note.result is None and note.error is not None:
                    self._without_result.append(called)
        self.conversations.setdefault(work, []).append(note)

    def call_of(self, outcome: ev.ToolReturned | ev.CallWithdrawn) -> ev.ToolCalled | None:
        """The call that still waits for this outcome."""
        for note in reversed(self.conversations.get(outcome.work, ())):
            if isinstance(note, _OF_CALLS) and note.call_id == outcome.call_id:
                return note if isinstance(note, ev.ToolCalled) else None
        return None

    def _count(self, call: ev.ToolCalled, times: int) -> None:
        self.effects[call.work] += 0 if call.harmless else times
        if self.plan.steps[call.step].rule_for(call.tool):
            self.calls_made[call.work, call.tool] += 0 if call.refused else times
        gate = self.held_calls.get(call.work)
        if gate and getattr(gate.opened, "call_id", None) == call.call_id:
            gate.is_spent = times > 0

    def _forget_calls(self, work: Work) -> None:
        self.held_calls.pop(work, None)
        for note in self.conversations.get(work, ()) if self.calls_made else ():
            if isinstance(note, ev.ToolCalled) and note.harmless and not note.refused:
                self.calls_made.pop((work, note.tool), None)

    def _forget_doubts(self, works: Collection[Work]) -> None:
        """A person has asked for this work to be done again, whatever it has done."""
        self._unanswered = {key: c for key, c in self._unanswered.items() if c.work not in works}
        self._without_result = [call for call in self._without_result if call.work not in works]

    def _forget_conversation(self, work: Work) -> None:
        self._forget_calls(work)
        self.conversations.pop(work, None)
        self.effects.pop(work, None)
