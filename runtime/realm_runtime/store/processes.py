"""Names a process so that another on the same machine can tell for certain that it is gone."""

import os
from functools import cache
from pathlib import Path


def this_process() -> str:
    return _name_of_own(os.getpid())


def is_gone(process: str) -> bool:
    """False whenever it cannot be known: another machine or container, or no /proc."""
    machine, _, pid_and_start = process.rpartition("/")
    if not machine or machine != _machine():
        return False
    pid, _, started = pid_and_start.partition("@")
    try:
        os.kill(int(pid), 0)
        return _start_time(int(pid)) != started
    except ProcessLookupError:
        return True
    except OSError:
        return False


@cache
def _name_of_own(pid: int) -> str:
    return f"{_machine()}/{pid}@{_start_time(pid)}" if _machine() else ""


@cache
def _machine() -> str:
    """This boot and PID namespace, within which a PID and a start time name one process."""
    try:
        if Path("/proc/self").readlink().name != str(os.getpid()):
            return ""  # This /proc shows another namespace's processes.
        boot = Path("/proc/sys/kernel/random/boot_id").read_text("ascii").strip()
        return f"{boot}/{Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return ""


def _start_time(pid: int) -> str | None:
    """None for a process that has died and that its parent has not yet collected."""
    state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return None if state in b"ZX" else fields[18].decode()
