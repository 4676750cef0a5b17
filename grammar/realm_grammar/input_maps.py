"""The values of `input_map` and its kin: expressions, templates, fixed values and nested maps."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from realm_grammar import expressions as ex
from realm_grammar.diagnostics import KeyPath
from realm_grammar.limits import MAX_MAPPED_BYTES, MIB
from realm_grammar.spelling import nearest
from realm_grammar.syntax.parsing import parse_expression, parsing_once
from realm_grammar.templates.parser import Template, parse_template
from realm_grammar.values import Json, JsonObject, thaw, weight

_MOST_LEVELS = 10
_FORMS = ("$literal", "$first", "$template")
_TAG = re.compile(r"\{[{%]")
_LONE_TAG = re.compile(r"\{\{(?:(?!\{[{%]|\}\}(?!\Z)).)*\}\}", re.DOTALL)
_FIELDS = re.compile(r"""[\w$-]+\.[^|"~<>=]+""")
_HINT = "Text here is an expression, such as 'step.field'. Write fixed text as {$literal: ...}."


@dataclass(frozen=True)
class Fixed:
    keys: KeyPath
    value: Json


@dataclass(frozen=True)
class Formula:
    """Text that is an expression, bare or alone in braces. Its value keeps its type."""

    keys: KeyPath
    text: str

    @property
    def template(self) -> Template:
        """Its body is the one expression. Raises SyntaxFault."""
        return _parse_formula(self.text)

    @property
    def tree(self) -> ex.Expression:
        return next(part for part in self.template.body if isinstance(part, ex.Expression))


@dataclass(frozen=True)
class Text:
    """A template, which gives text."""

    keys: KeyPath
    text: str

    @property
    def template(self) -> Template:
        """Raises SyntaxFault."""
        return parse_template(self.text)


@dataclass(frozen=True)
class First:
    keys: KeyPath
    parts: tuple["Mapped", ...]


@dataclass(frozen=True)
class Items:
    keys: KeyPath
    parts: tuple["Mapped", ...]


@dataclass(frozen=True)
class Record:
    keys: KeyPath
    fields: dict[str, "Mapped"]

    @property
    def parts(self) -> tuple["Mapped", ...]:
        return tuple(self.fields.values())


@dataclass(frozen=True)
class MapFault:
    keys: KeyPath
    message: str
    hint: str
    on_key: bool = False
    did_you_mean: str | None = None


Leaf: TypeAlias = Formula | Text | MapFault
Mapped: TypeAlias = Leaf | Fixed | First | Items | Record


def parse_map(value: Json, keys: KeyPath = ()) -> Mapped:
    """What a value means, as it is written or as a plan has it."""
    if isinstance(value, str):
        return _with_tags(value, keys) if _TAG.search(value) else Formula(keys, value)
    if not isinstance(value, dict):
        return _listed(value, keys)
    if form := next((key for key in value if key.startswith("$")), None):
        return _form(form, value, keys)
    if len(keys) > _MOST_LEVELS:
        message = f"it is nested deeper than the limit of {_MOST_LEVELS} levels"
        return MapFault(keys, message, "Flatten it.", on_key=True)
    return Record(keys, {key: parse_map(item, (*keys, key)) for key, item in value.items()})


def _with_tags(text: str, keys: KeyPath) -> Mapped:
    return Formula(keys, text) if _LONE_TAG.fullmatch(text) else Text(keys, text)


def _listed(value: Json, keys: KeyPath) -> Mapped:
    """All that is in a list stands for itself, but for text with tags."""
    whole: Items | Record
    if isinstance(value, list | tuple):
        whole = Items(keys, tuple(_listed(item, (*keys, n)) for n, item in enumerate(value)))
    elif isinstance(value, dict):
        whole = Record(keys, {key: _listed(item, (*keys, key)) for key, item in value.items()})
    elif isinstance(value, str) and _TAG.search(value):
        return _with_tags(value, keys)
    else:
        return Fixed(keys, value)
    return Fixed(keys, value) if all(isinstance(part, Fixed) for part in whole.parts) else whole


