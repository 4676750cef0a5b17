"""Hands runs to workers through Temporal, which schedules them and notices dead workers."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path

from temporalio import activity
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.dispatch.runner import Runner, log
from realm_runtime.dispatch.temporal_workflow import DRIVE, RunWorkflow
from realm_runtime.engine import Engine
from realm_runtime.redaction import MASK
from realm_runtime.store.outbox import Queue

_CALL_SECONDS = 5
_SWEEP_SECONDS = 1
_SWEEP_BATCH = 25
_BEATS_PER_LEASE = 4
_REFUSALS = (
    RPCStatusCode.NOT_FOUND,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.PERMISSION_DENIED,
)


class TemporalDispatcher:
    queue: Queue = "workers"

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._address = _address_of(engine.environ)
        self._namespace = engine.environ.get("REALM_TEMPORAL_NAMESPACE") or "default"
        self._task_queue = engine.environ.get("REALM_TEMPORAL_TASK_QUEUE") or "realm"
        self._api_key = engine.environ.get("REALM_TEMPORAL_API_KEY", "").strip() or None
        self._tls = _tls_of(engine.environ)
        self._connected: Client | None = None
        self._to_wake: asyncio.Queue[str] = asyncio.Queue()

    async def require_ready(self) -> None:
        """Raises a retryable RealmError unless Temporal answers."""
        with self._explained():
            async with asyncio.timeout(_CALL_SECONDS):
                service = (await self._client()).workflow_service
                await service.describe_namespace(
                    DescribeNamespaceRequest(namespace=self._namespace)
                )

    async def wake(self, run_id: str) -> None:
        """Start the run's workflow, or signal it. If this fails, a worker's sweep does it."""
        outbox, lease_seconds = self._engine.outbox, self._engine.lease_seconds
        head = await asyncio.to_thread(outbox.head, run_id)
        with self._explained():
            async with asyncio.timeout(_CALL_SECONDS):
                await (await self._client()).start_workflow(
                    RunWorkflow.run,
                    args=[run_id, lease_seconds],
                    id=f"realm-{run_id}",
                    task_queue=self._task_queue,
                    start_signal="wake",
                    task_timeout=timedelta(seconds=min(10, max(1, lease_seconds))),
                )
        await asyncio.to_thread(outbox.handed_over, run_id, self.queue, head)

    def notify(self, run_id: str) -> None:
        """Have `serve` wake a stored run, so that nobody waits for Temporal."""
        self._to_wake.put_nowait(run_id)

    async def serve(self) -> None:
        """Until cancelled. It only saves runs the wait for a worker's sweep."""
        while True:
            try:
                run_id = await self._to_wake.get()
                if await asyncio.to_thread(self._engine.outbox.owner, run_id):
                    await self.wake(run_id)
            except RealmError as error:
                log.warning("Runs are stored, and wait for a worker to find them. %s", error)
                self._to_wake = asyncio.Queue()

    async def work(self, runner: Runner, stop: asyncio.Event, grace_seconds: float) -> None:
        """Drive runs until `stop` is set, and then let the steps in flight finish."""
        if not await self._became_ready(stop):
            return
        worker = Worker(
            await self._client(),
            task_queue=self._task_queue,
            workflows=[RunWorkflow],
            activities=[_activity_of(runner)],
            max_concurrent_activities=runner.most_runs,
            max_heartbeat_throttle_interval=timedelta(
                seconds=self._engine.lease_seconds / _BEATS_PER_LEASE
            ),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            disable_eager_activity_execution=True,
        )
        working, sweeping = asyncio.create_task(worker.run()), asyncio.create_task(self._sweep())
        log.info("Worker ready: task queue '%s' at %s", self._task_queue, self._address)
        working.add_done_callback(lambda _: stop.set())
        await stop.wait()
        log.info("Draining: steps in flight get %g seconds", grace_seconds)
        sweeping.cancel()
        leaving = asyncio.create_task(worker.shutdown())
        await runner.drain(grace_seconds)
        # What was done is in the store, so a Temporal that is down is not waited for.
        await asyncio.wait([leaving, working], timeout=_CALL_SECONDS)
        if working.done():
            with self._explained():
                working.result()

    async def _became_ready(self, stop: asyncio.Event) -> bool:
        while not stop.is_set():
            try:
                await self.require_ready()
                return True
            except RealmError as error:
                if Is.RETRYABLE not in classes_of(error.code):
                    raise
                log.warning("%s", error)
                await asyncio.sleep(_SWEEP_SECONDS)
        return False

    async def _sweep(self) -> None:
        """Passes on what only the store knows: a run never dispatched, or moved by someone else."""
        outbox, is_first, last_fault = self._engine.outbox, True, None
        while True:
            try:
                await self.require_ready()
                if is_first:
                    await asyncio.to_thread(outbox.wake_all, self.queue)
                    is_first = False
                due = await asyncio.to_thread(outbox.due, self.queue)
                # A few at random, so that the workers share a backlog.
                for each in random.sample(due, min(len(due), _SWEEP_BATCH)):
                    await self.wake(each.run_id)
                if last_fault:
                    log.info("Connected again")
                last_fault = None
                if len(due) > _SWEEP_BATCH:
                    continue
            except RealmError as error:
                if error.code != last_fault:
                    log.warning("%s", error)
                last_fault = error.code
            await asyncio.sleep(_SWEEP_SECONDS)

    async def _client(self) -> Client:
        self._connected = self._connected or await Client.connect(
            self._address,
            namespace=self._namespace,
            api_key=self._api_key,
            tls=self._tls,
            runtime=_quiet_runtime(),
        )
        return self._connected

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
            why = str(error).replace(self._api_key, MASK) if self._api_key else str(error)
            why = " ".join(why.split())[:200] or "it did not answer in time"
            if isinstance(error, ValueError) or getattr(error, "status", None) in _REFUSALS:
                message = f"Temporal at {self._address} cannot be used: {why}"
                raise _invalid(message, "Check the REALM_TEMPORAL_* settings.") from None
            unavailable = Diagnostic(
                Code.ENGINE_DISPATCH_UNAVAILABLE,
                f"Temporal at {self._address} is not available: {why}",
                "Check the REALM_TEMPORAL_* settings and the server, then retry.",
                details={"retryable": True},
            )
            raise RealmError(unavailable) from None


