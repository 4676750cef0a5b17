"""The names of work, such as `review[3]` and `polish.2.write`: their one parser and printer.

An assistant may call a step anything, so any text parses, and prints as it was.
"""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import product
from typing import NamedTuple

_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")
_ELEMENT = re.compile(rf"(.+)\[({_NUMBER.pattern})\]")
_INDEX = re.compile(rf"\[(?:{_NUMBER.pattern})\](?=\.)")

WITH = "$with"
"""The first step of a used workflow. Its output is that workflow's params."""
LET = "$let_"
"""Each name of a group's `let` is worked out by a step, which is called this and then the name."""
UNDO = ":undo"
"""A step's `undo` is a finalizer beside it, which has the step's name and then this."""


class Level(NamedTuple):
    """A group or a step, and which of its rounds or elements is meant."""

    name: str
    round: int | None = None
    element: int | None = None

    def __str__(self) -> str:
        name = self.name if self.element is None else f"{self.name}[{self.element}]"
        return name if self.round is None else f"{name}.{self.round}"


@lru_cache(4096)
def parse(text: str) -> tuple[Level, ...]:
    """The outermost level comes first."""
    levels: list[Level] = []
    for piece in text.split("."):
        if levels and levels[-1] == Level(levels[-1].name) and _NUMBER.fullmatch(piece):
            levels[-1] = Level(levels[-1].name, round=int(piece))
        elif found := _ELEMENT.fullmatch(piece):
            levels.append(Level(found[1], element=int(found[2])))
        else:
            levels.append(Level(piece))
    return tuple(levels)


def printed(*levels: Level) -> str:
    return ".".join(map(str, levels))


class Work(NamedTuple):
    """A step, or one element of a step that runs once for each item of a list."""

    step: str
    element: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Work":
        *groups, last = parse(text)
        return cls(printed(*groups, last._replace(element=None)), last.element)

    def __str__(self) -> str:
        return str(Level(self.step, element=self.element))


class Scope(NamedTuple):
    """One round of a group, one of its elements, or the only pass of a group that has neither."""

    group: str
    round: int | None = None
    element: int | None = None

    def __str__(self) -> str:
        return str(Level(*self))

    def member(self, step: str) -> str:
        return f"{self}.{step}"


@lru_cache(4096)
def scopes_of(name: str) -> tuple[Scope, ...]:
    """Innermost first: `a.2.b[3].c` is in element 3 of `a.2.b`, and in round 2 of `a`."""
    levels = parse(name)[:-1]
    return tuple(
        Scope(printed(*levels[:depth], Level(level.name)), level.round, level.element)
        for depth, level in reversed(list(enumerate(levels)))
    )


def as_planned(name: str) -> str:
    """The plan has `docs[3].extract` once for all elements, as `docs.extract`."""
    return _INDEX.sub("", name)


def beside(planned: str, name: str) -> str:
    """A step of the plan, within those elements that it shares with `name`."""
    levels = list(parse(planned))
    for depth, (own, theirs) in enumerate(zip(levels[:-1], parse(name)[:-1], strict=False)):
        if own[:2] != theirs[:2]:
            break
        levels[depth] = theirs
    return printed(*levels)


def member_of(group: str, step: str, round: int | None = None) -> str:
    return printed(Level(group, round), Level(step))


def join_of(group: str, round: int) -> str:
    """The step that closes a round. That of round 0 opens the group."""
    return printed(Level(group, round))


def own_name(member: str) -> str:
    """What the other steps of its group call it. That may be a number."""
    return member.rpartition(".")[2]


def is_let(member: str) -> bool:
    return own_name(member).startswith(LET)


def unnumbered(name: str) -> str:
    """`polish.2.write` is `polish.write`, and the join `polish.0` is `polish`."""
    return printed(*(Level(level.name) for level in parse(name)))


def in_any_round(name: str) -> str:
    """`docs[3].polish.2.write` is `docs[3].polish.write`."""
    return printed(*(level._replace(round=None) for level in parse(name)))


def names_for(work: str) -> list[str]:
    """The most exact first: `polish.2.check[3]`, and at last `polish.check`."""
    choices = (dict.fromkeys([level, Level(level.name)]) for level in parse(work))
    return [printed(*levels) for levels in product(*choices)]


def is_named(work: Work, names: Collection[str]) -> bool:
    return bool(names) and any(name in names for name in names_for(str(work)))


def beside_column(step: str, field: str) -> str:
    """In `rows`, a result's field has this name where the item has one of the same name."""
    return f"{own_name(step)}_{field}"
