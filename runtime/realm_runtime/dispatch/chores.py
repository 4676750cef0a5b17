"""What a listener does unasked: it starts scheduled runs, and adopts those that wait."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from realm_grammar.diagnostics import RealmError
from realm_runtime.dispatch.runner import log
from realm_runtime.dispatch.schedules import Schedule
from realm_runtime.engine import Engine, Queue
from realm_runtime.system.bugs import internal_error

_LOOK_SECONDS = 0.5


class Dispatcher(Protocol):
    queue: Queue

    def notify(self, run_id: str) -> None:
        """Of a run that is stored. It neither waits nor fails."""


class Chores:
    def __init__(
        self,
        engine: Engine,
        dispatcher: Dispatcher,
        schedules: Sequence[Schedule],
        awaiting: Sequence[str],
        is_ours: Callable[[str], bool],
    ) -> None:
        """`awaiting` has the ids of the workflows that wait for events."""
        self._outbox, self._dispatcher, self._is_ours = engine.outbox, dispatcher, is_ours
        self._schedules, self._awaiting = schedules, awaiting
        self._foreign: set[str] = set()
        self._faults: dict[int, str] = {}

    async def serve(self) -> None:
        """Work until cancelled."""
        loop = asyncio.get_running_loop()

        def notify(run_id: str) -> None:
            loop.call_soon_threadsafe(self._dispatcher.notify, run_id)

        chores = [partial(each.tick, self._dispatcher.queue, notify) for each in self._schedules]
        chores += (partial(self._adopt, workflow_id) for workflow_id in self._awaiting)
        while chores:
            await asyncio.to_thread(self._do, chores)
            await asyncio.sleep(_LOOK_SECONDS)

    def _do(self, chores: Sequence[Callable[[], None]]) -> None:
        for number, chore in enumerate(chores):
            try:
                chore()
                self._faults.pop(number, None)
            except Exception as error:
                fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
                if self._faults.get(number) != fault.code:
                    log.warning("A schedule or a waiting run is held up. %s", fault.message)
                self._faults[number] = fault.code

    def _adopt(self, workflow_id: str) -> None:
        """A run that was begun elsewhere would otherwise never meet its event or its timeout."""
        found = [each for each in self._outbox.unowned(workflow_id) if each not in self._foreign]
        if ours := list(filter(self._is_ours, found)):
            self._outbox.adopt(ours, self._dispatcher.queue)
        self._foreign.update(set(found).difference(ours))
