"""Immutable values that are quick to define and to make.

A frozen dataclass compiles six methods when it is defined, and the compiler has some seventy: a
fifth of `realm validate`'s start. A record compiles one. The type checker keeps it unchanged.
"""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: _Class) -> _Class:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or one is made from its signature, slowly.
    made: Any = dataclass(eq=False, repr=False)(cls)
    made._compared = tuple(each.name for each in fields(made) if each.compare)
    made.__eq__, made.__hash__, made.__repr__ = _equals, _hash, _repr
    return cls


def _values(self: Any) -> tuple[Any, ...]:
    return tuple([getattr(self, name) for name in self._compared])


def _equals(self: Any, other: Any) -> bool:
    return type(self) is type(other) and _values(self) == _values(other)


def _hash(self: Any) -> int:
    return hash(_values(self))


def _repr(self: Any) -> str:
    shown = (f"{name}={getattr(self, name)!r}" for name in self._compared)
    return f"{type(self).__name__}({', '.join(shown)})"
