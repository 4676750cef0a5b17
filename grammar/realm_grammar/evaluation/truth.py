"""When a test of values holds, in conditions and templates alike, and when it has no answer."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from realm_grammar.expressions import MEMBERSHIPS, MISSING, SEARCHES, compare, json_type, truthy
from realm_grammar.locations import is_under
from realm_grammar.values import Json

_Part = TypeVar("_Part")

_SCALARS = {"string", "number", "boolean"}
_WORDS = {
    "null": "a missing value",
    "string": "text",
    "number": "a number",
    "boolean": "a boolean",
    "array": "a list",
    "object": "a map",
}


class Undecidable(Exception):
    """The text says why. It names types and never values, which may be secret."""


def first_that_is(
    outcome: bool, parts: Iterable[_Part], test: Callable[[_Part], bool]
) -> _Part | None:
    """If there is none, but one might be, raises its Undecidable."""
    doubt = None
    for part in parts:
        try:
            if test(part) == outcome:
                return part
        except Undecidable as error:
            doubt = doubt or error
    if doubt:
        raise doubt
    return None


def in_words(value: Json) -> str:
    return _WORDS[json_type(value)]


def is_true(value: Json) -> bool:
    """Judge a value that stands alone as a test. Raises Undecidable."""
    if isinstance(value, str) and len(value) < 20 and value.strip().lower() in ("false", "0"):
        raise Undecidable("it tests text that spells false or 0")
    return truthy(value)


def is_so(operator: str, left: Json, right: Json, is_negated: bool = False) -> bool:
    """Judge a comparison. Raises Undecidable."""
    if operator in ("==", "!="):
        _require_alike([left], [right])
    elif operator in MEMBERSHIPS:
        _require_search(right, [left], is_negated != (operator == "not in"))
    elif operator == "contains":
        _require_search(left, _listed(right), is_negated)
    elif operator in SEARCHES and json_type(left) == "null":
        _require_search(left, [], is_negated)
    elif operator == "subset_of":
        _require("array", left, right)
        _require_alike(left, right)
    elif operator in SEARCHES:
        _require("string", left, *_listed(right))
        if operator == "under" and {is_under(left, each) for each in _listed(right)} == {None}:
            raise Undecidable("it cannot tell where the path leads")
    else:
        _require("number", left, right)
    return compare(operator, left, right)


def _listed(value: Json) -> list[Json]:
    return list(value) if json_type(value) == "array" else [value]


def _require(kind: str, *values: Json) -> None:
    for value in values:
        if json_type(value) != kind:
            raise Undecidable(f"it needs {_WORDS[kind]}, and is given {in_words(value)}")


def _require_alike(values: list[Json], others: list[Json]) -> None:
    """Text may spell a number or a boolean, and a number may stand for a boolean."""
    theirs = _SCALARS.intersection(map(json_type, {type(x): x for x in others}.values()))
    if theirs and (unlike := _SCALARS.intersection(map(json_type, values)) - theirs):
        raise Undecidable(f"it compares {_WORDS[min(unlike)]} with {_WORDS[min(theirs)]}")


def _require_search(within: Json, sought: list[Json], is_negated: bool) -> None:
    kind = json_type(within)
    if kind == "array":
        _require_alike(sought, within)
    elif kind in ("string", "object"):
        _require("string", *(each for each in sought if each is not MISSING and each is not None))
    elif kind != "null" or is_negated:
        # Nothing is found in a missing value, but that does not show that it is absent.
        raise Undecidable(f"it looks inside {_WORDS[kind]}")
