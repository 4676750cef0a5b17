"""Order and ancestry among steps: the questions that every compile and every run asks.

Rarer graph work (cycle reports, waves, impact, drawing) is left to networkx, a slow import.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx


class Dag:
    def __init__(self, dependencies: Mapping[str, Sequence[str]]) -> None:
        """Every dependency must be a key of `dependencies`."""
        self.dependencies = dependencies
        self.names = tuple(dependencies)
        self.position = {name: position for position, name in enumerate(dependencies)}

    @cached_property
    def order(self) -> tuple[str, ...]:
        """Each step after its dependencies. Raises graphlib.CycleError if there is a cycle."""
        return tuple(TopologicalSorter(self.dependencies).static_order())

    @cached_property
    def dependents(self) -> Mapping[str, Sequence[str]]:
        dependents: dict[str, list[str]] = {name: [] for name in self.dependencies}
        for name, dependencies in self.dependencies.items():
            for dependency in dependencies:
                dependents[dependency].append(name)
        return dependents

    @cached_property
    def has_cycle(self) -> bool:
        try:
            return self.order is None
        except CycleError:
            return True

    @cached_property
    def _ancestor_bits(self) -> Mapping[str, int]:
        bits: dict[str, int] = {}
        for name in self.order:
            own = 0
            for dependency in self.dependencies[name]:
                own |= bits[dependency] | 1 << self.position[dependency]
            bits[name] = own
        return bits

    def is_ancestor(self, ancestor: str, of: str) -> bool:
        position = self.position.get(ancestor)
        return position is not None and bool(self._ancestor_bits[of] >> position & 1)

    def ancestor_bits(self, of: str) -> int:
        """A bit for each, by its `position`."""
        return self._ancestor_bits[of]

    def ancestors(self, of: str) -> Iterator[str]:
        digits = bin(self._ancestor_bits[of])[:1:-1]
        return (name for name, digit in zip(self.names, digits, strict=False) if digit == "1")

    def to_networkx(self) -> "networkx.DiGraph[str]":
        import networkx

        graph: networkx.DiGraph[str] = networkx.DiGraph()
        graph.add_nodes_from(self.dependencies)
        for name, dependencies in self.dependencies.items():
            graph.add_edges_from((dependency, name) for dependency in dependencies)
        networkx.freeze(graph)
        return graph
