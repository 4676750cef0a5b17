"""The whole jobs whose processor time is compared. Each side is given the same words and tool."""

from pathlib import Path
from typing import NamedTuple

MODEL = "claude-sonnet-5-5"
AT_ONCE = 16
SERVER = Path(__file__).parents[1] / "tests/support/library_server.py"
"""It needs only the standard library, so its own time hides little of its client's."""


class Job(NamedTuple):
    elements: int
    calls: int = 0

    @property
    def words(self) -> list[str]:
        return [f"word-{n}" for n in range(self.elements)]


JOBS = {"step": Job(1), "calls": Job(1, calls=40), "elements": Job(2000)}
PROMPT = "Say {} and stop."