@cache
def _quiet_runtime() -> Runtime:
    """The SDK would print each of its retries, even into a command's JSON."""
    return Runtime(telemetry=TelemetryConfig(logging=None))


def _activity_of(runner: Runner) -> Callable[[str], Awaitable[tuple[bool, float | None]]]:
    @activity.defn(name=DRIVE)
    async def drive(run_id: str) -> tuple[bool, float | None]:
        timeout = activity.info().heartbeat_timeout or timedelta(seconds=1)
        driving = asyncio.create_task(runner.drive(run_id, keep_time=False))
        while not driving.done():
            activity.heartbeat()
            # Temporal cancels when it has missed heartbeats, as after its own outage. Only the
            # store's lease says who may go on, so a step in flight is not given up for that.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([driving], timeout=timeout.total_seconds() / _BEATS_PER_LEASE)
        return driving.result().is_finished, driving.result().wake_in

    return drive


def _address_of(environ: Mapping[str, str]) -> str:
    address = environ["REALM_TEMPORAL_ADDRESS"].strip()
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}", address):
        raise _invalid("REALM_TEMPORAL_ADDRESS is not an address.", "Write it as HOST:PORT.")
    return address


def _tls_of(environ: Mapping[str, str]) -> TLSConfig | bool:
    ca, cert, key = (_pem(environ, f"REALM_TEMPORAL_TLS_{part}") for part in ("CA", "CERT", "KEY"))
    if (cert is None) != (key is None):
        message = "Only one of REALM_TEMPORAL_TLS_CERT and REALM_TEMPORAL_TLS_KEY is set."
        raise _invalid(message, "Set both, or neither.")
    # An API key is not sent in the clear unless that is asked for.
    usual = "1" if ca or cert or environ.get("REALM_TEMPORAL_API_KEY") else "0"
    wanted = (environ.get("REALM_TEMPORAL_TLS") or usual).strip().lower()
    if wanted not in ("0", "false", "1", "true"):
        raise _invalid("REALM_TEMPORAL_TLS is neither on nor off.", "Set it to 1 or 0.")
    return wanted in ("1", "true") and TLSConfig(
        server_root_ca_cert=ca, client_cert=cert, client_private_key=key
    )


def _pem(environ: Mapping[str, str], variable: str) -> bytes | None:
    """The value is never quoted, as it may be a key that was pasted in place of its path."""
    try:
        return Path(path).read_bytes() if (path := environ.get(variable)) else None
    except OSError as error:
        message = f"Cannot read the file that {variable} names: {error.strerror}."
        raise _invalid(message, "Set it to the path of a PEM file.") from None


def _invalid(message: str, hint: str) -> RealmError:
    return RealmError(Diagnostic(Code.VALIDATION_SETTING_INVALID, message, hint))
