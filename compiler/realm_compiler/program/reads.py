"""What a step reads, whether or not its author wrote that down. In doubt, it reads all.

Its own keys, and the servers, service and profile that they name, are not reads.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from realm_compiler.program.names import Scope, join_of
from realm_compiler.program.resolving import Names, Reference, Segments, Source
from realm_grammar.conditions import compiled
from realm_grammar.expressions import paths_in
from realm_grammar.input_maps import MapFault, leaves, parse_value
from realm_grammar.templates import Template, parse_template, reads_clock, uses
from realm_grammar.values import Json

if TYPE_CHECKING:
    from realm_compiler.program.plan import Plan, Step

Where: TypeAlias = (
    Literal["prompt", "gate_message", "input_map", "output_map", "outputs", "for_each"]
    | Literal["command", "check", "sandbox", "server", "bind", "rule", "attachments"]
    | Literal["when", "preconditions", "abort_unless", "where", "until"]
    | Literal["default_prompt", "default_input", "pass_through", "code", "trigger_rule", "round"]
    | Literal["calculation"]
)


class Read(NamedTuple):
    """A reference, and where its step has it."""

    where: Where
    source: Source | Literal["description", "quick_start", "clock"]
    name: str | None = None
    path: Segments = ()


def reads(plan: "Plan", step: "Step") -> tuple[Read, ...]:
    names = Names.of(plan, step.name)
    return tuple(dict.fromkeys([*_written(names, step), *_implicit(names, step)]))


def names_of_result(plan: "Plan", step: "Step") -> Names:
    """Those of the map that makes its output. A group's `outputs` look inside it."""
    names = Names.of(plan, step.name)
    return names if step.outputs is None or step.round else names.inside(Scope(step.name))


def as_reads(where: Where, references: Iterable[Reference | None]) -> Iterator[Read]:
    for reference in filter(None, references):
        yield Read(where, *reference)
        if reference == Reference("output"):
            yield Read(where, "settlement")


def _written(names: Names, step: "Step") -> Iterator[Read]:
    plan, before_elements = names.plan, names._replace(has_element=False)
    if step.gate:
        yield from _text(names, "gate_message", step.gate.message or step.prompt)
    yield from _text(names, "prompt", step.prompt)
    if command := step.program:
        for text in command.templates:
            yield from _text(names, "command" if step.acts else "check", text)
    for text in step.sandbox.folders if step.sandbox else ():
        yield from _text(names, "sandbox", text)
    for id in step.server_ids:
        for tag in plan.workflow_of(step.name).servers[id].param_tags:
            yield from _text(names, "server", tag)
    yield from mapped_reads(names, "input_map", step.arguments)
    yield from mapped_reads(names, "output_map", step.mapping)
    for written in step.attachments or ():
        yield from mapped_reads(names, "attachments", written)
    yield from mapped_reads(names_of_result(plan, step), "outputs", step.outputs)
    yield from mapped_reads(before_elements, "for_each", step.for_each)
    for where in ("when", "preconditions", "abort_unless", "until"):
        yield from _conditions(before_elements, where, getattr(step, where))
    yield from _conditions(names, "where", step.where)
    yield from mapped_reads(names, "where", step.once_by)
    for rule in step.tool_rules:
        yield from mapped_reads(names, "bind", rule.bind)
        yield from _conditions(names, "rule", rule.conditions)


def _implicit(names: Names, step: "Step") -> Iterator[Read]:
    yield from (Read("trigger_rule", "settlement", name) for name in step.depends_on)
    if step.is_join and not step.is_entry:
        yield from (Read("round", "output", name) for name in step.depends_on)
    elif names.scopes and (scope := names.scopes[0]).round:
        yield Read("round", "previous", join_of(scope.group, scope.round - 1), ("converged",))
    if step.execution == "agent" and step.prompt is None:
        yield from (Read("default_prompt", each) for each in ("description", "quick_start"))
        yield from as_reads("default_prompt", names.default_prompt())
    if step.execution not in ("auto", "finalizer") or not step.name:
        return
    if step.input_map is None and step.action.has_default_input:
        yield from as_reads("default_input", names.default_input())
    if step.runs_code:
        yield from as_reads("code", [names.params(), Reference("output")])
    elif not step.acts and step.mapping is None and not step.event:
        yield from as_reads("pass_through", names.passed_on())


def _conditions(names: Names, where: Where, texts: Iterable[str]) -> Iterator[Read]:
    paths = (path.segments for text in texts for path in paths_in(compiled(text)))
    return as_reads(where, (names.resolve(p) for p in paths if (where, p[0]) != ("rule", "args")))


def mapped_reads(names: Names, where: Where, written: Json) -> Iterator[Read]:
    for leaf in leaves(parse_value(written)) if written else ():
        if not isinstance(leaf, MapFault):
            yield from in_template(names, where, leaf.template)


def _text(names: Names, where: Where, text: str | None) -> Iterator[Read]:
    return in_template(names, where, parse_template(text or ""))


def in_template(names: Names, where: Where, template: Template) -> Iterator[Read]:
    """A loop's variable needs no following: the whole of what it loops over is read."""
    yield from as_reads(where, (names.resolve(use.path.segments) for use in uses(template)))
    if reads_clock(template):
        yield Read(where, "clock")
