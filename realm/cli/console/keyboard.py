"""Reads what a person types without ever blocking, so that a signal is always heard.

`input()` misses one that comes between its prompt and its read, until the next line is typed.
"""

import asyncio
import os
import signal
import sys

from realm.cli.console.signals import Signals
from realm.text.plain import printable

_LINE_BYTES = 4096


class Left(Exception):
    """A signal or the end of input came instead of a line."""

    def __init__(self, number: signal.Signals | None) -> None:
        self.status = 128 + number if number else 1


def ask(prompt: str) -> str:
    """One line, without its end. Raises Left."""
    signals = Signals()
    line = signals.run(_line(prompt))
    if signals.received or not line:
        raise Left(signals.received)
    return line.decode(sys.stdin.encoding, "surrogateescape").removesuffix("\n")


def typed_now() -> bytes | None:
    """Empty at the end of input. None if there is nothing, as Ctrl-C discards what was ready."""
    stdin = sys.stdin.fileno()
    was_blocking = os.get_blocking(stdin)
    os.set_blocking(stdin, False)  # Only for a moment: the shell shares this setting.
    try:
        return os.read(stdin, _LINE_BYTES)
    except BlockingIOError:
        return None
    except OSError:  # The terminal has gone.
        return b""
    finally:
        os.set_blocking(stdin, was_blocking)


async def _line(prompt: str) -> bytes:
    line, is_ready, loop = b"", asyncio.Event(), asyncio.get_running_loop()
    loop.add_reader(sys.stdin, is_ready.set)
    print(printable(prompt), end="", flush=True)
    while not line.endswith(b"\n"):
        await is_ready.wait()
        is_ready.clear()
        if (typed := typed_now()) == b"":
            break
        line += typed or b""
    return line