def _form(form: str, value: JsonObject, keys: KeyPath) -> Mapped:
    given, at = value[form], (*keys, form)
    if form not in _FORMS or not keys:
        hint = f"A value may be {', '.join(_FORMS)}. No name may start with '$'."
        return MapFault(at, f"'{form}' is not allowed here", hint, True, nearest(form, _FORMS))
    if (sibling := next((key for key in value if key != form), None)) is not None:
        message = f"'{sibling}' cannot stand beside '{form}'"
        return MapFault((*keys, sibling), message, f"Give '{form}' a map of its own.", True)
    if form == "$literal":
        return Fixed(at, given)
    if form == "$template" and isinstance(given, str):
        return Text(at, given)
    if form == "$first" and isinstance(given, list) and given:
        return First(keys, tuple(parse_map(item, (*at, n)) for n, item in enumerate(given)))
    wanted = "text" if form == "$template" else "a list of values"
    return MapFault(at, f"'{form}' takes {wanted}", f"Give it {wanted}.")


def parse_value(value: Json) -> Mapped:
    """As `parse_map`, for one value of a map, which may be a `$` form."""
    return parse_map(value, ("",))


@parsing_once
def _parse_formula(text: str) -> Template:
    """A field's name may hold nearly anything, as in `item.First Name` or `body.@odata.next`."""
    if _TAG.match(text):
        return parse_template(text)
    may_be_fields = _FIELDS.fullmatch(text) and not text.rstrip().endswith(tuple("+-*/("))
    try:
        tree = parse_expression(text, 0, len(text), _HINT)
    except ex.SyntaxFault:
        if not may_be_fields:
            raise
        return Template(text, (ex.dotted_path(text),))
    roots = {path.segments[0] for path in ex.paths_in(tree) if len(path.segments) == 1}
    has_words = may_be_fields and "[" not in text and roots - {"item", "index"}
    return Template(text, (ex.dotted_path(text) if has_words else tree,))


def leaves(node: Mapped) -> Iterator[Leaf]:
    """What a map reads, and what is wrong with its form."""
    if isinstance(node, First | Items | Record):
        yield from (leaf for part in node.parts for leaf in leaves(part))
    elif not isinstance(node, Fixed):
        yield node


def as_json(node: Mapped, spelt: Callable[[Formula | Text], str], in_list: bool = False) -> Json:
    """A sound map as a plan has it, with one spelling for each meaning."""
    match node:
        case Fixed(_, value):
            return value if in_list else {"$literal": value}
        case Text():
            return spelt(node) if in_list else {"$template": spelt(node)}
        case Formula():
            text = spelt(node)
            return text if in_list else _without_braces(text)
        case First(_, parts):
            return {"$first": [as_json(part, spelt) for part in parts]}
        case Items(_, parts):
            return [as_json(part, spelt, True) for part in parts]
    assert isinstance(node, Record)
    names = node.fields if in_list else sorted(node.fields)
    return {name: as_json(node.fields[name], spelt, in_list) for name in names}


def _without_braces(text: str) -> str:
    tree = Formula((), text).tree
    is_plain = isinstance(tree, ex.Path) and "[" not in text
    return text[tree.start : tree.end] if is_plain else text


class TooLarge(Exception):
    """The text says which limit a map's value would pass."""


def resolve(
    node: Mapped,
    compute: Callable[[Formula | Text], Json],
    most_bytes: float = MAX_MAPPED_BYTES,
    instead: Callable[[Mapped], Json] = lambda part: ex.MISSING,
) -> Json:
    """A sound map's value. A part that has none is left out, or has what `instead` gives.

    Raises TooLarge.
    """
    room = most_bytes

    def filled(part: Mapped) -> Json:
        return instead(part) if (found := resolved(part)) is ex.MISSING else found

    def resolved(node: Mapped) -> Json:
        nonlocal room
        match node:
            case Fixed(_, value):
                return thaw(value)
            case Formula() | Text():
                found = thaw(compute(node))
                if (room := room - weight(found)) < 0:
                    raise TooLarge(f"It is larger than the limit of {most_bytes / MIB:g} MiB")
                return found
            case First(_, parts):
                # A null that a path leads to is no value, but one that the author wrote is.
                values = ((resolved(part), isinstance(part, Formula)) for part in parts)
                there = (v for v, is_read in values if not (v is None and is_read))
                return next((value for value in there if value is not ex.MISSING), ex.MISSING)
            case Items(_, parts):
                return [value for value in map(filled, parts) if value is not ex.MISSING]
        assert isinstance(node, Record)
        pairs = ((name, filled(part)) for name, part in node.fields.items())
        return {name: value for name, value in pairs if value is not ex.MISSING}

    return resolved(node)
