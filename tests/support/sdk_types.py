"""Checks a request's body against the types that its SDK declares, unknown keys included."""

import types
import typing
from collections.abc import Iterable
from functools import cache

import typing_extensions as extensions

_hints = cache(extensions.get_type_hints)


def fits(value, kind):
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, part) for part in parts)
    if origin in (typing.Literal, extensions.Literal):
        return value in parts
    if extensions.is_typeddict(kind):
        hints = _hints(kind)
        return (
            isinstance(value, dict)
            and _required(kind) <= value.keys() <= hints.keys()
            and all(fits(each, hints[key]) for key, each in value.items())
        )
    if origin is dict:
        return isinstance(value, dict)
    if origin in (list, Iterable) or getattr(origin, "__name__", "").startswith("Sequence"):
        return isinstance(value, list) and all(fits(each, parts[0]) for each in value)
    return isinstance(value, int | float if kind is float else origin or kind)


@cache
def _required(kind):
    hints = extensions.get_type_hints(kind, include_extras=True)
    return {key for key, hint in hints.items() if typing.get_origin(hint) is extensions.Required}
