"""Shares work on many files between the machine's cores."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LEAST_FOR_A_CORE = 25


def map_on_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Only a fork starts quickly enough to pay, and only Linux makes one safely."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    if (count := min(cores, len(items) // _LEAST_FOR_A_CORE)) < 2:
        return list(map(function, items))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    first = function(items[0])  # What it loads on its first use is then loaded once.
    try:
        with ProcessPoolExecutor(count, get_context("fork"), _end_with_parent) as pool:
            return [first, *pool.map(function, items[1:], chunksize=10)]
    except (OSError, NotImplementedError):  # Some containers have no shared memory for its locks.
        return [first, *map(function, items[1:])]


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for ever, and keep stdout open."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
