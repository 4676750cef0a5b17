"""A shell that ends a program's processes once Realm lets go of it, or dies, even by SIGKILL."""

import asyncio
import os
import secrets
from collections.abc import Sequence
from typing import Self

# Only Realm holds its input. The mark finds, on Linux, what has left the process group.
# A process that has ended and was not yet reaped (state Z) is not running.
_SCRIPT = """
mark=$1 grace=$2; shift 2
read group; read tenths || { tenths=$grace; trap '"$@"' EXIT; }
marked() { grep -ls -e "$1" /proc/[0-9]*/environ | cut -d/ -f3; }
unfinished() { [ ! -d /proc/self ] || grep -qsE "[)] [^Z] [0-9]+ $group " /proc/[0-9]*/stat; }
running() { { kill -s 0 -- "-$group" && unfinished; } || [ -n "$(marked "$1")" ]; }
signal() { for id in "-$group" $(marked "$2"); do kill -s "$1" -- "$id"; done; }
while :; do
    running "$mark" || { kill -s KILL -- "-$group"; exit 0; }
    [ "${tenths:-0}" -gt 0 ] || break
    tenths=$((tenths - 1)); sleep 0.1
done
signal TERM "$mark"
for _ in 1 2 3 4 5; do sleep 0.2; [ -n "$(marked "$mark")" ] || [ ! -d /proc/self ] || break; done
signal KILL "$mark"; signal KILL "$mark"; exit 1
"""


class Watchdog:
    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        self._process, self._is_watching = process, False
        self.variables = {"REALM_PROCESS_MARK": mark}
        """The program must be given these."""

    @classmethod
    async def start(cls, path: str, grace_seconds: int = 0, afterwards: Sequence[str] = ()) -> Self:
        """Before the program, so that it is never unwatched. Raises OSError.

        `grace_seconds` is the time that the program has to end by itself if Realm dies, and
        `afterwards` is a command that is then run.
        """
        mark = secrets.token_hex(16)
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _SCRIPT, "realm-watchdog", mark, str(grace_seconds * 10)),
            *afterwards,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            env={"PATH": f"{os.defpath}:{path}"},
            start_new_session=True,
        )
        return cls(process, mark)

    def watch(self, group: int) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(b"%d\n" % group)
        self._is_watching = True

    async def end_all(self, wait_seconds: float = 0) -> bool:
        """True if any process was still running after the wait, and had to be ended."""
        assert self._process.stdin is not None
        if self._is_watching:  # The first line would be read as a process group.
            self._process.stdin.write(b"%d\n" % round(wait_seconds * 10))
        self._process.stdin.close()
        return await self._process.wait() == 1
