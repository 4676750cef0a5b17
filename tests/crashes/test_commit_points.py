"""A kill on either side of every commit changes nothing about how a run ends."""

import os
import signal
from collections import Counter
from contextlib import contextmanager
from itertools import count

import pytest

from crashes.services import FORK
from realm_runtime.store.sqlite import Sqlite


def finish_or_die(case, point, side):
    real, writes = Sqlite.transaction, count()

    @contextmanager
    def transaction(self, lock):
        changes = self.query("SELECT total_changes()")
        with real(self, lock):
            yield
            wrote = lock == "migrations" or self.query("SELECT total_changes()") != changes
            is_fatal = wrote and next(writes) == point
            if is_fatal and side == "before":
                os.kill(os.getpid(), signal.SIGKILL)
        if is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    Sqlite.transaction = transaction
    case.finish()


@pytest.mark.parametrize(
    ("side", "traces"),
    [
        ("before", {"asked_again", "interrupted", "reclaimed"}),
        ("after", {"interrupted", "reclaimed"}),
    ],
)
def test_a_kill_at_every_commit_ends_in_the_same_outcome(new_case, tmp_path, side, traces):
    seen = Counter()
    for point in count():
        case = new_case(tmp_path / str(point))
        process = FORK.Process(target=finish_or_die, args=(case, point, side))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
        case.finish()
        faults, left_behind = case.audit()
        assert faults == [], f"killed {side} commit {point}"
        assert left_behind["asked_again"] <= 1, f"killed {side} commit {point}"
        seen += left_behind
    assert point > case.events()[-1]["version"]
    assert seen.keys() - {"acknowledged"} == traces
