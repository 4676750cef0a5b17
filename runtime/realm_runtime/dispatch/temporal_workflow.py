"""What Temporal runs for each Realm run. It sees the run's id and how long to wait, and no more.

Runs wait here across upgrades, and are then replayed with the new code. Put any change to the
activities, timers or their order behind `workflow.patched("name")`, and keep the old branch.
tests/formats/test_temporal_replay.py replays released histories.
"""

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

DRIVE = "realm.drive"

_LONGEST_DRIVE = timedelta(days=30)
_SOON = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(seconds=5))


@workflow.defn(name="realm.run", sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._is_woken = False

    @workflow.signal
    def wake(self) -> None:
        self._is_woken = True

    @workflow.run
    async def run(self, run_id: str, lease_seconds: float) -> None:
        while not workflow.info().is_continue_as_new_suggested():
            self._is_woken = False
            is_finished, wake_in = await workflow.execute_activity(
                DRIVE,
                run_id,
                start_to_close_timeout=_LONGEST_DRIVE,
                heartbeat_timeout=timedelta(seconds=lease_seconds),
                retry_policy=_SOON,
            )
            if is_finished and not self._is_woken:
                return
            with suppress(TimeoutError):
                timeout = None if wake_in is None else max(wake_in, 0.01)
                await workflow.wait_condition(lambda: self._is_woken, timeout=timeout)
        workflow.continue_as_new(args=[run_id, lease_seconds])
