"""Whoever has paid results in hand outwaits a busy or restarting store."""

import time
from collections.abc import Callable
from typing import TypeVar

from realm_grammar.diagnostics import RealmError
from realm_runtime.codes import Is, classes_of

Result = TypeVar("Result")

_PATIENCE_SECONDS = 30


def with_retries(use_store: Callable[[], Result]) -> Result:
    """A write that may have gone through is not made again."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return use_store()
        except RealmError as error:
            may_repeat = (
                not error.diagnostic.details.get("in_doubt") and time.monotonic() < deadline
            )
            if not (may_repeat and Is.RETRYABLE in classes_of(error.code)):
                raise
        time.sleep(0.2)
