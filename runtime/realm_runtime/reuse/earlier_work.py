"""Finds the work that comes before a step, among some of a run's."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from realm_compiler.program.names import Work, is_named
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.keys import elements_around


class EarlierWork:
    """A set of work, which finds those that come before a step within its own elements."""

    def __init__(self, run: RunState) -> None:
        self._plan = run.plan
        self._works: dict[str, defaultdict[tuple[Work, ...], list[Work]]] = {}

    def add(self, work: Work) -> None:
        around = elements_around(work)
        by_scope = self._works.setdefault(self._plan.as_planned(work.step), defaultdict(list))
        for depth in range(len(around) + 1):
            by_scope[tuple(around[:depth])].append(work)

    def drop(self, names: Collection[str]) -> None:
        works = [work for by_scope in self._works.values() for work in by_scope[()]]
        self._works.clear()
        for work in works:
            if not is_named(work, names):
                self.add(work)

    def before(self, work: Work) -> Iterator[list[Work]]:
        around = elements_around(Work(work.step))
        for name, by_scope in self._works.items():
            if self._plan.is_ancestor(name, of=work.step):
                shared = (e for e in around if name.startswith(f"{self._plan.as_planned(e.step)}."))
                if found := by_scope.get(tuple(shared)):
                    yield found
