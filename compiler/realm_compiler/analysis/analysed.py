"""A workflow with the results of its analyses, each found once, when it is first asked for."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Self

from realm_compiler.analysis.certainty import Certainty
from realm_compiler.analysis.outputs import Outputs
from realm_compiler.declarations.parts import CONDITION_KEYS
from realm_compiler.declarations.workflow import Workflow
from realm_grammar.expressions import Path, paths_in

if TYPE_CHECKING:
    from realm_compiler.analysis.references import References, Scope


class Analysed(Workflow):
    on_path: Callable[["References", Path, "Scope"], None] | None = None
    """Is told of each path that a check follows."""

    @classmethod
    def of(cls, workflow: Workflow) -> Self:
        return cls(*(getattr(workflow, field.name) for field in fields(workflow)))

    @cached_property
    def certainty(self) -> Certainty:
        return Certainty(self)

    @cached_property
    def outputs(self) -> Outputs:
        """Empty until `find_types` has filled it in."""
        return Outputs(self, self.certainty)

    def has_faulty_conditions(self, name: str) -> bool:
        """Whether the step may have been meant to test something that it does not."""
        paths = (path for each in self.conditions[name] for path in paths_in(each.tree))
        return (
            len(self.conditions[name]) < len(self.parsed_conditions(self.steps[name]))
            or not self.steps[name].damaged.isdisjoint(CONDITION_KEYS)
            or not all(self._leads_somewhere(path, name) for path in paths)
        )

    def _leads_somewhere(self, path: Path, reader: str) -> bool:
        fields = path.segments[1:2]
        step = self.steps[reader]
        name = self.step_named(path.segments[0], step)
        output, is_step = self.outputs.of(name), name in self.steps
        is_seen = not is_step or self.may_be_ancestor(name, of=reader)
        return self.names_data(path, step) and is_seen and all(map(output.member, fields))
