"""The values of `input_map` and its kin: expressions, templates, fixed values and nested maps."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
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
_FIELDS = re.compile(r"[\w$-]+\..+")
_OPERATOR = re.compile(r"""[|"]|\s([-+*/%~<>=!]+|if|and|or)(\s|$)""")
_NUMBER_OR_FLAG = re.compile(r"[-+*/%.0-9]+|true|false|null|none", re.IGNORECASE)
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
    is_stored: bool = True
    """In a plan, a calculation is in braces, and bare text is a path whatever signs it holds."""

    @property
    def template(self) -> Template:
        """Its body is the one expression. Raises SyntaxFault."""
        if _TAG.match(self.text):
            return parse_template(self.text)
        return (_stored_path if self.is_stored else _written_formula)(self.text)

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


def parse_map(value: Json, keys: KeyPath = (), is_stored: bool = True) -> Mapped:
    """What a value means, as a plan has it or as it was written."""
    if isinstance(value, str):
        return _with_tags(value, keys) if _TAG.search(value) else Formula(keys, value, is_stored)
    if not isinstance(value, dict):
        return parse_templated(value, keys)
    if form := next((key for key in value if key.startswith("$")), None):
        return _form(form, value, keys, is_stored)
    if len(keys) > _MOST_LEVELS:
        message = f"it is nested deeper than the limit of {_MOST_LEVELS} levels"
        return MapFault(keys, message, "Flatten it.", on_key=True)
    return Record(keys, {k: parse_map(v, (*keys, k), is_stored) for k, v in value.items()})


def _with_tags(text: str, keys: KeyPath) -> Mapped:
    if text.startswith("{{") and text.endswith("}}"):
        with suppress(ex.SyntaxFault):
            if len(parse_template(text).body) == 3:  # The tag, and no text on either side.
                return Formula(keys, text)
    return Text(keys, text)


def parse_templated(value: Json, keys: KeyPath) -> Mapped:
    """In a list, a request or a file's content, all stands for itself but text with tags."""
    whole: Items | Record
    if isinstance(value, list | tuple):
        whole = Items(
            keys, tuple(parse_templated(item, (*keys, n)) for n, item in enumerate(value))
        )
    elif isinstance(value, dict):
        whole = Record(
            keys, {key: parse_templated(item, (*keys, key)) for key, item in value.items()}
        )
    elif isinstance(value, str) and _TAG.search(value):
        return _with_tags(value, keys)
    else:
        return Fixed(keys, value)
    return Fixed(keys, value) if all(isinstance(part, Fixed) for part in whole.parts) else whole


def _form(form: str, value: JsonObject, keys: KeyPath, is_stored: bool) -> Mapped:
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
    if form == "$template" and is_stored:
        return parse_templated(given, at)
    if form == "$first" and isinstance(given, list) and given:
        return First(keys, tuple(parse_map(v, (*at, n), is_stored) for n, v in enumerate(given)))
    wanted = "text" if form == "$template" else "a list of values"
    return MapFault(at, f"'{form}' takes {wanted}", f"Give it {wanted}.")


def as_mapped(templated: Json) -> Json:
    """The value of a stored map that means what `parse_templated` makes of this one."""
    if not isinstance(templated, str):
        return {"$template": templated}
    return templated if _TAG.search(templated) else {"$literal": templated}


def parse_value(value: Json) -> Mapped:
    """As `parse_map`, for one value of a map, which may be a `$` form."""
    return parse_map(value, ("",))


@parsing_once
def _written_formula(text: str) -> Template:
    """A field's name may hold nearly anything, as in `item.First Name` or `body.@odata.next`."""
    try:
        tree = parse_expression(text, 0, len(text), _HINT)
    except ex.SyntaxFault:
        if _OPERATOR.search(text) or not _FIELDS.fullmatch(text):
            raise
        return Template(text, (ex.dotted_path(text),))
    if _NUMBER_OR_FLAG.fullmatch(text):
        hint = f"For the text, write {{$literal: '{text}'}}. For a value, leave out the quotes."
        raise ex.SyntaxFault(f"'{text}' could be text or a value", hint, 0, len(text))
    if "}}" in text and not isinstance(_with_tags(_in_braces(text), ()), Formula):
        at, hint = text.index("}}"), "Put a blank between the braces."
        raise ex.SyntaxFault("'}}' would end a tag", hint, at, at + 2)
    return Template(text, (tree,))


@parsing_once
def _stored_path(text: str) -> Template:
    with suppress(ex.SyntaxFault):
        if "[" in text and _is_path(tree := parse_expression(text, 0, len(text), _HINT)):
            return Template(text, (tree,))
    return Template(text, (ex.dotted_path(text),))


def _is_path(node: ex.Expression) -> bool:
    if isinstance(node, ex.Index):
        return _is_path(node.operand) and (isinstance(node.key, ex.Literal) or _is_path(node.key))
    return isinstance(node, ex.Path)


def _in_braces(text: str) -> str:
    return f"{{{{ {text} }}}}"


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
            return text if in_list else _as_stored(text)
        case First(_, parts):
            return {"$first": [as_json(part, spelt) for part in parts]}
        case Items(_, parts):
            return [as_json(part, spelt, True) for part in parts]
    assert isinstance(node, Record)
    names = node.fields if in_list else sorted(node.fields)
    return {name: as_json(node.fields[name], spelt, in_list) for name in names}


def _as_stored(text: str) -> str:
    if _TAG.match(text):
        if "-" in (text[2], text[-3]):
            return text
        text = text[2:-2].strip()
    tree = None if _NUMBER_OR_FLAG.fullmatch(text) else _written_formula(text).body[0]
    if tree == _stored_path(text).body[0]:
        return text
    return _in_braces(text.strip())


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
