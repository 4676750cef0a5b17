"""Hands runs to workers through Temporal, which schedules them and notices dead workers."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from temporalio import activity
from temporalio.client import Client, TLSConfig
from temporalio.service import RPCError
from temporalio.worker import Worker

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.dispatch.runner import Runner, log
from realm_runtime.dispatch.temporal_workflow import DRIVE, RunWorkflow
from realm_runtime.engine import Engine
from realm_runtime.store.outbox import Queue

_CALL_SECONDS = 5
_SWEEP_SECONDS = 1
_BEATS_PER_LEASE = 4


class TemporalDispatcher:
    queue: Queue = "workers"

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._address = engine.environ["REALM_TEMPORAL_ADDRESS"]
        self._namespace = engine.environ.get("REALM_TEMPORAL_NAMESPACE") or "default"
        self._task_queue = engine.environ.get("REALM_TEMPORAL_TASK_QUEUE") or "realm"
        self._api_key = engine.environ.get("REALM_TEMPORAL_API_KEY") or None
        self._tls = _tls_of(engine.environ)
        self._connected: Client | None = None

    async def require_ready(self) -> None:
        """Raises a retryable RealmError unless Temporal answers."""
        from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest

        with self._explained():
            async with asyncio.timeout(_CALL_SECONDS):
                service = (await self._client()).workflow_service
                await service.describe_namespace(
                    DescribeNamespaceRequest(namespace=self._namespace)
                )

    async def wake(self, run_id: str) -> None:
        """Start the run's workflow, or signal it. If this fails, a worker's sweep does it."""
        with self._explained():
            async with asyncio.timeout(_CALL_SECONDS):
                await (await self._client()).start_workflow(
                    RunWorkflow.run,
                    args=[run_id, self._engine.lease_seconds],
                    id=f"realm-{run_id}",
                    task_queue=self._task_queue,
                    start_signal="wake",
                    task_timeout=timedelta(seconds=min(10, max(1, self._engine.lease_seconds))),
                )

    async def work(self, runner: Runner, stop: asyncio.Event, grace_seconds: float) -> None:
        """Drive runs until `stop` is set, and then let the steps in flight finish."""

        @activity.defn(name=DRIVE)
        async def drive(run_id: str) -> tuple[bool, float | None]:
            beating = asyncio.create_task(self._beat())
            try:
                parked = await runner.drive(run_id, keep_time=False)
            finally:
                beating.cancel()
            return parked.is_finished, parked.wake_in

        if not await self._became_ready(stop):
            return
        worker = Worker(
            await self._client(),
            task_queue=self._task_queue,
            workflows=[RunWorkflow],
            activities=[drive],
            max_concurrent_activities=runner.most_runs,
            graceful_shutdown_timeout=timedelta(seconds=grace_seconds),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            disable_eager_activity_execution=True,
        )
        async with worker:
            log.info("Worker ready: task queue '%s' at %s", self._task_queue, self._address)
            sweeping = asyncio.create_task(self._sweep())
            await stop.wait()
            runner.draining.set()
            sweeping.cancel()

    async def _became_ready(self, stop: asyncio.Event) -> bool:
        while not stop.is_set():
            try:
                await self.require_ready()
                return True
            except RealmError as error:
                log.warning("%s", error)
                await asyncio.sleep(2 * _SWEEP_SECONDS)
        return False

    async def _beat(self) -> None:
        while True:
            activity.heartbeat()
            await asyncio.sleep(self._engine.lease_seconds / _BEATS_PER_LEASE)

    async def _sweep(self) -> None:
        """Passes on what only the store knows: a run never dispatched, or moved by someone else."""
        outbox, is_first = self._engine.outbox, True
        while True:
            try:
                if is_first:
                    await asyncio.to_thread(outbox.wake_all, self.queue)
                    is_first = False
                for due in await asyncio.to_thread(outbox.due, self.queue):
                    await self.wake(due.run_id)
                    await asyncio.to_thread(outbox.handed_over, due)
            except RealmError as error:
                log.warning("%s", error)
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _client(self) -> Client:
        self._connected = self._connected or await Client.connect(
            self._address, namespace=self._namespace, api_key=self._api_key, tls=self._tls
        )
        return self._connected

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
            why = " ".join(str(error).split())[:200] or "it did not answer in time"
            unavailable = Diagnostic(
                Code.ENGINE_DISPATCH_UNAVAILABLE,
                f"Temporal at {self._address} is not available: {why}",
                "Check REALM_TEMPORAL_ADDRESS and the server, then retry.",
                details={"retryable": True},
            )
            raise RealmError(unavailable) from None


def _tls_of(environ: Mapping[str, str]) -> TLSConfig | bool:
    paths = (environ.get(f"REALM_TEMPORAL_TLS_{part}") for part in ("CA", "CERT", "KEY"))
    ca, cert, key = (Path(path).read_bytes() if path else None for path in paths)
    if ca or cert or key:
        return TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)
    # An API key is not sent in the clear unless that is asked for.
    usual = "1" if environ.get("REALM_TEMPORAL_API_KEY") else "0"
    return (environ.get("REALM_TEMPORAL_TLS") or usual).lower() not in ("0", "false")
