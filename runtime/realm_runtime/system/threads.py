"""A pool of threads for project code and the store.

The standard pool waits at exit for a handler that hangs, and anyio's takes the event loop round
several times for each call, which is a large part of a step's cost.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeAlias

_Inbox: TypeAlias = "SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]]"

_MOST_IDLE = 16
_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def in_thread(function: Callable[[], Any]) -> asyncio.Future[Any]:
    """It never queues behind another call. Cancelling leaves the thread to finish alone."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="realm-call", daemon=True).start()
    future, context = asyncio.get_running_loop().create_future(), contextvars.copy_context()
    inbox.put((lambda: context.run(function), future))
    return future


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
