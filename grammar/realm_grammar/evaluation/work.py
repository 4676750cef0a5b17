"""Counts the work of one rendering, and does none of it twice."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from realm_grammar.evaluation.text import RenderLimit
from realm_grammar.values import Json

_MAX_OPERATIONS = 1_000_000
_CHARS_PER_OPERATION = 32

_SCALARS = (int, float, type(None))

_T = TypeVar("_T")


class Work:
    def __init__(self) -> None:
        self.operations = 0
        self._done: dict[tuple[object, ...], tuple[Any, object]] = {}

    def check(self) -> None:
        if self.operations > _MAX_OPERATIONS:
            message = f"Rendering takes more than the limit of {_MAX_OPERATIONS:,} operations"
            raise RenderLimit(message)

    def handle(self, value: Json, times: int = 1) -> Json:
        """Counts a value that is made, or read from end to end."""
        self.operations += 1
        if isinstance(value, str):
            self.operations += len(value) // _CHARS_PER_OPERATION
        elif not isinstance(value, _SCALARS):
            self.operations += times * self.once(_chars, value) // _CHARS_PER_OPERATION
        if self.operations > _MAX_OPERATIONS:
            self.check()
        return value

    def once(self, function: Callable[..., _T], *inputs: Json) -> _T:
        """Loops reach a limit by meeting the same values again, so this keeps that quick."""
        if len(inputs) == 1:
            key: tuple[object, ...] = (
                function,
                inputs[0] if type(inputs[0]) is str else id(inputs[0]),
            )
        else:
            key = function, *[each if type(each) is str else id(each) for each in inputs]
        if (done := self._done.get(key)) is None:
            # The inputs are kept so that their ids are not given to other values.
            done = self._done[key] = function(*inputs), inputs
        result: _T = done[0]
        return result


def _chars(value: Json) -> int:
    return len(str(dict(value) if isinstance(value, Mapping) else value))
