"""The untrusted text in what a template or a map makes. A test of a value passes none on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from realm_compiler.taint.values import CLEAN, Value, either, list_of, mixed, record
from realm_grammar import expressions as ex
from realm_grammar import input_maps as maps
from realm_grammar.evaluation.filters import KEEPS_ITEMS
from realm_grammar.expressions import Filter, Index, Is
from realm_grammar.templates import parse_template
from realm_grammar.templates.parser import Body, For, If, Set
from realm_grammar.values import Json

Lookup: TypeAlias = Callable[[Sequence[str]], Value]

_MEASURES = {"count", "length", "wordcount", "int", "float", "round", "floor", "ceil", "abs"}


def of_template(text: str, lookup: Lookup) -> Value:
    return _Reader(lookup).body(parse_template(text).body, {}) if "{" in text else CLEAN


def of_map(written: Json, lookup: Lookup) -> Value:
    return _of_mapped(maps.parse_value(written), lookup)


def _of_mapped(node: maps.Mapped, lookup: Lookup) -> Value:
    match node:
        case maps.Formula():
            return _Reader(lookup).value(node.tree, {})
        case maps.Text(_, text):
            return of_template(text, lookup)
        case maps.First(_, parts):
            return either(_of_mapped(each, lookup) for each in parts)
        case maps.Items(_, parts):
            return list_of(either(_of_mapped(each, lookup) for each in parts))
        case maps.Record(_, fields):
            return record({name: _of_mapped(each, lookup) for name, each in fields.items()})
    return CLEAN


def items_of(value: Value) -> Value:
    """What a loop gives. Those of a map are its keys, which may be text themselves."""
    return value.at(None) if value.is_list else value.opaque


def _unapproved(value: Value) -> Value:
    """What may be calculated from a person's choice is no longer that choice."""
    return replace(value, approval=None)


class _Reader:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup

    def body(self, body: Body, names: dict[str, Value]) -> Value:
        shown: list[Value] = []
        for node in body:
            match node:
                case If():
                    bodies = (*(each for _, each in node.branches), node.otherwise)
                    shown += (self.body(each, names) for each in bodies)
                case For():
                    item = items_of(self.value(node.source, names))
                    loop = record({"previtem": item, "nextitem": item})
                    own = dict.fromkeys(node.names, item.opaque if node.names[1:] else item)
                    shown.append(self.body(node.body, names | own | {"loop": loop}))
                    shown.append(self.body(node.otherwise, dict(names)))
                case Set():
                    self._set(node, names)
                case ex.Expression():
                    shown.append(self.value(node, names))
        return mixed(shown)

    def _set(self, node: Set, names: dict[str, Value]) -> None:
        """It may stand in a branch that is not taken, so what the name meant still counts."""
        given = (
            self.body(node.value, dict(names))
            if isinstance(node.value, tuple)
            else self.value(node.value, names)
        )
        for name in node.names:
            before = names.get(name) or self._lookup([name])
            names[name] = either([before, given.opaque if node.names[1:] else given])

    def value(self, node: ex.Expression, names: dict[str, Value]) -> Value:
        match node:
            case ex.Path(segments):
                known = names.get(segments[0])
                return known.at(*segments[1:]) if known else self._lookup(segments)
            case ex.Choice(_, then, otherwise):
                return _unapproved(either(self.value(each, names) for each in (then, otherwise)))
            case ex.Binary("and" | "or"):
                return _unapproved(either(self.value(each, names) for each in node.children))
            case ex.Not() | Is():
                return CLEAN
            case ex.Binary(operator) if operator != "~":
                return CLEAN
            case ex.ListOf(items):
                return list_of(either(self.value(each, names) for each in items))
            case Index(operand, ex.Literal(str(key))):
                return self.value(operand, names).at(key)
            case Index(operand):
                return self.value(operand, names).at(None)
            case Filter():
                return self._filtered(node, self.value(node.operand, names), names)
        return mixed(self.value(each, names) for each in node.children)

    def _filtered(self, node: Filter, value: Value, names: dict[str, Value]) -> Value:
        arguments = [self.value(each, names) for each in node.arguments]
        match node.name, node.keywords, node.arguments:
            case name, _, _ if name in _MEASURES:
                return mixed(arguments)
            case "default", _, _:
                return _unapproved(either([value, *arguments]))
            case name, _, _ if name in KEEPS_ITEMS and (name != "[:]" or value.is_list):
                return list_of(items_of(value))
            case "first" | "last", _, _:
                return items_of(value)
            case ("pluck", _, (ex.Literal(str(key)),)) | (
                "map",
                ("attribute",),
                (ex.Literal(str(key)),),
            ):
                return list_of(items_of(value).at(*(key.split(".") if node.keywords else [key])))
        return mixed([value, *arguments])
