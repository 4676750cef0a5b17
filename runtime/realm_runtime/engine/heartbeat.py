"""Renews a driver's leases from a thread, so that work which blocks cannot make it look dead."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from realm_grammar.diagnostics import RealmError
from realm_runtime.engine.engine import Engine

_RENEWALS_PER_LEASE = 4


@contextmanager
def heartbeat(engine: Engine, run_id: str, fences: Callable[[], Sequence[int]]) -> Iterator[None]:
    finished = threading.Event()

    def renew_until_finished() -> None:
        while not finished.wait(engine.lease_seconds / _RENEWALS_PER_LEASE):
            if held := fences():
                # A busy store is tried again at the next beat.
                with suppress(RealmError):
                    engine.renew(run_id, held)

    threading.Thread(target=renew_until_finished, name="realm-heartbeat", daemon=True).start()
    try:
        yield
    finally:
        finished.set()
