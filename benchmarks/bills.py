"""The jobs whose bills are compared. Realm and its peer are given the same words."""

from typing import NamedTuple


def _prose(words: int, seed: int) -> str:
    return " ".join(f"w{(seed + 7 * n) % 997:03}" + "\n" * (n % 12 == 11) for n in range(words))


class Job(NamedTuple):
    instructions: str
    document: str
    """Each prompt begins with this."""
    items: list[str]
    calls: int = 0


def page(n: int) -> str:
    return f"page {n};".ljust(2000, "x")


def _rows(count: int, words: int) -> list[str]:
    return [f"row-{n} {_prose(words, n)}" for n in range(count)]


JOBS = {
    "rows": Job(_prose(100, 1), "", _rows(2000, 80)),
    "rubric": Job(_prose(1600, 1), "", _rows(2000, 80)),
    "document": Job(_prose(30, 1), _prose(40_000, 2) + "\n", _rows(100, 15)),
    "loop": Job(_prose(100, 1), "", _rows(1, 80), calls=40),
}
