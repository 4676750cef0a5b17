"""A run's steps as a tree: elements under their step, and a group's steps under the group."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from realm_compiler.program.names import scopes_of, unnumbered
from realm_runtime.views import RunView, StepView, Work

PER_FOLD = 100
_TROUBLE = ("failed", "interrupted", "blocked", "stopped")
_MOST_PRESSING_FIRST = (
    *_TROUBLE, "waiting", "running", "batched", "sleeping", "ready", "completed", "pending",
    "unreached", "skipped",
)  # fmt: skip
_MOST_OPENED = 5


class Look(NamedTuple):
    word: str
    colour: str
    """A state, or whether a choice lets the run go on."""


@dataclass(slots=True)
class Row:
    step: StepView
    rows: list["Row"] = field(default_factory=list)
    fold: str = ""
    """The id of the fold that holds it, if it has too many siblings for one list."""
    parent: "Row | None" = None

    @property
    def id(self) -> str:
        return f"step-{self.step.name}"

    @property
    def look(self) -> Look:
        """A gate shows its answer, and a step whose elements failed is not green."""
        if choice := self.step.choice:
            return Look(choice, "no" if self.step.is_refused else "yes")
        if self.step.is_refused:
            return Look("refused", "no")
        if self.step.is_undone:
            return Look("undone", "other")
        state = self.step.state
        is_marred = state == "completed" and any(row.step.state == "failed" for row in self.rows)
        return Look(state, "troubled" if is_marred else state)


class Tree:
    def __init__(self, run: RunView) -> None:
        self._run, self.top = run, list[Row]()
        is_stopped = "stopped" in run.status_flags.flags
        self._rows = {it.work: Row(_left(it) if is_stopped else it) for it in run.steps}
        for work, row in self._rows.items():
            row.parent = parent = self._rows.get(self._around(work))
            siblings, name = (parent.rows, parent.step.name) if parent else (self.top, "")
            row.fold = fold_id(name, len(siblings) // PER_FOLD)
            siblings.append(row)

    def _around(self, work: Work) -> Work:
        if work.element is not None:
            return Work(work.step)
        scopes = scopes_of(work.step) if self._run.plan.has_groups else ()
        return Work(scopes[0].group, scopes[0].element) if scopes else Work("", -1)

    def folds_to_open(self, target: str) -> set[str]:
        """The way to the latest trouble, and to the row that the address points to."""
        ended = (self._rows.get(step.work) for step in self._run.settled if step.error)
        stuck = (row for row in self._rows.values() if row.step.state in _TROUBLE[1:])
        troubled = [row for row in (*ended, *stuck) if row and not row.rows][-_MOST_OPENED:]
        troubled += (row for row in self.top if row.step.state == "failed" and row.rows)
        wanted = (row for row in self._rows.values() if row.id == target) if target else ()
        return {fold for row in (*troubled, *wanted) for fold in _way_to(row)}

    def drawn(self) -> dict[str, Row]:
        """For each shape of the drawing, the most pressing of its rounds and elements."""
        chosen: dict[str, Row] = {}
        for row in self._rows.values():
            if not row.step.is_element:
                name = row.step.work.step
                shape = unnumbered(name) if self._run.plan.has_groups else name
                if _urgency(row) <= _urgency(chosen.get(shape, row)):
                    chosen[shape] = row
        return chosen


def _left(step: StepView) -> StepView:
    """In a run that has stopped, nobody is about to take up the work that was begun."""
    return replace(step, state="stopped") if step.state == "ready" and step.was_begun else step


def fold_id(parent: str, number: int) -> str:
    return f"rows{number}-{parent}"


def tally(rows: Sequence[Row]) -> Iterable[tuple[Look, int]]:
    return Counter(row.look for row in rows).items()


def _urgency(row: Row) -> int:
    return _MOST_PRESSING_FIRST.index(row.step.state)


def _way_to(row: Row | None) -> Iterator[str]:
    while row:
        yield from (row.id, row.fold)
        row = row.parent
