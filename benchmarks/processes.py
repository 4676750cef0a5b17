"""Runs and times child processes, all in one small environment."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.checking import BenchError

ROOT = Path(__file__).resolve().parent.parent
REALM = Path(sys.executable).with_name("realm")

# Anything else stays behind: keys, proxies, tracing, a user's store, PYTHONDONTWRITEBYTECODE.
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH")
ENVIRONMENT = {name: os.environ[name] for name in _INHERITED if name in os.environ}
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int
    stdout: str
    stderr: str
    cpu_seconds: float

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


def run(
    command: Sequence[object],
    *,
    cwd: Path = ROOT,
    env: Mapping[str, str] | None = None,
    statuses: Container[int] = (0,),
) -> Finished:
    """Time a whole process, which must exit with one of `statuses`."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.perf_counter()
        child = subprocess.Popen(
            words,
            cwd=cwd,
            env={**ENVIRONMENT, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
        )
        try:
            _, raw_status, usage = os.wait4(child.pid, 0)
        except KeyboardInterrupt:
            child.kill()
            child.wait()
            raise
        seconds = time.perf_counter() - began
        child.returncode = os.waitstatus_to_exitcode(raw_status)
        out.seek(0)
        err.seek(0)
        stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
    if child.returncode not in statuses:
        raise BenchError(
            f"`{shlex.join(words):.200}` exited with {child.returncode}:\n"
            f"{stdout[-2000:]}{stderr[-2000:]}"
        )
    cpu = usage.ru_utime + usage.ru_stime
    return Finished(seconds, usage.ru_maxrss * RSS_UNIT, stdout, stderr, cpu)


def run_realm(folder: Path, *arguments: object, statuses: Container[int] = (0,)) -> Finished:
    """Time the `realm` command in a folder, with that folder's own store."""
    home = {"REALM_HOME": str(folder / "store")}
    return run([REALM, *arguments], cwd=folder, env=home, statuses=statuses)


def program(name: str, *arguments: object, python: Path | str = sys.executable) -> list[str]:
    """The command for a module of `programs`, to be run in ROOT."""
    return [str(python), "-m", f"benchmarks.programs.{name}", *map(str, arguments)]
