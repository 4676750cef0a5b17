"""Keeps CPython from mapping and unmapping memory on each call of a function in a loop.

It holds frames in chunks of 16 KiB, and frees a chunk as soon as its first frame returns. A loop
whose calls cross a chunk's end pays for that each time, as happens deep inside large imports.
"""

from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

_SLOTS = 2**16


def with_one_chunk(function: Function) -> Function:
    """Its frame asks for so large a chunk that the frames of all that it calls fit in the rest."""
    function.__code__ = function.__code__.replace(co_stacksize=_SLOTS)
    return function
