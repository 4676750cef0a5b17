"""Gives a method that can block its async form."""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from realm_runtime.system.threads import off_the_loop

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def awaitable(
    method: Callable[Arguments, Result],
) -> Callable[Arguments, Coroutine[Any, Any, Result]]:
    @wraps(method)
    async def awaited(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        return await off_the_loop(partial(method, *arguments, **named))

    return awaited
