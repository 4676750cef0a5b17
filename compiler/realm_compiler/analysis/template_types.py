"""The one checker of conditions, maps and templates: blocks, and the names that they bind."""

from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.filter_types import FilterTyper
from realm_compiler.analysis.keys import indexed
from realm_compiler.analysis.references import Scope
from realm_compiler.analysis.typing_rules import OF_KIND
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.schemas.types import ANY, Member, Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import Entries, Filter, Index, Indexed, Is, MapOf
from realm_grammar.templates import Template
from realm_grammar.templates.parser import Body, For, If, Set

_LOOP = Type.record(
    dict.fromkeys(("index", "index0", "revindex", "revindex0", "length"), "integer")
    | dict.fromkeys(("first", "last"), "boolean")
)
_LOOP_HINT = "Loop over a list, or over a map with 'for key, value in map.items()'."


def _with(scope: Scope, variables: dict[str, Type]) -> Scope:
    """The scope with these names too, and with those that are added to them later."""
    outer: Any = scope.variables
    layers = outer.maps if isinstance(outer, ChainMap) else [outer]
    return replace(scope, variables=ChainMap(variables, *layers))


@dataclass(eq=False, repr=False)
class Typer(FilterTyper):
    doubts: dict[str, list[Diagnostic]] = field(default_factory=dict)
    """Warnings that the value of a `set` may be absent, held until its name is read untested."""

    def body(self, body: Body, scope: Scope) -> dict[str, Type]:
        """Gives the names that it sets."""
        assigned: dict[str, Type] = {}
        scope = _with(scope, assigned)
        for node in body:
            match node:
                case If():
                    assigned |= self._branches(node, scope)
                case Set():
                    assigned |= self._set(node, scope)
                case For():
                    self._loop(node, scope)
                case ex.Expression():
                    self.expression(node, scope)
        return assigned

    def _branches(self, node: If, scope: Scope) -> dict[str, Type]:
        inner, ends = scope, []
        for test, branch in node.branches:
            self.expression(test, inner, lenient=True)
            paths = list(ex.paths_in(test))
            ends.append(self.body(branch, inner.testing(paths)))
            inner = inner.falling_back(paths)
        ends.append(self.body(node.otherwise, inner))
        types: dict[str, list[Type]] = {}
        for name, type in (each for end in ends for each in end.items()):
            types.setdefault(name, []).append(type)
        for name, found in types.items():
            if len(found) < len(ends) and name in scope.variables:
                found.append(scope.variables[name])
        return {name: Type.either(found) for name, found in types.items()}

    def _set(self, node: Set, scope: Scope) -> dict[str, Type]:
        if isinstance(node.value, tuple):
            self.body(node.value, scope)
            return {node.names[0]: OF_KIND["string"]}
        before = len(self.faults)
        type = self.expression(node.value, scope)
        found = self.faults[before:]
        doubts = [each for each in found if each.code == Code.TEMPLATE_PATH_UNCERTAIN]
        self.faults[before:] = [each for each in found if each not in doubts]
        self.doubts[node.names[0]] = doubts
        # A constant is a setting that its author may change, so comparing with it is no mistake.
        if isinstance(node.value, ex.Literal):
            type = OF_KIND.get(ex.json_type(node.value.value), ANY)
        return self._named(node.names, type, node.value)

    def _named(self, names: tuple[str, ...], type: Type, at: ex.Expression) -> dict[str, Type]:
        if len(names) == 1:
            return {names[0]: type}
        if "array" not in type.kinds or (type.added and len(names) != 2):
            message = f"'{self.label}' cannot take {len(names)} values from {type}"
            self.report(Code.LOOP_WRONG_TYPE, (at.start, at.end), message, _LOOP_HINT)
        members = (type.member(str(place)) for place in range(len(names)))
        return {name: each.type if each else ANY for name, each in zip(names, members, strict=True)}

    def _loop(self, node: For, scope: Scope) -> None:
        listed, is_entries = node.source, isinstance(node.source, Entries)
        listed = listed.operand if isinstance(listed, Entries) else listed
        tested = list(ex.paths_in(node.test)) if node.test else []
        source = self.expression(listed, scope.testing(tested), lenient=bool(node.otherwise))
        wanted = (
            {"object"} if is_entries else {"array", "object"} if len(node.names) == 1 else {"array"}
        )
        if source.kinds.isdisjoint(wanted):
            message = f"'{self.label}' loops over {source}"
            self.report(Code.LOOP_WRONG_TYPE, (listed.start, listed.end), message, _LOOP_HINT)
        item = source.element if source.kinds & wanted == {"array"} else ANY
        inner = _with(scope, self._named(node.names, item, listed))
        if node.test:
            self.expression(node.test, inner, lenient=True)
        neighbours = dict.fromkeys(("previtem", "nextitem"), Member(item, "unknown"))
        self.body(
            node.body, _with(inner.testing(tested), {"loop": replace(_LOOP, added=neighbours)})
        )
        self.body(node.otherwise, scope)

    def expression(self, node: ex.Expression, scope: Scope, *, lenient: bool = False) -> Type:
        if isinstance(node, ex.Path) and not lenient and node.segments[:1] not in scope.tested:
            self.faults += self.doubts.pop(node.segments[0], ())
        match node:
            case Indexed() if self._is_text(node.owner, scope):
                self.expression(node.owner, scope, lenient=lenient)
                return OF_KIND["string"]
            case Filter():
                is_default = node.name == "default"
                given = self.expression(node.operand, scope, lenient=lenient or is_default)
                scope = scope.falling_back(list(ex.paths_in(node.operand))) if is_default else scope
                arguments = [self.expression(x, scope, lenient=lenient) for x in node.arguments]
                return self.filtered(node, given, arguments)
            case Index():
                owner, key = (self.expression(x, scope, lenient=lenient) for x in node.children)
                return indexed(self, node, owner, key)
            case MapOf(keys, values):
                types = [self.expression(x, scope, lenient=lenient) for x in values + keys]
                names = [str(key.value) for key in keys if isinstance(key, ex.Literal)]
                if len(names) < len(keys) or not keys:
                    return Type.of({"type": "object"})
                members = {name: Member(t, "sure") for name, t in zip(names, types, strict=False)}
                return replace(Type.record({}), added=members)
            case Is(operand, test, others):
                given, *_ = [self.expression(x, scope, lenient=True) for x in (operand, *others)]
                self.tested(test, given, next(iter(others), None), node)
                return OF_KIND["boolean"]
        return super().expression(node, scope, lenient=lenient)

    def _is_text(self, path: ex.Path, scope: Scope) -> bool:
        aside = replace(self, faults=[])
        return aside.type_of(path, scope, may_be_absent=True).kinds - {"null"} == {"string"}

    def formula(self, template: Template, *, lenient: bool = False) -> Type:
        """For the text of a map, whose body is one expression."""
        [tree] = (part for part in template.body if isinstance(part, ex.Expression))
        return self.expression(tree, Scope(), lenient=lenient)

    def _listed_by(self, step: DeclaredStep) -> Type:
        return listed_by(self.workflow, step)


def listed_by(workflow: Analysed, step: DeclaredStep) -> Type:
    """The type of a step's `for_each`."""
    if isinstance(written := step.fields.for_each, list):
        kinds = sorted(set(map(ex.json_type, written)))
        return Type.list_of(Type.of({"type": kinds}))
    template = step.templates.get(("for_each",))
    if not (isinstance(template, Template) and ("for_each",) in step.formulas):
        return ANY
    listed = Typer(workflow, step, ("for_each",), "input_map").formula(template)
    [path] = (part for part in template.body if part)
    if isinstance(path, ex.Path):
        match workflow.long_form(path.segments, step, ("for_each",)):
            case ["context", "resources", name, "results"]:
                source = workflow.outputs.of(workflow.step_named(name, step))
                if "failures" in source.names:  # Elements with no result are left out.
                    return Type.list_of(listed.element.without_null)
    return listed
