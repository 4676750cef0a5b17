"""A kill at any commit of a batched run sends no request twice, and loses no result."""

import signal
from collections import Counter
from itertools import count

import pytest

import realm
from crashes.services import FORK
from crashes.test_commit_points import finish_or_die
from support.rows import ROWS, SERVERS, numbering, numbers, row_of, rows
from support.short import flow


class Case:
    def __init__(self, folder, provider, server):
        folder.mkdir()
        self.home, self.server, self.doubts = folder / "home", server, 0
        self.agent = realm.AgentOptions(realm.ModelChoice(provider, server.model, batch=True))
        with realm.Realm(self.home, environ={}) as store:
            self.run_id = store.start(flow(folder, ROWS), rows(2)).run_id

    def finish(self):
        with realm.Realm(self.home, environ=self.server.env) as store:
            for _ in range(5):
                run = store.drive(self.run_id, self.agent, concurrency=1)
                if [fault.code for fault in run.diagnostics] == ["BATCH_IN_DOUBT"]:
                    assert not self.server.batches
                    self.doubts += 1
                    store.restart(self.run_id, run.next_moves[1].step)
            assert store.check() == []
            return run


@pytest.mark.parametrize("provider", SERVERS)
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_kill_at_every_commit_of_a_batch(tmp_path, provider, side):
    doubts = 0
    for point in count(-1):  # The first pass loads all that a fork will need.
        with SERVERS[provider](numbering) as server:
            case = Case(tmp_path / str(point), provider, server)
            process = FORK.Process(target=finish_or_die, args=(case, point, side))
            if point >= 0:
                process.start()
                process.join()
                assert process.exitcode in (0, -signal.SIGKILL)
            run = case.finish()
            assert numbers(run) == [0, 1], point
            assert (Counter(map(row_of, server.asked)), server.alone) == ({0: 1, 1: 1}, []), point
            assert run.cost["usd"] == pytest.approx(server.till.usd), point
            doubts += case.doubts
        if process.exitcode == 0:
            break
    # Only a kill between recording a batch and sending it needs a person.
    assert (point > 10, doubts) == (True, side == "after")
