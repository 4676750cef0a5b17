"""What a step reads, whether or not its author wrote that down. In doubt, it reads all.

Its own keys, and the servers, service and profile that they name, are not reads.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from realm_compiler.names import join_of
from realm_grammar.conditions import compiled
from realm_grammar.expressions import paths_in
from realm_grammar.input_maps import PathLeaf, TemplateLeaf, leaves
from realm_grammar.keyed_paths import paths_of
from realm_grammar.templates import parse_template, reads_clock, uses

if TYPE_CHECKING:
    from realm_compiler.plan import Plan, Step

Segments: TypeAlias = tuple[str, ...]
Source: TypeAlias = (
    Literal["params", "output", "settlement", "previous", "item", "index"]
    | Literal["context_file", "description", "quick_start", "clock"]
)
Where: TypeAlias = (
    Literal["prompt", "gate_message", "input_map", "for_each"]
    | Literal["when", "preconditions", "abort_unless", "where", "until"]
    | Literal["default_prompt", "default_input", "pass_through", "code", "trigger_rule", "round"]
)


class Read(NamedTuple):
    where: Where
    source: Source
    name: str | None = None
    """The step, as the plan names it, or the context file. None is every one that it can see."""
    path: Segments = ()
    """The part of that value, with all that lies under it."""


def reads(plan: "Plan", step: "Step") -> tuple[Read, ...]:
    reader = _Reader(plan, step)
    return tuple(dict.fromkeys([*reader.written(), *reader.implicit()]))


def shown_by_default(plan: "Plan", step: "Step") -> list[str]:
    """The outputs in a default prompt. An element is sent its item, not the whole list again."""
    listing = (step.for_each or "").split(".")[2:3]
    return [name for name in plan.written_dependencies(step.name) if name not in listing]


class _Reader(NamedTuple):
    plan: "Plan"
    step: "Step"

    def written(self) -> Iterator[Read]:
        step = self.step
        if step.gate:
            yield from self._template("gate_message", step.gate.message or step.prompt)
        yield from self._template("prompt", step.prompt)
        for leaf in leaves(step.input_map or {}):
            if isinstance(leaf, TemplateLeaf):
                yield from self._template("input_map", leaf.text)
            elif isinstance(leaf, PathLeaf):
                yield from self._path("input_map", leaf.text)
        if step.for_each:
            yield from self._path("for_each", step.for_each)
        for where in ("when", "preconditions", "abort_unless", "where", "until"):
            for path in (p for text in getattr(step, where) for p in paths_in(compiled(text))):
                root = path.segments[0]
                is_data = root == "run" or (where == "where" and root in ("item", "index"))
                yield from (self._data if is_data else self._resource)(where, path.segments)

    def implicit(self) -> Iterator[Read]:
        plan, step = self.plan, self.step
        yield from (Read("trigger_rule", "settlement", name) for name in step.depends_on)
        if step.round and step.round.number:
            yield from self._resource("round", ("$round", "converged"))
            if step.execution == "join":
                yield from (Read("round", "output", name) for name in step.depends_on)
        if step.execution == "agent" and step.prompt is None:
            yield from (Read("default_prompt", each) for each in ("description", "quick_start"))
            for name in [*shown_by_default(plan, step), *["previous"] * bool(step.round)]:
                yield from self._resource("default_prompt", (name,))
            yield from self._element("default_prompt")
        if step.execution not in ("auto", "finalizer"):
            return
        if step.input_map is None and not (step.uses_service or step.tool):
            yield from self._element("default_input")
            if not (step.for_each or step.depends_on):
                yield Read("default_input", "params")
        if step.handler or step.uses_service:
            yield Read("code", "params")
            yield from self._resource("code", ())
        elif not step.tool:
            yield from self._passed_through()

    def _passed_through(self) -> Iterator[Read]:
        waits_for = self.plan.written_dependencies(self.step.name)
        if self.step.for_each:
            yield from self._element("pass_through")
        elif not waits_for:
            yield Read("pass_through", "params")
        elif len(waits_for) == 1:
            yield from self._resource("pass_through", (waits_for[0],))

    def _element(self, where: Where) -> list[Read]:
        return [Read(where, "item"), Read(where, "index")] if self.step.for_each else []

    def _template(self, where: Where, text: str | None) -> Iterator[Read]:
        """A loop's variable needs no following: the whole of what it loops over is read."""
        template = parse_template(text or "")
        for use in uses(template):
            yield from self._data(where, use.path.segments)
        if reads_clock(template):
            yield Read(where, "clock")

    def _path(self, where: Where, text: str) -> Iterator[Read]:
        for path in paths_of(text):
            yield from self._data(where, path.segments)

    def _data(self, where: Where, segments: Segments) -> Iterator[Read]:
        """A path as a template or an `input_map` writes it."""
        root, rest = segments[0], segments[2:]
        if root == "run":
            yield Read(where, "params", path=rest)
        elif root == "context":
            yield from self._resource(where, rest)
        elif root == "workflow":
            yield Read(where, "context_file", ".".join(rest).removesuffix(".raw") or None)
        elif root == "previous":
            yield from self._resource(where, segments)
        elif root in ("item", "index"):
            yield Read(where, "index" if root == "index" else "item", path=segments[1:])

    def _resource(self, where: Where, segments: Segments) -> Iterator[Read]:
        """A path under `context.resources`."""
        if not segments:
            yield from (Read(where, "output"), Read(where, "settlement"))
            return
        source: Source = "output"
        if segments[0] == "$settlement":
            source, segments = "settlement", segments[1:]
        if not segments:
            yield Read(where, source)
            return
        name, round = self.plan.step_meant(segments[0], by=self.step.name), self.step.round
        if source == "output" and round and name == join_of(round.group, round.number - 1):
            source = "previous"
        if name in self.plan.steps:
            yield Read(where, source, name, segments[1:])
