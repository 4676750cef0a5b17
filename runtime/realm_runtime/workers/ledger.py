"""A drive reads and writes its run here.

The store is used from a thread if anything else on the event loop could be kept waiting. Otherwise
it is used directly, because the trip to a thread and back costs about as much as a commit.
"""

import asyncio
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeAlias, TypeVar

from realm_runtime.engine import Engine
from realm_runtime.interpreter.commands import Command
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import Entry
from realm_runtime.interpreter.state import RunState
from realm_runtime.store.retry import with_retries
from realm_runtime.system.threads import has_loop_to_itself, in_thread, shielded

Result = TypeVar("Result")
Observer: TypeAlias = Callable[[RunState, Sequence[Entry]], None]
"""It is called after each write with the entries that were stored, which may be none.

The calls of a drive come one at a time, under the run's lock, and from any thread.
"""


class Ledger:
    def __init__(self, engine: Engine, run_id: str, observer: Observer) -> None:
        self.engine, self.run_id = engine, run_id
        self.workers: Collection[asyncio.Task[None]] = ()
        """These tasks do the drive's work side by side."""
        self._observer = observer
        self._in_order = asyncio.Lock()
        """Reads and writes are made in the order in which they were asked for."""

    async def read(self, look: Callable[[RunState], Result]) -> Result:
        def once() -> Result:
            with self.engine.read(self.run_id) as run:
                return look(run)

        async with self._in_order:
            return (
                with_retries(once)
                if self._is_alone()
                else await in_thread(lambda: with_retries(once))
            )

    async def write(self, change: Callable[[Edit], Result]) -> Result:
        """Make the change in one write, and tell the observer.

        A write that has begun is always finished: a cancellation comes at the next wait.
        """

        def once() -> Result:
            # The observer must see the run as this write left it, and not as a later one did.
            with self.engine.locked(self.run_id):
                with self.engine.edit(self.run_id) as edit:
                    result = change(edit)
                self._observer(edit.run, edit.entries)
            return result

        observed = partial(with_retries, once)
        async with self._in_order:
            return observed() if self._is_alone() else await shielded(in_thread(observed))

    async def do(self, *commands: Command) -> list[Entry]:
        """Store these in one write. Raises RealmError if a claim has been lost."""
        return await self.write(lambda edit: [e for each in commands for e in edit.do(each)])

    def _is_alone(self) -> bool:
        caller = asyncio.current_task()
        return has_loop_to_itself() and all(task is caller or task.done() for task in self.workers)
