"""What a step reads, whether or not its author wrote that down. In doubt, it reads all.

Its own keys, and the servers, service and profile that they name, are not reads.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from realm_compiler.names import WITH, Scope, join_of
from realm_grammar.conditions import compiled
from realm_grammar.expressions import paths_in
from realm_grammar.input_maps import PathLeaf, TemplateLeaf, leaves
from realm_grammar.keyed_paths import paths_of
from realm_grammar.templates import parse_template, reads_clock, uses
from realm_grammar.values import Json, thaw

if TYPE_CHECKING:
    from realm_compiler.plan import Plan, Step

Segments: TypeAlias = tuple[str, ...]
Source: TypeAlias = (
    Literal["params", "output", "settlement", "previous", "item", "index"]
    | Literal["context_file", "description", "quick_start", "clock"]
)
Where: TypeAlias = (
    Literal["prompt", "gate_message", "input_map", "output_map", "outputs", "for_each"]
    | Literal["command", "check", "server", "bind", "rule", "attachments"]
    | Literal["when", "preconditions", "abort_unless", "where", "until"]
    | Literal["default_prompt", "default_input", "pass_through", "code", "trigger_rule", "round"]
)


class Read(NamedTuple):
    where: Where
    source: Source
    name: str | None = None
    """The step, as the plan names it, or the context file. Of an item, the step or group with
    its `for_each`. None is every one that it can see."""
    path: Segments = ()
    """The part of that value, with all that lies under it."""


def reads(plan: "Plan", step: "Step") -> tuple[Read, ...]:
    reader = _Reader(plan, step, plan.scopes(step.name))
    return tuple(dict.fromkeys([*reader.written(), *reader.implicit()]))


def reads_at(
    plan: "Plan", step: "Step", path: Segments, *, in_condition: bool = False
) -> list[Read]:
    """What a path means in a step. A group's `outputs` look inside it."""
    reader = _Reader(plan, step, plan.scopes(step.name))
    if in_condition:
        return list(reader.tested("when", path))
    return list((reader if step.outputs is None else reader.inside).data("input_map", path))


def passed_on(plan: "Plan", step: "Step") -> list[Read]:
    """What becomes the output of an auto step that calls nothing and has no map."""
    return list(_Reader(plan, step, plan.scopes(step.name)).passed_through())[:1]


def shown_by_default(plan: "Plan", step: "Step") -> list[str]:
    """The outputs in a default prompt. An element is sent its item, not the whole list again."""
    listers = (step, *(plan.steps[scope.group] for scope in plan.scopes(step.name)))
    listing = [name for each in listers for name in (each.for_each or "").split(".")[2:3]]
    return [name for name in plan.written_dependencies(step.name) if name not in listing]


