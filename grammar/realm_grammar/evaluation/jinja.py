"""Calls Jinja's own filters and tests, on JSON data only. Jinja is loaded at the first call."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from realm_grammar.evaluation.spec import Absent, IllTyped
from realm_grammar.evaluation.text import checked_number
from realm_grammar.evaluation.truth import is_so
from realm_grammar.expressions import MISSING, Group, json_type, lookup
from realm_grammar.values import Json

NUMBER_TESTS = ("odd", "even", "divisibleby")
EQUALITY_TESTS = ("eq", "equalto", "==")
_OF_ONE = "defined undefined none boolean true false integer float number string mapping sequence"
_SPELLINGS = ("== eq equalto", "!= ne", "> gt greaterthan", ">= ge", "< lt lessthan", "<= le", "in")
COMPARISONS = {name: names.split()[0] for names in _SPELLINGS for name in names.split()}
TESTS = dict.fromkeys(f"{_OF_ONE} iterable odd even lower upper".split(), 0)
"""Each test, with the number of its arguments."""
TESTS |= dict.fromkeys(("divisibleby", "sameas", *COMPARISONS), 1)


@cache
def _environment() -> Any:
    from jinja2 import Environment, StrictUndefined

    class DataOnly(Environment):
        def getitem(self, obj: Json, argument: Any) -> Json:
            """Jinja's own would fall back on the attributes of a Python object."""
            found = lookup(obj, (str(argument),))
            return StrictUndefined() if found is MISSING else found

    return DataOnly()


def call(name: str, value: Json, /, *arguments: Json, **keywords: Json) -> Json:
    from jinja2 import TemplateError

    try:
        return _as_json(_environment().call_filter(name, value, arguments, keywords), 3)
    except TemplateError:
        raise IllTyped("needs a field that an item lacks") from None
    except (TypeError, ValueError, LookupError, AssertionError):
        raise IllTyped("cannot work with these values") from None


def _as_json(value: Any, levels: int) -> Json:
    """Jinja makes generators, tuples and markup, and only in the top levels of a result."""
    if hasattr(value, "__html__"):
        return str(value)
    if isinstance(value, int | float):
        return checked_number(value)
    if isinstance(value, str | Mapping | Group | None) or not levels:
        return value
    assert isinstance(value, Iterable)
    items = [_as_json(item, levels - 1) for item in value]
    return Group(items) if hasattr(value, "grouper") else items


def filled(items: list[Json]) -> list[Json]:
    if not items:
        raise Absent("is given an empty list")
    return items


def check_test(name: str, count: int) -> None:
    if name not in TESTS:
        raise IllTyped("names no test")
    if count != TESTS[name]:
        raise IllTyped(f"needs {TESTS[name]} argument(s) for the test '{name}', and has {count}")


def passes(name: str, value: Json, *arguments: Json) -> bool:
    if operator := COMPARISONS.get(name):
        return is_so(operator, value, arguments[0])
    if value is MISSING:
        return name == "undefined"
    if name in ("defined", "undefined", "none"):
        return value is None if name == "none" else name == "defined"
    # Given text, these would format it, at any width.
    if name in NUMBER_TESTS and {json_type(each) for each in (value, *arguments)} != {"number"}:
        raise IllTyped(f"needs numbers for the test '{name}'")
    try:
        return bool(_environment().tests[name](value, *arguments))
    except (TypeError, ArithmeticError):
        raise IllTyped(f"cannot use the test '{name}' on these values") from None
