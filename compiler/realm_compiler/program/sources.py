"""Where a value comes from: through maps, groups and lists, back to the step that made it."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from realm_compiler.program.names import Scope
from realm_compiler.program.reads import Read, as_reads, in_template, names_of_result
from realm_compiler.program.resolving import Names, Segments
from realm_compiler.schemas.types import Type
from realm_grammar.evaluation.filters import source_of_items
from realm_grammar.expressions import Path
from realm_grammar.input_maps import Formula, MapFault, leaves, parse_value
from realm_grammar.values import Json

if TYPE_CHECKING:
    from realm_compiler.program.plan import Plan, Step


def sources(plan: "Plan", reads: list[Read], *, only_copies: bool = False) -> Iterator[Read]:
    """These reads, and all that they are made from. An element stands for its whole list."""
    waiting, seen = list(reads), set(reads)
    while waiting:
        yield (read := waiting.pop())
        earlier = set(_copied_from(plan, read)) - seen
        if only_copies:
            earlier = {each for each in earlier if each.where != "calculation"}
        seen |= earlier
        waiting += earlier


def may_be_left_out(plan: "Plan", step: "Step", path: Segments) -> bool:
    """Whether the plan allows for the last key of this path to be absent."""
    found = as_reads("input_map", [names_of_result(plan, step).resolve(path)])
    return any(_is_optional(plan, read) for read in sources(plan, list(found)))


def lists_results(plan: "Plan", step: "Step") -> bool:
    """Whether its `for_each` goes over the results of another."""
    return any(
        read.path == ("results",) and read.name and plan.steps[read.name].for_each
        for read in sources(plan, _listed(plan, step))
    )


def _listed(plan: "Plan", step: "Step", *within: str) -> list[Read]:
    names = Names.of(plan, step.name, has_element=False)
    return list(_mapped_from(names, step.for_each, within))


def own_path(step: "Step", path: Segments) -> Segments:
    """Within the output of one of its elements, if it has any."""
    return path[2:] if step.for_each and path[:1] == ("results",) else path


def _copied_from(plan: "Plan", read: Read) -> Iterator[Read]:
    if read.name is None or read.source not in ("output", "previous", "item"):
        return
    step = plan.steps[read.name]
    if read.source == "item":
        yield from _listed(plan, step, "0", *read.path)
        return
    path = own_path(step, read.path)
    if (written := step.outputs or step.mapping) is not None:
        yield from _mapped_from(names_of_result(plan, step), *_entry_at(written, path))
    elif step.is_join and path:
        member = Scope(step.round.group, step.round.number) if step.round else Scope(step.name)
        if plan.as_planned(name := member.member(path[0])) in plan.steps:
            yield read._replace(name=name, path=path[1:])
    elif step.execution == "auto" and not (step.acts or step.event):
        if step.gate and path == ("choice",):
            return
        given = as_reads("pass_through", Names.of(plan, step.name).passed_on()[:1])
        yield from (each._replace(path=(*each.path, *path)) for each in given)


def _entry_at(written: Json, path: Segments) -> tuple[Json, Segments]:
    """The entry of a map that a path leads to, and what is left of the path."""
    while path and isinstance(written, Mapping) and path[0] in written:
        written, path = written[path[0]], path[1:]
    return written, path


def _is_nested(written: Json) -> bool:
    return isinstance(written, Mapping) and not any(key.startswith("$") for key in written)


def _mapped_from(names: Names, written: Json, rest: Segments) -> Iterator[Read]:
    """A path copies a value with all its parts. What is calculated rests on all that it reads."""
    for leaf in () if rest and _is_nested(written) else leaves(parse_value(written)):
        if isinstance(leaf, Formula) and isinstance(path := leaf.tree, Path):
            yield from as_reads("input_map", [names.resolve((*path.segments, *rest))])
        elif not (rest or isinstance(leaf, MapFault)):
            parts = [part for part in leaf.template.body if part]
            is_copy = len(parts) == 1 and isinstance(parts[0], Path)
            yield from in_template(names, "input_map" if is_copy else "calculation", leaf.template)
        elif isinstance(leaf, Formula) and (source := source_of_items(leaf.tree)):
            yield from as_reads("input_map", [names.resolve((*source.segments, *rest))])


def _is_optional(plan: "Plan", read: Read) -> bool:
    if read.source == "params":
        return _declares(plan.params_schema, read.path)
    if read.name is None or read.source not in ("output", "previous"):
        return read.source == "settlement" or read.path[:1] in (("last_run",), ("error",))
    step = plan.steps[read.name]
    path = own_path(step, read.path)
    if step.gate and path[:1] in (("note",), ("data",)):
        forms = step.gate.data_schemas.values()
        return len(path) == 1 or any(_declares(form, path[1:]) for form in forms)
    if (written := step.outputs or step.mapping) is not None:
        # A key that a map names is absent only if that map was allowed to leave it out.
        if not _entry_at(written, path)[1]:
            return True
    elif step.is_join:
        return len(path) == 1
    elif step.columns and path[:1] == ("data",):
        return _declares(step.columns, path[2:])
    schemas = (step.output_schema, step.input_schema if step.execution == "agent" else None)
    return any(_declares(schema, path) for schema in schemas)


def _declares(schema: Json, path: Segments) -> bool:
    """The value fits its schema, so a key that this names is not required."""
    holder = Type.of(schema)
    for key in path[:-1]:
        if (member := holder.member(key)) is None:
            return False
        holder = member.type
    return bool(path) and path[-1] in holder.names
