"""A drive's way to its run. The store is used from a thread, so that nothing else waits for it."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from realm_runtime.engine import Engine
from realm_runtime.interpreter.commands import Command
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import Entry
from realm_runtime.interpreter.state import RunState
from realm_runtime.store.patience import patiently
from realm_runtime.system.threads import has_loop_to_itself, in_thread, seen_through

Result = TypeVar("Result")
Observer: TypeAlias = Callable[[RunState, Sequence[Entry]], None]
"""Called after each write, with the entries that it stored, and now and then with none."""

_LOCK_POLL_SECONDS = 0.002


class Ledger:
    def __init__(self, engine: Engine, run_id: str, observer: Observer) -> None:
        self.engine, self.run_id = engine, run_id
        self._observer = observer
        self._writing = asyncio.Lock()

    async def read(self, look: Callable[[RunState], Result]) -> Result:
        def once() -> Result:
            with self.engine.read(self.run_id) as run:
                return look(run)

        result: Result = await in_thread(lambda: patiently(once))
        return result

    async def write(
        self,
        change: Callable[[Edit], Result],
        then: Callable[[RunState, Result], None] | None = None,
        *,
        is_all_there_is: bool = False,
    ) -> Result:
        """A write that has begun is seen through: a cancellation comes at the next wait.

        `then` may read the run once it is stored, which spares a trip to the store's thread.
        If it is all that the drive is doing, on a loop of its own, it is made here: waking a
        thread and being woken by it take about as long as the commit.
        """

        def once() -> tuple[Edit, Result]:
            with self.engine.edit(self.run_id) as edit:
                result = change(edit)
            if then and lock.acquire(blocking=False):
                try:
                    then(edit.run, result)
                finally:
                    lock.release()
            return edit, result

        lock = self.engine.lock_of(self.run_id)
        async with self._writing:
            if is_all_there_is and has_loop_to_itself():
                outcome = patiently(once)
            else:
                outcome = await seen_through(in_thread(lambda: patiently(once)))
            while not lock.acquire(blocking=False):
                await seen_through(asyncio.create_task(asyncio.sleep(_LOCK_POLL_SECONDS)))
            try:
                self._observer(outcome[0].run, outcome[0].entries)
            finally:
                lock.release()
            return outcome[1]

    async def do(self, *commands: Command) -> list[Entry]:
        """Store these in one write. Raises RealmError if a claim has been lost."""
        return await self.write(lambda edit: [e for each in commands for e in edit.do(each)])
