"""Remembers which runs a conversation is working on, in a small file of Realm's home."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

_MOST_RUNS = 100
_KEPT_SECONDS = 30 * 86_400
_HANDOVER_SECONDS = 60


class Held(TypedDict):
    step: str
    """The last reply gave this one in full."""
    progress: int
    reminders: int
    """It was sent back this often since its progress was that."""


class Conversation:
    def __init__(self, home: Path, id: str) -> None:
        self._folder = home / "conversations"
        self._file = self._folder / f"{id.encode(errors='replace')[-100:].hex()}.json"

    @property
    def has_runs(self) -> bool:
        return self._file.exists()

    @contextmanager
    def runs(self) -> Iterator[dict[str, Held]]:
        """Yield them by id, the latest last, to be changed. Hooks may run side by side."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked():
            if is_new := not self.has_runs:
                self._forget_old_ones()
            before = "{}" if is_new else self._file.read_text()
            yield (runs := json.loads(before))
            after = json.dumps(dict(list(runs.items())[-_MOST_RUNS:]))
            if not runs:
                self._file.unlink(missing_ok=True)
            elif after != before:
                (new := self._file.with_suffix(".new")).write_text(after)
                new.replace(self._file)

    def hand_over(self) -> None:
        """Clearing the context ends a conversation, and begins one with another id."""
        self._file.with_suffix(".cleared").write_bytes(self._file.read_bytes())

    def take_over(self) -> None:
        cleared = sorted(self._folder.glob("*.cleared"), key=lambda file: file.stat().st_mtime)
        if cleared and time.time() - cleared[-1].stat().st_mtime < _HANDOVER_SECONDS:
            cleared[-1].replace(self._file)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self._folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _forget_old_ones(self) -> None:
        for file in self._folder.glob("*.*"):
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                    file.unlink()
