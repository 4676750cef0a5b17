"""Holds bodies until their turn: small ones in memory, the others in temporary files."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.requests import Request

from realm.web.guards import body_chunks, body_deadline
from realm_grammar.limits import MIB

_MOST_IN_MEMORY = 128 * 1024
_MOST_HELD = 1024 * MIB
_PAST_THE_MOST = 4
"""So many bodies may go on arriving when the spool is full, or none could finish and free it."""


class Spool:
    """A sender takes up only what it has sent, so one that is slow keeps nobody out."""

    def __init__(self, max_bytes: int, seconds: float, most_held: int = _MOST_HELD) -> None:
        self._max_bytes, self._seconds = max_bytes, seconds
        self._room = most_held
        self._passes = asyncio.Semaphore(_PAST_THE_MOST)

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[IO[bytes]]:
        """The whole body, with the file's position at its end."""
        size, has_pass = 0, False
        with SpooledTemporaryFile(_MOST_IN_MEMORY) as file:
            try:
                async with body_deadline(self._seconds) as deadline:
                    async for chunk in body_chunks(request, self._max_bytes):
                        size += len(chunk)
                        self._room -= len(chunk)
                        if self._room < 0 and size > _MOST_IN_MEMORY and not has_pass:
                            deadline.reschedule(None)  # This wait is not the sender's fault.
                            has_pass = await self._passes.acquire()
                            deadline.reschedule(asyncio.get_running_loop().time() + self._seconds)
                        file.write(chunk)
                yield file
            finally:
                self._room += size
                if has_pass:
                    self._passes.release()
