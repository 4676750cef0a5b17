"""Drives a listener's runs in its own process, a bounded number at once."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from realm_grammar.diagnostics import RealmError
from realm_runtime.dispatch.runner import Runner, log
from realm_runtime.store.outbox import Queue

_SWEEP_SECONDS = 0.5


class LocalDispatcher:
    queue: Queue = "listener"

    def __init__(self, runner: Runner, workflow_ids: Collection[str]) -> None:
        self._runner = runner
        self._workflow_ids = workflow_ids
        self._driving: dict[str, asyncio.Task[None]] = {}
        self._nudged = asyncio.Event()

    async def require_ready(self) -> None:
        """A run that must wait its turn is safe in the store."""

    async def wake(self, run_id: str) -> None:
        self._nudged.set()

    async def serve(self) -> None:
        """Until cancelled."""
        outbox = self._runner.engine.outbox
        await asyncio.to_thread(outbox.wake_all, self.queue)
        while True:
            self._nudged.clear()
            try:
                for due in await asyncio.to_thread(outbox.due, self.queue):
                    has_room = len(self._driving) < self._runner.most_runs
                    if (
                        has_room
                        and due.workflow_id in self._workflow_ids
                        and due.run_id not in self._driving
                    ):
                        self._driving[due.run_id] = asyncio.create_task(self._drive(due.run_id))
            except RealmError as error:
                log.warning("%s", error)
            with suppress(TimeoutError):
                async with asyncio.timeout(_SWEEP_SECONDS):
                    await self._nudged.wait()

    async def drain(self, seconds: float) -> None:
        self._runner.draining.set()
        if tasks := list(self._driving.values()):
            await asyncio.wait(tasks, timeout=seconds)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _drive(self, run_id: str) -> None:
        try:
            parked = await self._runner.drive(run_id, keep_time=True)
            # A run that could not even be parked is due again at once, and must not spin.
            await asyncio.sleep(min(parked.wake_in or 0, _SWEEP_SECONDS))
        finally:
            del self._driving[run_id]
            self._nudged.set()