class _Reader(NamedTuple):
    plan: "Plan"
    step: "Step"
    scopes: tuple[Scope, ...]

    @property
    def inside(self) -> "_Reader":
        own = () if self.step.round else (Scope(self.step.name),)
        return self._replace(scopes=(*own, *self.scopes))

    def written(self) -> Iterator[Read]:
        step = self.step
        if step.gate:
            yield from self._template("gate_message", step.gate.message or step.prompt)
        yield from self._template("prompt", step.prompt)
        if command := step.command or step.check:
            for text in command.templates:
                yield from self._template("command" if step.command else "check", text)
        for id in step.server_ids:
            for tag in self.plan.home_of(step.name).servers[id].param_tags:
                yield from self._template("server", tag)
        yield from self._map("input_map", step.input_map)
        yield from self._map("output_map", step.output_map)
        for written in thaw(step.attachments) or ():
            yield from self._map("attachments", {"file": written})
        yield from self.inside._map("outputs", step.outputs)
        if step.for_each:
            yield from self._path("for_each", step.for_each)
        for where in ("when", "preconditions", "abort_unless", "where", "until"):
            yield from self._conditions(where, getattr(step, where))
        for rule in step.tool_rules:
            yield from self._map("bind", rule.bind)
            yield from self._conditions("rule", rule.conditions)

    def _conditions(self, where: Where, texts: Iterable[str]) -> Iterator[Read]:
        for path in (path for text in texts for path in paths_in(compiled(text))):
            if (where, path.segments[0]) != ("rule", "args"):
                yield from self.tested(where, path.segments)

    def tested(self, where: Where, segments: Segments) -> Iterator[Read]:
        """A path as a condition writes it."""
        root = segments[0]
        is_data = root == "run" or root in self._givers(own=where in ("where", "rule"))
        return (self.data if is_data else self._resource)(where, segments)

    def implicit(self) -> Iterator[Read]:
        plan, step = self.plan, self.step
        yield from (Read("trigger_rule", "settlement", name) for name in step.depends_on)
        if step.execution == "join" and not (step.round and not step.round.number):
            yield from (Read("round", "output", name) for name in step.depends_on)
        elif self.scopes and (scope := self.scopes[0]).round:
            yield Read("round", "previous", join_of(scope.group, scope.round - 1), ("converged",))
        if step.execution == "agent" and step.prompt is None:
            yield from (Read("default_prompt", each) for each in ("description", "quick_start"))
            for name in [
                *shown_by_default(plan, step),
                *["previous"] * any(s.round for s in self.scopes),
            ]:
                yield from self._resource("default_prompt", (name,))
            yield from self._element("default_prompt")
            if not plan.written_dependencies(step.name):
                yield self._params("default_prompt")
        if step.execution not in ("auto", "finalizer"):
            return
        if step.input_map is None and not (step.uses_service or step.tool or step.command):
            yield from self._element("default_input")
            if plan.is_first(step.name):
                yield self._params("default_input")
        if step.runs_code:
            yield self._params("code")
            yield from self._resource("code", ())
        elif not step.acts and step.output_map is None:
            yield from self.passed_through()

    def passed_through(self) -> Iterator[Read]:
        waits_for = self.plan.written_dependencies(self.step.name)
        if self.plan.starts_with_element(self.step.name):
            yield from self._element("pass_through")
        elif not waits_for:
            yield self._params("pass_through")
        elif len(waits_for) == 1:
            yield from self._resource("pass_through", (waits_for[0],))

    def _givers(self, *, own: bool = True) -> dict[str, str]:
        """For `item`, `index` and each `as`: the step or group whose `for_each` gives it."""
        visible, used = self.plan.seen_from(self.step.name, self.scopes)
        groups = (self.plan.steps[scope.group] for scope in reversed(visible) if scope != used)
        return {
            name: each.name
            for each in (*groups, *[self.step] * own)
            if each.for_each
            for name in ("item", "index", each.item_name or "item")
        }

    def _element(self, where: Where) -> list[Read]:
        giver = self._givers().get("item")
        return [Read(where, "item", giver), Read(where, "index", giver)] if giver else []

    def _params(self, where: Where, path: Segments = ()) -> Read:
        """Those of a used workflow are what its `with` made."""
        _, used = self.plan.seen_from(self.step.name, self.scopes)
        return (
            Read(where, "output", used.member(WITH), path)
            if used
            else Read(where, "params", None, path)
        )

    def _map(self, where: Where, written: Json) -> Iterator[Read]:
        for leaf in leaves(written or {}):
            if isinstance(leaf, TemplateLeaf):
                yield from self._template(where, leaf.text)
            elif isinstance(leaf, PathLeaf):
                yield from self._path(where, leaf.text)

    def _template(self, where: Where, text: str | None) -> Iterator[Read]:
        """A loop's variable needs no following: the whole of what it loops over is read."""
        template = parse_template(text or "")
        for use in uses(template):
            yield from self.data(where, use.path.segments)
        if reads_clock(template):
            yield Read(where, "clock")

    def _path(self, where: Where, text: str) -> Iterator[Read]:
        for path in paths_of(text):
            yield from self.data(where, path.segments)

    def data(self, where: Where, segments: Segments) -> Iterator[Read]:
        """A path as a template or an `input_map` writes it."""
        root, rest = segments[0], segments[2:]
        if root == "run":
            yield self._params(where, rest)
        elif root == "context":
            yield from self._resource(where, rest)
        elif root == "workflow":
            yield Read(where, "context_file", ".".join(rest).removesuffix(".raw") or None)
        elif root == "previous":
            yield from self._resource(where, segments)
        elif root in self._givers():
            source: Source = "index" if root == "index" else "item"
            yield Read(where, source, self._givers()[root], segments[1:])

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
        name = self.plan.step_meant(segments[0], self.step.name, self.scopes)
        if source == "output" and segments[0] == "previous" != self.plan.own_name(name):
            source = "previous"
        if self.plan.as_planned(name) in self.plan.steps:
            yield Read(where, source, name, segments[1:])
