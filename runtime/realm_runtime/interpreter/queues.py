"""This part of a run's state knows where each piece of unsettled work is.

Once its dependencies settle, work is in exactly one of `due`, `ready`, `blocked`, `claims` and
`waits`, until it settles itself. Each of those keeps its order.
"""

import heapq
from collections import Counter, OrderedDict
from collections.abc import Iterator

from realm_compiler.program.plan import Plan
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.conversations import Conversations
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.progress import Claim, Gate


class Queues(Conversations):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.due: dict[Work, None] = {}
        """A rule must now decide about this work."""
        self.ready: dict[Work, None] = {}
        self.under_way: OrderedDict[Work, None] = OrderedDict()
        """This part of the ready work is in elements that have begun, so it goes first."""
        self.blocked: dict[Work, JsonObject] = {}
        self.claims: dict[Work, Claim] = {}
        self.waits: dict[Work, int | None] = {}
        """These are at a gate or a timer. The value is when that ends by itself, if it does."""
        self.open_gates: dict[Work, Gate] = {}
        """A person can end these waits."""
        self.awaited: dict[Work, tuple[str, str]] = {}
        """An event ends each of these waits. The value is its name and its key."""
        self.gates: dict[str, Gate] = {}
        """Every gate that was ever opened is here, under its id."""
        self.unrendered: OrderedDict[Work, None] = OrderedDict()
        """This process has not yet looked for gaps in the prompts of this ready agent work."""
        self.begun: set[Work] = set()
        self.first_claimed_at: dict[Work, int] = {}
        self.failed_attempts: Counter[Work] = Counter()
        self.may_need_undo: set[Work] = set()
        """An earlier try of each may have acted, whatever becomes of the later ones."""
        self.not_before: dict[Work, int] = {}
        self.stops: dict[Work, ev.ClaimReleased] = {}
        """This work is ready, but its last driver could not do it."""
        self._alarms: list[tuple[int, Work]] = []

    @property
    def next_alarm(self) -> tuple[int, Work] | None:
        """Give the time at which the run must next be woken, and the step whose wait then ends."""
        return self._alarms[0] if self._alarms else None

    def in_turn(self) -> Iterator[Work]:
        """Yield the ready work in the order in which it is to be taken."""
        yield from self.under_way
        yield from (work for work in self.ready if work not in self.under_way)

    def holds(self, work: Work, fence: int) -> bool:
        """Tell whether the claim with this fence still stands."""
        claim = self.claims.get(work)
        return claim is not None and claim.fence == fence

    def may_have_acted(self, work: Work) -> bool:
        """Tell whether work that has not settled may have had an effect."""
        step, gate = self.plan.steps[work.step], self.open_gates.get(work)
        is_begun = work in self.claims or (gate and isinstance(gate.opened, ev.GateOpened))
        has_tried = self.effects[work] or work in self.may_need_undo
        return bool(has_tried or (is_begun and step.writes_directly))

    def awaiting_redo(self) -> list[Work]:
        return [work for work, why in self.blocked.items() if why["code"] == Code.REDO_NEEDED]

    def dead_ends(self) -> list[Work]:
        """List the blocked work that no word of a person frees."""
        return [work for work, why in self.blocked.items() if why["code"] != Code.REDO_NEEDED]

    def _open(self, gate: Gate) -> None:
        work = gate.opened.work
        self._wait(work, gate.expires_at if gate.settings.on_expiry else None)
        self.open_gates[work] = self.gates[gate.opened.gate_id] = gate

    def _wait(self, work: Work, until: int | None) -> None:
        self._lift(work)
        self.waits[work] = until
        if until is not None:
            heapq.heappush(self._alarms, (until, work))

    def _lift(self, work: Work) -> None:
        """Take the work out of wherever it is waiting."""
        self.due.pop(Work(work.step), None)
        for place in (self.due, self.ready, self.blocked, self.claims, self.stops, self.not_before):
            place.pop(work, None)
        self.unrendered.pop(work, None)
        self.under_way.pop(work, None)
        if work in self.waits:
            del self.waits[work]
            self.open_gates.pop(work, None)
            self.awaited.pop(work, None)
            while self._alarms and self.waits.get(self._alarms[0][1]) != self._alarms[0][0]:
                heapq.heappop(self._alarms)

    def _clear_queues(self) -> None:
        for queue in (self.due, self.ready, self.blocked, self.stops, self.waits, self._alarms):
            queue.clear()
        self.awaited.clear()
        self.unrendered.clear()
        self.under_way.clear()
