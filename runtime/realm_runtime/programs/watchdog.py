"""A shell that ends a program's processes once Realm lets go of it, or dies, even by SIGKILL."""

import asyncio
import os
import secrets
from contextlib import suppress
from typing import Self

# Only Realm holds its input. The mark finds, on Linux, what has left the process group.
_SCRIPT = """
read group; read _; [ "$2" = 0 ] || sleep "$2"
marked() { grep -ls -e "$1" /proc/[0-9]*/environ | cut -d/ -f3; }
signal() { for id in "-$group" $(marked "$2"); do kill -s "$1" -- "$id" && sent=1; done; }
signal TERM "$1"; [ -n "$sent" ] || exit 0
for _ in 1 2 3 4 5; do sleep 0.2; [ -n "$(marked "$1")" ] || [ ! -d /proc/self ] || break; done
signal KILL "$1"; signal KILL "$1"; exit 1
"""


class Watchdog:
    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        self._process = process
        self.variables = {"REALM_PROCESS_MARK": mark}
        """To be given to the program."""

    @classmethod
    async def start(cls, grace_seconds: int = 0) -> Self:
        """Before the program, so that it is never unwatched. Raises OSError."""
        mark = secrets.token_hex(16)
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _SCRIPT, "realm-watchdog", mark, str(grace_seconds)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"},
            start_new_session=True,
        )
        return cls(process, mark)

    def watch(self, group: int) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(b"%d\n" % group)

    async def end_all(self) -> bool:
        """True if any process was still there."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        return await self._process.wait() == 1

    async def dismiss(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        await self.end_all()
