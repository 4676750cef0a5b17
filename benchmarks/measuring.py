"""What a row works with: scratch folders, and rounds in which the sides take turns."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.peers import Peers

Figures = Mapping[str, float]


@dataclass(frozen=True)
class Bench:
    peers: Peers
    scratch: Path
    rounds: int

    def folder(self) -> Path:
        """A new folder, marked as a project so that Realm reads nothing of this checkout's."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        (folder / "pyproject.toml").touch()
        return folder

    def medians(self, *sides: Callable[[], Figures]) -> list[Figures]:
        """Each side's median figures. Every other round takes the sides in reverse order."""
        samples: list[list[Figures]] = [[] for _ in sides]
        turns = list(zip(sides, samples, strict=True))
        for _ in range(self.rounds):
            for side, taken in turns:
                taken.append(side())
            turns.reverse()
        return [{key: median(one[key] for one in taken) for key in taken[0]} for taken in samples]
