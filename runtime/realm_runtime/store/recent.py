"""A cache that is bounded by the size of what it holds."""

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")

_LEAST_SIZE = 16 * 1024
"""What even the smallest value counts as, for the objects around it."""


class Recent(Generic[Value]):
    """Safe among threads. The latest `at_least` values are kept whatever their size."""

    def __init__(self, most_size: int, at_least: int = 1) -> None:
        self._most_size, self._at_least = most_size, at_least
        self._kept: OrderedDict[str, tuple[Value, int]] = OrderedDict()
        self._size = 0
        self._lock = threading.RLock()

    def put(self, key: str, value: Value, size: int) -> None:
        with self._lock:
            self.pop(key)
            self._kept[key] = value, max(size, _LEAST_SIZE)
            self._size += self._kept[key][1]
            while self._size > self._most_size and len(self._kept) > self._at_least:
                self.pop(next(iter(self._kept)))

    def get(self, key: str) -> Value | None:
        with self._lock:
            if key not in self._kept:
                return None
            self._kept.move_to_end(key)
            return self._kept[key][0]

    def pop(self, key: str) -> None:
        with self._lock:
            if key in self._kept:
                self._size -= self._kept.pop(key)[1]
