"""Attends to open gates while a drive waits: reminders, and a prompt on a terminal."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Collection
from contextlib import suppress
from typing import TextIO

from realm import Realm, RealmError
from realm.cli.console.gate_questions import questions
from realm.cli.console.keyboard import typed_now
from realm.cli.console.terminal import say, tell
from realm_runtime.system.assistants import may_answer_gates
from realm_runtime.views import GateView, RunView

_LOOK_SECONDS = 0.2


class GatePrompt:
    def __init__(self, store: Realm, run_id: str, stream: TextIO) -> None:
        self._store, self._run_id, self._stream = store, run_id, stream
        self._can_ask = os.name == "posix" and sys.stdin is not None and sys.stdin.isatty()
        self._can_ask &= may_answer_gates(os.environ)
        self._asked: str | None = None
        self._reminders: Counter[str] = Counter()
        self._next_look = 0.0

    async def beside(self, drive: Awaitable[RunView]) -> RunView:
        """Await the drive, and use its event loop to read the terminal."""
        self._loop = asyncio.get_running_loop()
        return await drive

    def attend_soon(self, gates: Collection[GateView]) -> None:
        """The drive calls this from any thread, whenever it has looked at the run."""
        self._loop.call_soon_threadsafe(self._attend, gates)

    def _attend(self, gates: Collection[GateView]) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            for gate in gates:
                self._remind(gate)
        oldest = next(iter(gates)) if gates and self._can_ask and _is_in_foreground() else None
        gate_id = oldest.gate_id if oldest else None
        if gate_id == self._asked:
            return
        self._loop.remove_reader(sys.stdin)
        self._asked = gate_id
        if oldest:
            _discard_typed_ahead()
            self._ask(oldest)
            self._loop.add_reader(sys.stdin, self._read_answer, oldest)

    def _ask(self, gate: GateView) -> None:
        self._questions = questions(self._store, self._run_id, gate)
        say(next(self._questions), self._stream)

    def _read_answer(self, gate: GateView) -> None:
        if not _is_in_foreground() or (line := typed_now()) is None:
            return
        if not (typed := line.decode(errors="replace")):
            self._can_ask = False
            self._loop.remove_reader(sys.stdin)
            return
        try:
            with suppress(StopIteration):
                say(self._questions.send(typed), self._stream)
        except RealmError as error:
            tell(str(error))
            self._ask(gate)

    def _remind(self, gate: GateView) -> None:
        every, given = gate.settings.reminder_seconds, self._reminders[gate.gate_id]
        waited = time.time() - gate.opened_at / 1000
        if every and given < min(waited // every, gate.settings.reminder_max):
            self._reminders[gate.gate_id] = int(waited // every)
            tell(f"Reminder: the gate at '{gate.name}' is waiting for an answer.")


def _is_in_foreground() -> bool:
    """A background job that touches its terminal is suspended, and would miss every answer."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:  # Job control does not apply to this terminal.
        return True


def _discard_typed_ahead() -> None:
    """What was typed before the question was shown is no answer to it."""
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)
