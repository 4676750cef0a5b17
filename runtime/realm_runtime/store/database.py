"""The little that the store needs from a SQL database."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

Row: TypeAlias = tuple[Any, ...]

BUSY_SECONDS = 5
"""How long a writer waits for another before it tells its caller to retry."""


class Database(Protocol):
    """Safe among threads. Every failure is a RealmError. Placeholders are written `?`."""

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]: ...

    def transaction(self, lock: str | None) -> AbstractContextManager[None]:
        """All or nothing, and durable on exit. Writers that name one lock take turns.

        With no lock it only reads, from one consistent snapshot.
        """

    def hold(self, lock: str, *, shared: bool) -> None:
        """Take a further lock until this write ends. Those who share it do not take turns."""

    def now(self) -> int:
        """The clock that leases are timed by, which all holders share."""

    def damage(self) -> list[str]:
        """What the database's own check of its files finds."""

    def close(self) -> None: ...


def busy() -> RealmError:
    return RealmError(
        Diagnostic(
            Code.STATE_RUN_BUSY,
            f"The store is busy: another writer has held it for {BUSY_SECONDS} seconds.",
            "Nothing was written. Retry in a moment.",
            details={"retryable": True},
        )
    )
