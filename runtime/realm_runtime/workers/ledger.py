"""A drive reads and writes its run here.

The store is used from a thread if anything else on the event loop could be kept waiting. Otherwise
it is used directly, because the trip to a thread and back costs about as much as a commit.
What is asked while that thread is busy shares its next trip and its next commit (group commit).
"""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from realm_grammar.diagnostics import RealmError
from realm_runtime.codes import Is, classes_of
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


@dataclass(slots=True, eq=False)
class _Call:
    function: Callable[[Any], Any]
    is_write: bool
    done: asyncio.Future[None]
    result: Any = None
    error: BaseException | None = None

    def make(self, argument: RunState | Edit) -> None:
        try:
            self.result, self.error = self.function(argument), None
        except Exception as error:
            if isinstance(error, RealmError) and Is.RETRYABLE in classes_of(error.code):
                raise
            self.error = error


class _HalfDone(Exception):
    """A change failed after it had added events, so its write is rolled back."""


class Ledger:
    def __init__(self, engine: Engine, run_id: str, observer: Observer) -> None:
        self.engine, self.run_id = engine, run_id
        self.workers: Collection[asyncio.Task[None]] = ()
        """These tasks do the drive's work side by side."""
        self._observer = observer
        self._waiting: list[_Call] = []
        self._serving: asyncio.Task[None] | None = None

    async def read(self, look: Callable[[RunState], Result]) -> Result:
        """It sees only what has been committed."""
        result: Result = await self._ask(look, is_write=False)
        return result

    async def write(self, change: Callable[[Edit], Result]) -> Result:
        """Make all of the change or none, and tell the observer. The edit may have others' events.

        A write that has begun is always finished: a cancellation comes at the next wait.
        """
        result: Result = await self._ask(change, is_write=True)
        return result

    async def do(self, *commands: Command) -> list[Entry]:
        """Store these in one write. Raises RealmError if a claim has been lost."""
        return await self.write(lambda edit: [e for each in commands for e in edit.do(each)])

    async def _ask(self, function: Callable[[Any], Any], *, is_write: bool) -> Any:
        call = _Call(function, is_write, asyncio.get_running_loop().create_future())
        if not (self._is_serving or self._waiting) and self._is_alone():
            self._serve([call])
        else:
            self._waiting.append(call)
            self._keep_serving()
            await shielded(call.done, partial(self._withdraw, call))
        if call.error:
            raise call.error
        return call.result

    def _withdraw(self, call: _Call) -> bool:
        if has_not_begun := call in self._waiting:
            self._waiting.remove(call)
        return has_not_begun

    def _keep_serving(self, _ended: object = None) -> None:
        """A shutdown may cancel the task before it has begun, and the last writes still count."""
        if self._waiting and not self._is_serving:
            self._serving = asyncio.create_task(self._serve_waiting())
            self._serving.add_done_callback(self._keep_serving)

    @property
    def _is_serving(self) -> bool:
        return self._serving is not None and not self._serving.done()

    async def _serve_waiting(self) -> None:
        while calls := self._waiting:
            self._waiting = []
            try:
                await shielded(in_thread(partial(self._serve, calls)))
            except RuntimeError:  # The system has no thread to spare.
                self._serve(calls)
            for call in calls:
                call.done.set_result(None)

    def _serve(self, calls: Sequence[_Call]) -> None:
        """Each call gets its result or its error."""
        reads, writes = ([it for it in calls if it.is_write == kind] for kind in (False, True))
        if reads:
            self._attempt(self._read, reads)
        if writes:
            self._attempt(self._write, writes)

    def _attempt(self, make: Callable[[Sequence[_Call]], None], calls: Sequence[_Call]) -> None:
        try:
            with_retries(partial(make, calls))
        except _HalfDone as half_done:
            if others := [call for call in calls if call is not half_done.args[0]]:
                self._attempt(make, others)
        except BaseException as error:
            for call in calls:
                call.error = error

    def _read(self, calls: Sequence[_Call]) -> None:
        with self.engine.read(self.run_id) as run:
            for call in calls:
                call.make(run)

    def _write(self, calls: Sequence[_Call]) -> None:
        # The observer must see the run as this write left it, and not as a later one did.
        with self.engine.locked(self.run_id):
            with self.engine.edit(self.run_id) as edit:
                for call in calls:
                    known = len(edit.entries)
                    call.make(edit)
                    if call.error and len(edit.entries) > known:
                        raise _HalfDone(call)
            self._observer(edit.run, edit.entries)

    def _is_alone(self) -> bool:
        caller = asyncio.current_task()
        return has_loop_to_itself() and all(task is caller or task.done() for task in self.workers)
