"""`input_map`: paths, nested maps, and the `$` forms."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from realm_grammar.diagnostics import KeyPath
from realm_grammar.expressions import MISSING
from realm_grammar.keyed_paths import value_at
from realm_grammar.limits import MAX_MAPPED_BYTES, MIB
from realm_grammar.models import describe
from realm_grammar.spelling import nearest
from realm_grammar.values import Json, JsonObject, thaw, weight

_MOST_LEVELS = 10
_FORMS = ("$literal", "$first", "$template")


@dataclass(frozen=True)
class PathLeaf:
    keys: KeyPath
    text: str


@dataclass(frozen=True)
class TemplateLeaf:
    keys: KeyPath
    text: str


@dataclass(frozen=True)
class MapFault:
    keys: KeyPath
    message: str
    hint: str
    on_key: bool = False
    did_you_mean: str | None = None


Leaf: TypeAlias = PathLeaf | TemplateLeaf | MapFault


def leaves(value: Json, keys: KeyPath = ()) -> Iterator[Leaf]:
    """What a map as written reads, and what is wrong with its form."""
    if isinstance(value, str):
        if "{{" in value:
            hint = "Write the bare path, or the text as {$template: ...}."
            yield MapFault(keys, "a path is not a template", hint)
        else:
            yield PathLeaf(keys, value)
    elif not isinstance(value, dict):
        message = f"a value must be a path or a map, but found {describe(value)}"
        yield MapFault(keys, message, "Write a fixed value as {$literal: ...}.")
    elif form := next((key for key in value if key.startswith("$")), None):
        yield from _form_leaves(form, value, keys)
    elif len(keys) > _MOST_LEVELS:
        message = f"it is nested deeper than the limit of {_MOST_LEVELS} levels"
        yield MapFault(keys, message, "Flatten it.", on_key=True)
    else:
        for key, item in value.items():
            yield from leaves(item, (*keys, key))


def _form_leaves(form: str, value: JsonObject, keys: KeyPath) -> Iterator[Leaf]:
    if form not in _FORMS or not keys:
        hint = f"A value may be {', '.join(_FORMS)}. No name may start with '$'."
        yield MapFault(
            (*keys, form), f"'{form}' is not allowed here", hint, True, nearest(form, _FORMS)
        )
    elif (sibling := next((key for key in value if key != form), None)) is not None:
        message = f"'{sibling}' cannot stand beside '{form}'"
        yield MapFault((*keys, sibling), message, f"Give '{form}' a map of its own.", True)
    elif form == "$template" and isinstance(value[form], str):
        yield TemplateLeaf((*keys, form), value[form])
    elif form == "$first" and isinstance(value[form], list) and value[form]:
        for index, item in enumerate(value[form]):
            yield from leaves(item, (*keys, form, index))
    elif form != "$literal":
        wanted = "text" if form == "$template" else "a list of paths"
        yield MapFault((*keys, form), f"'{form}' takes {wanted}", f"Give it {wanted}.")


def normalised(value: Json) -> Json:
    """Keys sorted, except inside a literal, which is passed on as it was written."""
    if isinstance(value, list):
        return [normalised(item) for item in value]
    if not isinstance(value, dict) or "$literal" in value:
        return value
    return {key: normalised(value[key]) for key in sorted(value)}


class TooLarge(Exception):
    """The text says which limit a map's value would pass."""


def resolve(
    value: Json,
    data: Mapping[str, Json],
    render: Callable[[str], Json],
    most_bytes: float = MAX_MAPPED_BYTES,
    instead: Callable[[str, Json], Json] = lambda key, written: MISSING,
) -> Json:
    """A sound map's value. A key that has none is left out, or has what `instead` gives.

    Raises TooLarge.
    """
    room = most_bytes

    def counted(found: Json) -> Json:
        nonlocal room
        if (room := room - weight(found)) < 0:
            raise TooLarge(f"It is larger than the limit of {most_bytes / MIB:g} MiB")
        return found

    def resolved(value: Json) -> Json:
        if isinstance(value, str):
            return counted(thaw(value_at(data, value)))
        if "$literal" in value:
            return thaw(value["$literal"])
        if "$template" in value:
            return counted(render(value["$template"]))
        if "$first" in value:
            for item in value["$first"]:
                found = resolved(item)
                # A null that a path leads to is no value, but one that the author wrote is.
                if found is not MISSING and not (found is None and isinstance(item, str)):
                    return found
            return MISSING
        found_by_key = ((key, resolved(item)) for key, item in value.items())
        items = ((k, instead(k, value[k]) if v is MISSING else v) for k, v in found_by_key)
        return {key: item for key, item in items if item is not MISSING}

    return resolved(value)
