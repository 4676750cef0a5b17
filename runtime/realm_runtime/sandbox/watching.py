"""Keeps a value for each folder until the kernel tells of a change in it."""

import ctypes
import os
import struct
import time
from contextlib import suppress
from typing import Generic, TypeVar

Value = TypeVar("Value")

_ATTRIBUTES, _ENTRIES, _DELETED, _MOVED, _OVERFLOW = 0x4, 0x3C0, 0x400, 0x800, 0x4000
_ONLY_A_REAL_FOLDER, _FOLDER_LEFT = 0x3000000, 0x40000040
_EVENT = struct.Struct("iIII")
_TRUSTED_SECONDS = 10
"""The kernel tells of no mount, and of no change that another machine makes."""
_MOST_WATCHES = 50_000
"""All of a user's programs share a limit on these."""


class Watched(Generic[Value]):
    def __init__(self) -> None:
        self.unchanged: dict[str, Value] = {}
        self._libc = ctypes.CDLL(None)
        self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._folders: dict[int, str] = {}
        self._since = time.monotonic()

    def watch(self, folder: str) -> bool:
        """Call this before looking at the folder. Unless it gives True, keep nothing of it."""
        if self._events < 0 or len(self._folders) >= _MOST_WATCHES:
            return False
        wanted = _ATTRIBUTES | _ENTRIES | _DELETED | _MOVED | _ONLY_A_REAL_FOLDER
        number = self._libc.inotify_add_watch(self._events, os.fsencode(folder), wanted)
        if number >= 0:
            self.unchanged.pop(self._folders.get(number, ""), None)
            self._folders[number] = folder
        return bool(number >= 0)

    def forget(self, top: str) -> None:
        for folder in [each for each in self.unchanged if f"{each}/".startswith(f"{top}/")]:
            del self.unchanged[folder]

    def catch_up(self) -> None:
        if time.monotonic() - self._since > _TRUSTED_SECONDS:
            self.unchanged.clear()
            self._since = time.monotonic()
        with suppress(OSError):
            while events := os.read(self._events, 2**20):
                at = 0
                while at < len(events):
                    number, kind, _, size = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + size
                    folder, name = self._folders.get(number, ""), events[at - size : at]
                    self.unchanged.pop(folder, None)
                    # A folder that something holds open does not tell of its own removal.
                    self.unchanged.pop(f"{folder}/{os.fsdecode(name).rstrip(chr(0))}", None)
                    # After a move, any path below may be another folder's.
                    if kind & (_MOVED | _OVERFLOW) or kind & _FOLDER_LEFT == _FOLDER_LEFT:
                        self.unchanged.clear()
                    if kind & _DELETED:
                        self._folders.pop(number, None)
