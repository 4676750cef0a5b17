"""A server's stderr as redacted lines of bounded length."""

import asyncio
import codecs
from collections import deque
from collections.abc import Callable, Iterable

_QUIET_SECONDS = 0.1
_MAX_HELD_CHARS = 1_000_000
_OVERLAP_CHARS = 100_000
_SHOWN_CHARS = 2000
_QUOTED_LINES = 5


class StderrLog:
    """Text is redacted before it is split or cut, and waits while a secret may be half written."""

    def __init__(
        self, redact: Callable[[str], str], values: Iterable[str], on_line: Callable[[str], None]
    ) -> None:
        """`values` are those that the server may print slowly, a line at a time."""
        self._redact = redact
        self._on_line = on_line
        self._beginnings = {
            value[: end + 1]
            for value in map(str.strip, values)
            for end, character in enumerate(value)
            if character == "\n"
        }
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._in_cut_line = False
        self._timer: asyncio.TimerHandle | None = None
        self.last_lines: deque[str] = deque(maxlen=_QUOTED_LINES)

    def feed(self, data: bytes) -> None:
        self._held += self._decoder.decode(data)
        if len(self._held) > _MAX_HELD_CHARS:
            limit = len(self._held) - _OVERLAP_CHARS
            self._release(self._held.rfind("\n", 0, limit) + 1 or limit)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._release_lines)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._release(len(self._held))

    def _release_lines(self) -> None:
        end = self._held.rfind("\n") + 1
        if not self._held.endswith(tuple(self._beginnings), 0, end):
            self._release(end)

    def _release(self, end: int) -> None:
        text, rest = self._redact(self._held[:end]), self._held[end:]
        if not text or (rest and text + self._redact(rest) != self._redact(self._held)):
            return
        lines = text.removesuffix("\n").split("\n")[self._in_cut_line :]
        self._held, self._in_cut_line = rest, not text.endswith("\n")
        for line in lines:
            self._show(line.removesuffix("\r"))

    def _show(self, line: str) -> None:
        if len(line) > _SHOWN_CHARS:
            line = f"{line[:_SHOWN_CHARS]} [The line was cut.]"
        if line.strip():
            self.last_lines.append(line)
        self._on_line(line)
