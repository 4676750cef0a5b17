"""A pool of threads for project code and the store.

The standard pool waits at exit for a handler that hangs. anyio's takes the event loop round several
times for each call, which makes a durable step about a sixth slower.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

from realm_runtime.system.stack import with_one_chunk

Result = TypeVar("Result")

_Inbox: TypeAlias = "SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]]"

_MOST_IDLE = 16
_SMALL_CHARS, _CHARS_PER_ITEM = 50_000, 50
_loading = threading.Lock()
_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_thread(function: Callable[[], Result]) -> asyncio.Future[Result]:
    """Begin the call at once. If the future is cancelled, the thread is left to finish alone."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="realm-call", daemon=True).start()
    future, context = asyncio.get_running_loop().create_future(), contextvars.copy_context()
    inbox.put((lambda: context.run(function), future))
    return future


async def loaded(load: Callable[[], Result]) -> Result:
    """Call what imports a library, one at a time, as crossing imports can see half a module."""

    def alone() -> Result:
        with _loading:
            return load()

    return await in_thread(alone)


async def shielded(future: asyncio.Future[Result], withdraw: Callable[[], bool] = bool) -> Result:
    """Wait for the result even if this task is cancelled. That then comes at the next wait.

    It comes at once if `withdraw` can still call the work off.
    """
    task, was_cancelled = asyncio.current_task(), False
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            if withdraw():
                raise
            was_cancelled = True
    if task and was_cancelled:
        task.uncancel()
        task.cancel()
    return future.result()


async def maybe_in_thread(
    work: Callable[[], Result], value: object, is_slow: bool = False
) -> Result:
    """Finish this work on a value. It gets a thread only if it could hold up the loop."""
    return await shielded(in_thread(work)) if is_slow or _is_large(value) else work()


def run_to_end(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine from plain code, even where a loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        if caller := _caller.get():
            return caller.run(coroutine)
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(run_alone, coroutine).result()
    return run_alone(coroutine)


def run_alone(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine on a new event loop that serves nothing else."""

    async def alone() -> Result:
        _own_loop.set(asyncio.get_running_loop())
        return await coroutine

    return asyncio.run(alone())


def has_loop_to_itself() -> bool:
    return _own_loop.get() is asyncio.get_running_loop()


class _Caller:
    """This runs coroutines on the loop of whoever awaits a blocking call."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._tasks: list[asyncio.Task[Any]] = []
        self._is_cancelled = False

    def run(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        async def tracked() -> Result:
            _caller.set(None)
            self._tasks.append(task := asyncio.create_task(coroutine))
            if self._is_cancelled:
                task.cancel()
            return await task

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop).result()

    def cancel(self) -> None:
        self._is_cancelled = True
        for task in self._tasks:
            task.cancel()


_own_loop: contextvars.ContextVar[object] = contextvars.ContextVar("own_loop", default=None)
_caller: contextvars.ContextVar[_Caller | None] = contextvars.ContextVar("caller", default=None)


async def off_the_loop(blocking: Callable[[], Result]) -> Result:
    """Make a blocking call in a thread. What the call gives to `run_to_end` runs on this loop.

    A cancellation cancels those coroutines, and then waits for the call to return.
    """
    token = _caller.set(caller := _Caller())
    future = in_thread(blocking)
    _caller.reset(token)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        caller.cancel()
        await asyncio.gather(future, return_exceptions=True)
        raise


def _is_large(value: object) -> bool:
    """Tell whether a value is large, without looking at more of it than a small one has."""
    room, pending = _SMALL_CHARS, [value]
    while pending and room > 0:
        item = pending.pop()
        if isinstance(item, str):
            room -= len(item)
        elif isinstance(item, dict | list | tuple):
            if (room := room - len(item) * _CHARS_PER_ITEM) > 0:
                pending += [*item, *item.values()] if isinstance(item, dict) else item
        elif names := getattr(item, "__dataclass_fields__", None):
            pending += filter(None, [getattr(item, name) for name in names])
    return room <= 0


@with_one_chunk
def _serve(inbox: _Inbox) -> None:
    while _serve_one(inbox):
        pass


def _serve_one(inbox: _Inbox) -> bool:
    function, future = inbox.get()
    settle: Callable[[Any], None]
    try:
        settle, outcome = future.set_result, function()
    except BaseException as error:
        settle, outcome = future.set_exception, error
    if stays := len(_idle) < _MOST_IDLE:
        _idle.append(inbox)
    with suppress(RuntimeError):  # The drive has ended, and its loop is closed.
        future.get_loop().call_soon_threadsafe(lambda: None if future.done() else settle(outcome))
    return stays
