"""What a project's handlers and adapters are given, and what they may raise."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from realm_grammar.values import Json, JsonObject


class Abort(Exception):
    """Raised by a handler to skip its step and abort the run."""


class StepError(Exception):
    """Raised to fail a step. It is tried again only if `retryable` and the step has `retry`."""

    def __init__(
        self,
        message: str,
        retryable: bool = False,
        *,
        code: str | None = None,
        details: JsonObject | None = None,
        retry_after: float | None = None,
        may_have_acted: bool = False,
    ) -> None:
        """`retry_after` is the least number of seconds to wait before the next try.

        `may_have_acted` says that the call may have had its effect, so that only an `idempotent`
        step is tried again.
        """
        super().__init__(message)
        self.message, self.retryable, self.code = message, retryable, code
        self.details, self.retry_after = details or {}, retry_after
        self.may_have_acted = may_have_acted


@dataclass(frozen=True)
class Warned:
    """A built-in adapter's result, with a warning for the step's record."""

    result: JsonObject
    warning: str


class Cancellation(threading.Event):
    """Set when nobody is waiting for the result any more. It is true once set."""

    def __bool__(self) -> bool:
        return self.is_set()


@dataclass(frozen=True)
class Context:
    run_id: str
    _params: Callable[[], JsonObject]
    config: JsonObject
    resources: Mapping[str, Json]
    """The outputs of the step's ancestors, and `$settlement`."""
    idempotency_key: str
    """The same for every try of this step in this run."""
    cancelled: Cancellation
    warn: Callable[[str], None]
    """Puts a warning on the step's record."""

    @cached_property
    def run_params(self) -> JsonObject:
        """A copy, made only if it is asked for."""
        return self._params()


Action: TypeAlias = Callable[[JsonObject, Context], Awaitable[Json]]
