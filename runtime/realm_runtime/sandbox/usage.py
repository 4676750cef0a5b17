"""Watches what a sandbox's processes use together, which no limit of the kernel's does for root."""

import asyncio
import os
import re
from contextlib import suppress

from realm_compiler.program.settings import Sandbox

THREADS_OF_A_PROCESS = 8
_LOOK_SECONDS = 0.05
_FIGURE = re.compile(rb"^(RssAnon|RssShmem|VmSwap|Threads):\s*(\d+)", re.MULTILINE)


async def limit_passed(proc: int, sandbox: Sandbox) -> tuple[str, str]:
    """Wait for that, and give the key and the cause. `proc` is the sandbox's own /proc."""
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        ids, most = processes_in(proc), sandbox.max_processes
        if len(ids) > most + 1:  # The first is Realm's.
            return "max_processes", f"it had more than {most} processes"
        figures = [figure for each in ids for figure in _FIGURE.findall(_status(proc, each))]
        threads = sum(int(count) for name, count in figures if name == b"Threads")
        if threads > most * THREADS_OF_A_PROCESS:
            return "max_processes", f"it had more than {most * THREADS_OF_A_PROCESS} threads"
        if sum(int(count) for _, count in figures) - threads > sandbox.memory_mb * 1024:
            return "memory_mb", f"it held more than {sandbox.memory_mb} MB of memory"


def processes_in(proc: int) -> list[str]:
    with suppress(OSError):
        return list(filter(str.isdigit, os.listdir(proc)))
    return []


def _status(proc: int, process: str) -> bytes:
    with suppress(OSError), open(os.open(f"{process}/status", os.O_RDONLY, dir_fd=proc), "rb") as f:  # noqa: PTH123
        return f.read()
    return b""
