"""Whether an event that was read from outside has the types that its class declares."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict

from realm_runtime.interpreter.events import Event

_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def mistyped_field(event: Event) -> str | None:
    hints = _hints(type(event))
    return next((name for name in hints if not _fits(getattr(event, name), hints[name])), None)


def _fits(value: object, hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        hints = _hints(hint)
        return isinstance(value, dict) and all(_fits(value.get(key), hints[key]) for key in hints)
    if origin is None:
        return hint is Any or type(value) is hint or (hint, type(value)) == (float, int)
    if origin is Literal:
        return value in parts
    if origin is list:
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    return any(_fits(value, part) for part in parts)
