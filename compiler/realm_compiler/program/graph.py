"""The graph of a plan's steps says which group each step is in, and what waits for what."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import TYPE_CHECKING

from realm_compiler.program.dag import Dag
from realm_compiler.program.names import (
    UNDO,
    WITH,
    Scope,
    Work,
    as_planned,
    beside,
    is_let,
    join_of,
    own_name,
    parse,
    scopes_of,
    unnumbered,
)

if TYPE_CHECKING:
    import networkx

    from realm_compiler.program.plan import Step


class _Steps(dict[str, "Step"]):
    """It also gives a step within an element, such as `docs[3].ask`, with its names there."""

    def __init__(self, steps: Iterable["Step"]) -> None:
        super().__init__((step.name, step) for step in steps)
        self._within = lru_cache(4096)(self._made)

    def __missing__(self, name: str) -> "Step":
        if as_planned(name) not in self:
            raise KeyError(name)
        return self._within(name)

    def _made(self, name: str) -> "Step":
        step = self[as_planned(name)]
        return step.renamed(lambda other: beside(other, name))


class StepGraph:
    """A `Plan` inherits these methods, which need nothing of it but its steps."""

    if TYPE_CHECKING:
        step_list: tuple["Step", ...]

    @cached_property
    def steps(self) -> Mapping[str, "Step"]:
        return MappingProxyType(_Steps(self.step_list))

    @cached_property
    def dag(self) -> Dag:
        return Dag({step.name: step.depends_on for step in self.step_list})

    @cached_property
    def graph(self) -> "networkx.DiGraph[str]":
        """The graph is frozen, and has an edge from each dependency to the step that waits."""
        return self.dag.to_networkx()

    @cached_property
    def has_groups(self) -> bool:
        """Without groups, a name has no parts, as an assistant may choose it freely."""
        return any(step.is_join for step in self.step_list)

    @cached_property
    def written(self) -> frozenset[str]:
        """Name the steps as their author wrote them: once for all rounds, and with no undos."""
        names = (step.name for step in self.step_list if not (step.undoes or step.is_scaffolding))
        return frozenset(map(unnumbered, names) if self.has_groups else names)

    @property
    def size(self) -> int:
        return len(self.written)

    @cached_property
    def has_undos(self) -> bool:
        return any(step.undoes for step in self.step_list)

    @cached_property
    def protecting(self) -> "Sequence[Step]":
        """List the steps whose check has `protect`."""
        return [step for step in self.step_list if step.check and step.check.protect]

    def undo_of(self, work: Work) -> Work | None:
        """A step with `for_each` has an undo for each element, and none of its own."""
        has_one = self.has_undos and self.as_planned(work.step + UNDO) in self.steps
        is_sum = has_one and work.element is None and self.steps[work.step].for_each
        return Work(work.step + UNDO, work.element) if has_one and not is_sum else None

    def scopes(self, name: str) -> tuple[Scope, ...]:
        """Return a step's scopes, innermost first. A round's join is within its round."""
        if not (name and self.has_groups):
            return ()
        step = self.steps[name]
        closes = step.round if step.is_join else None
        own = (Scope(closes.group, closes.number),) if closes and closes.number else ()
        return (*own, *scopes_of(name))

    def outermost(self, name: str) -> str:
        """Return the top-level group of which a step is part, or else the step."""
        return parse(name)[0].name if self.has_groups else name

    def own_name(self, name: str) -> str:
        """Return what a step calls itself in its templates."""
        return own_name(name) if self.has_groups else name

    def seen_from(self, name: str, scopes: Sequence[Scope]) -> tuple[Sequence[Scope], Scope | None]:
        """Return the scopes that a step can see into, and the used workflow that they end at."""
        for depth, scope in enumerate(scopes):
            if self.steps[scope.group].uses and name != scope.member(WITH):
                return scopes[: depth + 1], scope
        return scopes, None

    def step_meant(self, name: str, by: str, scopes: Sequence[Scope]) -> str:
        """Return the step of this name in the nearest scope that has one, or an empty text."""
        visible, used = self.seen_from(by, scopes)
        for scope in visible:
            if name == "previous" and scope.round:
                if scope.round > 1:
                    return join_of(scope.group, scope.round - 1)
                break
            within = scope.member(name)
            if by != scope.member(WITH) and as_planned(within) in self.steps:
                return within
        return "" if used or (self.has_groups and "[" in name) else name

    def written_dependencies(self, name: str) -> list[str]:
        """Return them as the author sees them: a group's first steps have those of the group."""
        waits_for = [other for other in self.steps[name].depends_on if not is_let(other)]
        if self.is_first(name):
            return []
        if not self.steps[waits_for[0]].is_scaffolding:
            return list(map(self.own_name, waits_for))
        return self.written_dependencies(join_of(self.scopes(name)[0].group, 0))

    def goes_on_without(self, work: Work) -> bool:
        """Say whether the work is, or is within, an element whose failure its list goes on past."""
        around = (work, *(Work(scope.group, scope.element) for scope in self.scopes(work.step)))
        return any(n is not None and self.steps[s].on_item_failure == "continue" for s, n in around)

    def may_recover(self, name: str) -> bool:
        """Say whether some later step could make this one's failure good."""
        later = (s for s in self.step_list if s.recovers or s.trigger_rule == "one_success")
        return any(self.is_ancestor(name, of=step.name) for step in later)

    def is_first(self, name: str) -> bool:
        """Say whether the step waits for no step of its own workflow."""
        waits_for = self.steps[name].depends_on
        return not waits_for or self.own_name(waits_for[0]) == WITH

    def starts_with_element(self, name: str) -> bool:
        """Say whether the step has a `for_each`, or waits only for the element of its group."""
        step = self.steps[name]
        if step.for_each or not (
            step.depends_on and (entry := self.steps[step.depends_on[0]]).round
        ):
            return bool(step.for_each)
        group = entry.round.group
        return entry.is_scaffolding and (
            bool(self.steps[group].for_each) or self.starts_with_element(join_of(group, 0))
        )

    @cached_property
    def _scheduled(self) -> Mapping[str, list[str]]:
        """Steps are listed under the innermost `for_each` group around them, or an empty name."""
        scheduled: dict[str, list[str]] = {"": []}
        for name in (name for name, step in self.steps.items() if not step.undoes):
            groups = (
                scope.group for scope in self.scopes(name) if self.steps[scope.group].for_each
            )
            scheduled.setdefault(next(groups, ""), []).append(name)
        return scheduled

    def scheduled(self, element: Work | None = None) -> list[str]:
        """Return the steps that exist from the start, or those that begin with this element."""
        if element is None:
            return self._scheduled[""]
        planned = as_planned(element.step)
        return [f"{element}{name.removeprefix(planned)}" for name in self._scheduled[planned]]

    def awaited(self, work: Work) -> Sequence[str]:
        """A `for_each` group waits only for its entry, and each element for its own steps."""
        step = self.steps[work.step]
        if not (step.for_each and step.is_join):
            return step.depends_on
        if work.element is None:
            return step.depends_on[:1]
        return [f"{work}.{own_name(name)}" for name in step.depends_on[1:]]

    def waiting_for(self, name: str) -> list[Work]:
        """Return all the work that has this step among its `awaited`."""
        dependents = self.dag.dependents[self.as_planned(name)]
        if self.has_undos:
            dependents = [other for other in dependents if not self.steps[other].undoes]
        if not self.has_groups:
            return list(map(Work, dependents))
        round, scope = self.steps[name].round, next(iter(scopes_of(name)), Scope(""))
        if round and not round.number and self.steps[round.group].for_each:
            return [Work(round.group)]
        later = (beside(other, name) for other in dependents)
        return [Work(other, scope.element if other == scope.group else None) for other in later]

    def has_own_history(self, loop: str) -> bool:
        """Say whether a loop's author has given the name `history` to something else."""
        end = self.steps[loop]
        return "history" in (map(own_name, end.depends_on) if end.outputs is None else end.outputs)

    def is_ancestor(self, name: str, of: str) -> bool:
        return self.dag.is_ancestor(self.as_planned(name), self.as_planned(of))

    def as_planned(self, name: str) -> str:
        return name if name in self.steps else as_planned(name)
