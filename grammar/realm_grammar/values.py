"""JSON values: the only kind of data in a plan, an answer or an event."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any, NoReturn, TypeAlias

from realm_grammar.limits import MAX_DEPTH, MAX_VALUE_BYTES, MIB

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def compact(value: Json) -> str:
    """JSON text with no blanks, keys in their own order."""
    return _COMPACT.encode(value)


def abridged(value: Json, width: int = 80) -> str:
    """Give no more of a value than it takes to tell one run or element from another."""
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {abridged(each)}" for key, each in islice(value.items(), 8))
    elif isinstance(value, list) and len(value) > 3:
        value = f"{len(value)} items"
    text: str = value if isinstance(value, str) else compact(value)
    return text if len(text) <= width else text[:width] + "…"


def parse_json(text: str) -> Json:
    """Strict JSON. Raises ValueError for anything else, NaN and runaway nesting included."""
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


class PastLimit(str):
    """A reason that is a limit, and not the kind of a value."""


def why_unstorable(value: object, max_bytes: int = MAX_VALUE_BYTES) -> str | None:
    """Say why a value from outside cannot be recorded as JSON, or None if it can."""
    too_large = PastLimit(f"it is larger than the limit of {max_bytes // MIB} MiB")
    pending: list[tuple[object, int]] = [(value, 1)]
    least_bytes = 0
    while pending:
        item, depth = pending.pop()
        least_bytes += 1 + (len(item) if isinstance(item, str) else 0)
        if least_bytes > max_bytes:
            return too_large
        if isinstance(item, dict | list | tuple):
            if depth > MAX_DEPTH:
                return PastLimit(f"it is nested more than {MAX_DEPTH} levels deep")
            if isinstance(item, dict) and not all(isinstance(key, str) for key in item):
                return "it has a key that is not a string"
            children = item.values() if isinstance(item, dict) else item
            pending.extend((child, depth + 1) for child in children)
        elif isinstance(item, float) and not math.isfinite(item):
            return "it holds NaN or an infinite number, which JSON does not have"
        elif item is not None and not isinstance(item, str | int | float):
            return f"it holds a value of type {type(item).__name__}, which JSON does not have"
    try:
        return too_large if len(compact(value).encode()) > max_bytes else None
    except UnicodeEncodeError:
        return "it holds a lone surrogate, which is not valid Unicode text"
    except ValueError:
        return "it holds an integer with too many digits"


def texts_in(
    value: Json, keys: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each text at any depth, with its keys."""
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, (*keys, key))


def with_texts(value: Json, change: Callable[[str], str]) -> Json:
    """A copy in which each text at any depth is changed."""
    if isinstance(value, dict):
        return {key: with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def weight(value: Json) -> int:
    """About how many bytes a value takes: its characters, and eight for each part."""
    if isinstance(value, dict):
        return 8 + sum(len(key) + weight(item) for key, item in value.items())
    if isinstance(value, list):
        return 8 + sum(map(weight, value))
    return 8 + (len(value) if isinstance(value, str) else 0)


def well_formed(text: str) -> str:
    """The text with each lone surrogate replaced, so that it can be stored and printed."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _refuse_change(*_args: object, **_kwargs: object) -> NoReturn:
    raise TypeError("this value is frozen")


class FrozenDict(dict[str, Any]):
    """A dict that cannot change, and that every JSON library still accepts."""

    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

    def __deepcopy__(self, _memo: object) -> "FrozenDict":
        """pydantic copies a default for each model that it builds."""
        return self


class FrozenList(list[Any]):
    """A list that cannot change, and that every JSON library still accepts."""

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)


def freeze(value: Json) -> Json:
    """A deep copy that cannot change."""
    if isinstance(value, dict):
        return FrozenDict({key: freeze(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return FrozenList([freeze(item) for item in value])
    return value


def thaw(value: Json) -> Json:
    """A deep copy made of plain dicts and lists."""
    if isinstance(value, str):  # Most values are, and the test for a map is slow.
        return value
    if isinstance(value, Mapping):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [thaw(item) for item in value]
    return value
