"""Which parts of a plan take notice of a gate's choice, or of a field such as `converged`.

Steps are named without their rounds and elements.
"""

from collections.abc import Container, Iterable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from realm_compiler.program.names import scopes_of, unnumbered
from realm_compiler.program.reads import Read, as_reads, reads
from realm_compiler.program.resolving import Names, Segments
from realm_compiler.program.sources import own_path, sources
from realm_grammar import expressions as ex
from realm_grammar.conditions import compiled, holds
from realm_grammar.evaluation.strict import combined
from realm_grammar.values import Json

if TYPE_CHECKING:
    from realm_compiler.program.plan import Plan, Step
    from realm_compiler.program.settings import Gate

_IN_CONDITIONS = ("when", "preconditions", "abort_unless")


class Readers:
    def __init__(self, plan: "Plan") -> None:
        self._plan = plan
        self._tested = cache(self._find_tested)

    def tested_by(self, name: str) -> frozenset[str]:
        """The gates whose choice a step's own conditions read."""
        return self._tested(self._plan.as_planned(name))

    def tested_within(self, group: str) -> set[str]:
        """The same, for all the steps of a group."""
        return self._tested_by_group.get(unnumbered(group), set())

    def tested_by_until(self, end: "Step") -> set[str]:
        until = (each for each in reads(self._plan, end) if each.where == "until")
        return set(self._gates(until, in_test=True))

    def given_out_by(self, step: "Step") -> set[str]:
        """The gates whose choice is in a group's `outputs`, or in those of the plan's `result`."""
        made = (read for read in reads(self._plan, step) if read.where in ("outputs", "output_map"))
        return set(self._gates(made, in_test=False))

    def runs_after(self, name: str, gate: str) -> set[bool]:
        """For each choice that the step's conditions may hold for, whether it is a refusal."""
        settings = self._settings[unnumbered(gate)]
        admitted = self._admitted(name, gate)
        return set(map(settings.refuses, settings.choices if admitted is None else admitted))

    def runs_on_any_answer(self, name: str, gate: str) -> bool:
        return self._admitted(name, gate) == self._settings[unnumbered(gate)].choices

    def _admitted(self, name: str, gate: str) -> tuple[str, ...] | None:
        """None if it reads the choice only by way of `converged`, or of a calculation."""
        step, settings = self._plan.steps[name], self._settings[unnumbered(gate)]
        trees = [compiled(text) for key in _IN_CONDITIONS for text in getattr(step, key)]
        paths = {path.segments for tree in trees for path in ex.paths_in(tree)}
        names = Names.of(self._plan, name, has_element=False)
        meant = {path: list(as_reads("when", [names.resolve(path)])) for path in paths}
        copied = {path: self._gates(meant[path], in_test=False, only_copies=True) for path in paths}
        own = {path for path in paths if unnumbered(gate) in copied[path]}
        return tuple(each for each in settings.choices if admits(trees, own, each)) if own else None

    def has_gate_within(self, name: str) -> bool:
        return unnumbered(name) in self._around_gates

    def is_read(self, name: str, field: str) -> bool:
        return (unnumbered(name), field) in self._fields_read

    def _find_tested(self, name: str) -> frozenset[str]:
        step = self._plan.steps[name]
        is_tested = any(getattr(step, key) for key in _IN_CONDITIONS)
        found = reads(self._plan, step) if is_tested else ()
        return frozenset(self._gates((r for r in found if r.where in _IN_CONDITIONS), in_test=True))

    def _gates(
        self, found: Iterable[Read], *, in_test: bool, only_copies: bool = False
    ) -> Iterator[str]:
        """To test whether a loop converged is to test all that its `until` does."""
        for read in sources(self._plan, list(found), only_copies=only_copies):
            if read.source != "output" or read.name is None:
                continue
            step = self._plan.steps[read.name]
            if step.gate and own_path(step, read.path) == ("choice",):
                yield unnumbered(read.name)
            elif in_test and step.until and read.path == ("converged",):
                yield from self.tested_by_until(step)

    @cached_property
    def _tested_by_group(self) -> dict[str, set[str]]:
        tested: dict[str, set[str]] = {}
        for name in self._plan.steps:
            for scope in scopes_of(name):
                tested.setdefault(unnumbered(scope.group), set()).update(self._tested(name))
        return tested

    @cached_property
    def _settings(self) -> dict[str, "Gate"]:
        return {unnumbered(step.name): step.gate for step in self._plan.step_list if step.gate}

    @cached_property
    def _around_gates(self) -> set[str]:
        gates = [step.name for step in self._plan.step_list if step.gate]
        groups = (scope.group for name in gates for scope in scopes_of(name))
        return set(map(unnumbered, (*gates, *groups)))

    @cached_property
    def _fields_read(self) -> set[tuple[str, str]]:
        plan = self._plan
        every = (read for step in (*plan.step_list, plan.result) for read in reads(plan, step))
        outputs = [read for read in every if read.source == "output" and read.name and read.path]
        found = sources(self._plan, outputs)
        named = {(read.name, read.path[0]) for read in found if read.name and read.path}
        named |= {(step.name, field) for step in plan.step_list for field in step.extras}
        return {(unnumbered(name), field) for name, field in named}


def admits(conditions: Iterable[ex.Expression], paths: Container[Segments], value: Json) -> bool:
    """False if a condition is false with this value at these paths, whatever else is so."""

    def test(node: ex.Expression) -> bool | None:
        read = {path.segments for path in ex.paths_in(node)}
        if len(read) != 1 or (path := read.pop()) not in paths:
            return None
        data = value
        for key in reversed(path):
            data = {key: data}
        return holds(node, data)

    return all(combined(tree, test) is not False for tree in conditions)
