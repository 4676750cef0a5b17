"""The listener: auth, filter, dedup, params, and 202 once the run is stored."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from realm.listen.auth import is_authentic
from realm.listen.hooks import Hook, header_texts, request_data
from realm.web.guards import Refusal, read_body
from realm_grammar.diagnostics import RealmError, internal_error
from realm_runtime.codes import Code
from realm_runtime.dispatch.runner import log
from realm_runtime.engine import Engine
from realm_runtime.interpreter.events import Actor
from realm_runtime.interpreter.idempotency import Idempotency
from realm_runtime.store.outbox import Queue

_RETRY = {"Retry-After": "5"}


class Dispatcher(Protocol):
    queue: Queue

    async def require_ready(self) -> None: ...

    async def wake(self, run_id: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Limits:
    body_bytes: int
    body_seconds: float
    requests: int


class Webhooks:
    def __init__(
        self,
        engine: Engine,
        actor: Actor,
        hooks: Mapping[str, Hook],
        dispatcher: Dispatcher,
        limits: Limits,
    ) -> None:
        self._engine = engine
        self._actor = actor
        self._hooks = hooks
        self._dispatcher = dispatcher
        self._limits = limits
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (hook := self._hooks.get(scope["path"])) is None:
            raise Refusal(404, "No trigger has this path.")
        try:
            reply = await self._admit(hook, Request(scope, receive))
        except Exception as error:
            refusal = _refusal(hook, error)
            log.info("%s answered %s: %s", hook.path, refusal.status, refusal.message)
            raise refusal from None
        await reply(scope, receive, send)

    async def _admit(self, hook: Hook, request: Request) -> JSONResponse:
        if request.method != "POST":
            raise Refusal(405, "Send a POST.", {"Allow": "POST"})
        if self._in_flight >= self._limits.requests:
            raise Refusal(503, "Too many requests at once. Retry shortly.", _RETRY)
        self._in_flight += 1
        try:
            return await self._reply(hook, request)
        finally:
            self._in_flight -= 1

    async def _reply(self, hook: Hook, request: Request) -> JSONResponse:
        body = await read_body(request, self._limits.body_bytes, self._limits.body_seconds)
        headers = header_texts(request.headers.raw)
        if not is_authentic(hook.trigger.auth, hook.secret, headers, body):
            raise Refusal(403, "Forbidden")
        data = request_data(headers, body)
        if not hook.is_wanted(data):
            log.debug("%s ignored a request that its filter does not pass", hook.path)
            return JSONResponse({"status": "ignored"})
        plan, origin = hook.workflow.plan, hook.workflow.origin
        key = await asyncio.to_thread(hook.delivery_id, data)
        if earlier := key and await asyncio.to_thread(self._engine.run_with_key, plan.id, key):
            return _deduplicated(hook, earlier)
        params = await asyncio.to_thread(hook.params, data)
        await self._dispatcher.require_ready()
        started = await asyncio.to_thread(
            self._engine.start,
            plan,
            origin,
            params,
            self._actor,
            Idempotency(key) if key else None,
            queue=self._dispatcher.queue,
        )
        if started.deduped:
            return _deduplicated(hook, started.run_id)
        log.info("Run %s of '%s' was accepted", started.run_id, plan.id)
        try:
            await self._dispatcher.wake(started.run_id)
        except RealmError as error:
            log.warning("Run %s is stored, and will be picked up. %s", started.run_id, error)
        return JSONResponse({"status": "accepted", "run_id": started.run_id}, 202)


def _deduplicated(hook: Hook, run_id: str) -> JSONResponse:
    log.debug("%s was sent the delivery of run %s again", hook.path, run_id)
    return JSONResponse({"status": "deduplicated", "run_id": run_id})


def _refusal(hook: Hook, error: Exception) -> Refusal:
    """The sender learns of its own faults. Ours are told to the log."""
    if isinstance(error, Refusal):
        return error
    fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
    if fault.code == Code.VALIDATION_INPUT_SCHEMA:
        return Refusal(400, fault.message)
    log.error("%s: %s", hook.path, hook.redactor.text(f"{fault.message} {fault.hint}"))
    return Refusal(503, f"The run could not be started ({fault.code}). Retry shortly.", _RETRY)
