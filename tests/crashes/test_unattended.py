"""A kill at any commit loses no tick, event, undo or message, and repeats no call."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from crashes.services import FORK
from crashes.test_commit_points import finish_or_die
from realm_runtime.dispatch.schedules import Schedule
from realm_runtime.system import clock
from support.short import flow
from support.unattended import ORDER, Shop, opened

TICKING = "trigger: {type: schedule, cron: '@yearly', params: {order: 7}}\n"
EARLY = "  address: {wait_for: {event: address, key: '{{ params.order }}'}}\n"
DAY_BEFORE_A_TICK = clock.from_text("2020-12-31T00:00:00Z")


class Case:
    """It plays the listener, the senders of events and the operator, from wherever they were."""

    def __init__(self, folder, shop):
        folder.mkdir()
        shop.notify(folder, "    on: failed\n")
        text = TICKING + ORDER.replace("[reserve]", "[reserve, address]") + EARLY
        self.folder, self.shop, self.workflow = folder, shop, flow(folder, text)
        with opened(folder / "home", shop) as store, pytest.MonkeyPatch.context() as patch:
            patch.setattr(clock, "now", lambda: DAY_BEFORE_A_TICK)
            self.schedule(store)

    def schedule(self, store):
        return Schedule(store.runtime, self.workflow.plan, self.workflow.origin, store.actor)

    def finish(self):
        with opened(self.folder / "home", self.shop) as store:
            self.send(store, "address", {})
            self.schedule(store).tick("listener", lambda _: None)
            [run] = store.runs()
            self.drive(store, run.run_id)
            self.send(store, "payment", {"amount": 5})
            self.drive(store, run.run_id)
            view = store.view(run.run_id)
            return view.phase, view.undone, store.runtime.inbox.everything(), store.check()

    def send(self, store, name, data):
        """A sender repeats an event only until it is acknowledged."""
        if not (acknowledged := self.folder / name).exists():
            store.send_event(name, 7, data, workflow=self.workflow, event_id=name)
            acknowledged.touch()

    def drive(self, store, run_id):
        while moves := [it for it in store.drive(run_id).next_moves if it.kind == "reclaim"]:
            step = moves[0].step
            if {"reserve:undo": "cancel"}.get(step, step) not in self.shop.calls:
                store.reclaim(run_id, step)
            elif step == "ship":
                store.settle(run_id, step, failed="The shop refused it.")
            else:
                store.settle(run_id, step, {"status": 200, "data": {"id": 107}})


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_kill_at_every_commit_of_an_unattended_run(tmp_path, monkeypatch, side):
    # The threads that Apprise keeps would not be there in a fork.
    monkeypatch.setattr("apprise.apprise.get_shared_executor", lambda: ThreadPoolExecutor(1))
    sent_twice = Counter()
    for point in count():
        with Shop() as shop:
            shop.replies["/ship"] = 409
            case = Case(tmp_path / str(point), shop)
            process = FORK.Process(target=finish_or_die, args=(case, point, side))
            process.start()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            with monkeypatch.context() as patch:  # The claim on a notice has lapsed by then.
                patch.setattr(clock, "now", lambda now=clock.now: now() + 60_000)
                assert case.finish() == ("failed", ["reserve"], [], []), point
            assert shop.calls == ["reserve", "ship", "cancel"], point
            told = [each for each in shop.messages if "Step 'ship' failed" in each["message"]]
            assert told and len(shop.messages) <= 2, point
            sent_twice[len(told) > 1] += 1
        if process.exitcode == 0:
            break
    # Only a kill between sending a message and noting that can repeat it.
    assert point > 12 and sent_twice[True] <= 2
