"""What each name in a workflow's text stands for, as the checks resolve it."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import NamedTuple

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import References, Scope
from realm_compiler.analysis.template_types import Typer
from realm_compiler.checks import conditions, templates, tool_rules
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.names import own_name
from realm_compiler.schemas.types import Type
from realm_grammar.diagnostics import KeyPath, Place
from realm_grammar.expressions import Path
from realm_grammar.source import Site
from realm_grammar.templates import Template

_READING_PATHS = (
    conditions.check_conditions,
    templates.check_templates,
    tool_rules.check_tool_rules,
)
_PARAMS = (("params",), ("run", "params"))


class Reading(NamedTuple):
    """A path, where a step reads it."""

    references: References
    path: Path
    scope: Scope

    def type_up_to(self, length: int) -> Type | None:
        """It is None if that much of the path leads nowhere."""
        own, path = self.references, self.path
        silent = Typer(own.workflow, own.step, own.keys, own.dialect, is_half_typed=True)
        part = Path(path.segments[:length], path.spans[:length], start=path.start, end=path.end)
        type = silent.type_of(part, self.scope, may_be_absent=True)
        return None if silent.faults else type


class Mention(NamedTuple):
    """One name: a step's key, an entry of `depends_on`, or a segment of a path."""

    place: Place
    owner: Site | None
    """The last step on the way, or the workflow if it is one of the params."""
    fields: tuple[str, ...] = ()
    """What follows the owner, up to this name."""
    reading: Reading | None = None
    length: int = 0
    """Of the path, up to this name."""

    @property
    def step(self) -> Site | None:
        """Give the step that it names, if it names one."""
        return self.owner if self.owner and self.owner.keys and not self.fields else None


def mentions(workflow: Analysed, steps: Iterable[DeclaredStep]) -> Iterator[Mention]:
    """Those of these steps, and of the workflow's `outputs`."""
    steps = list(steps)
    for step in steps:
        if step.role in ("step", "end"):
            yield Mention(step.place(on_key=True), workflow.site_of(step.name))
        written = step.fields.depends_on if step.role in ("step", "entry") else []
        for index, name in enumerate(written):
            is_written = name in workflow.steps and name not in step.inferred
            if is_written and workflow.steps[name].role in ("step", "end"):
                place = step.place("depends_on", index, offsets=(0, len(own_name(name))))
                yield Mention(place, workflow.site_of(name))
    watched, readings = _watched(workflow)
    watched.to_check = steps
    for check in _READING_PATHS:
        list(check(watched))
    watched.on_path = None
    for reading in {
        (r.references.step.name, r.references.keys, r.path): r for r in readings
    }.values():
        yield from _of_path(reading)


def scope_at_last_path(
    workflow: Analysed, step: DeclaredStep, keys: KeyPath, template: Template
) -> Scope:
    """With the names that the template's loops and `set`s have given by then."""
    watched, readings = _watched(workflow)
    templates.template_faults(watched, step, keys, template)
    return max(readings, key=lambda it: it.path.start).scope if readings else Scope()


def _watched(workflow: Analysed) -> tuple[Analysed, list[Reading]]:
    watched, readings = copy(workflow), list[Reading]()

    def note(references: References, path: Path, scope: Scope) -> None:
        if references.dialect == "input_map" and references.keys not in references.step.formulas:
            return  # A whole map's type is being worked out. Each path has its own check too.
        # A template's variables change as it goes on.
        readings.append(Reading(references, path, Scope(dict(scope.variables))))

    watched.on_path = note
    return watched, readings


def _of_path(reading: Reading) -> Iterator[Mention]:
    references, path = reading.references, reading.path
    workflow, reader = references.workflow, references.step
    at = references.step_index(path, reading.scope)
    owner = workflow.site_of(reader.name) if references.dialect == "display" else None
    fields: tuple[str, ...] = ()
    for index, name in enumerate(path.segments):
        is_param = at is None and path.segments[0] in ("run", "params")
        is_member = index > at if at is not None else index and not is_param
        holder = reading.type_up_to(index) if is_member else None
        member = holder.member(name) if holder else None
        if index == at and (site := workflow.site_of(workflow.step_named(name, reader))):
            owner, fields = site, ()
        elif index == 0 and reader.group and (let := workflow.let_named(name, reader)):
            owner, fields = workflow.site_of(let.name), (name,)
        elif member and member.step:
            owner, fields = member.step, ()
        elif is_param and path.segments[: index + 1] in _PARAMS and workflow.file:
            owner, fields = Site(workflow.file, ()), ()
        else:
            fields = (*fields, name)
        place = reader.place(*references.keys, offsets=path.spans[index])
        yield Mention(place, owner, fields, reading, index + 1)
