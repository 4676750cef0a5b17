"""The listener: auth, filter, dedup, params, and 202 once the run is stored."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from realm.listen.auth import is_authentic
from realm.listen.hooks import Hook, request_data
from realm.web.guards import Refusal, read_body
from realm_grammar.diagnostics import RealmError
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
        if scope["method"] != "POST":
            raise Refusal(405, "Send a POST.", {"Allow": "POST"})
        if self._in_flight >= self._limits.requests:
            raise Refusal(503, "Too many requests at once. Retry shortly.", _RETRY)
        self._in_flight += 1
        try:
            reply = await self._reply(hook, Request(scope, receive))
        except RealmError as error:
            if error.code.startswith("VALIDATION_"):
                raise Refusal(400, error.diagnostic.message) from error
            log.warning("%s", error)
            raise Refusal(
                503, f"No run was started ({error.code}). Retry shortly.", _RETRY
            ) from error
        finally:
            self._in_flight -= 1
        await reply(scope, receive, send)

    async def _reply(self, hook: Hook, request: Request) -> JSONResponse:
        body = await read_body(request, self._limits.body_bytes, self._limits.body_seconds)
        if not is_authentic(hook.trigger.auth, hook.secret, request.headers, body):
            raise Refusal(403, "Forbidden")
        data = request_data(request.headers, body)
        if not hook.is_wanted(data):
            return JSONResponse({"status": "ignored"})
        plan, origin, key = hook.workflow.plan, hook.workflow.origin, hook.delivery_id(data)
        if earlier := key and await asyncio.to_thread(self._engine.run_with_key, plan.id, key):
            return JSONResponse({"status": "deduplicated", "run_id": earlier})
        await self._dispatcher.require_ready()
        started = await asyncio.to_thread(
            self._engine.start,
            plan,
            origin,
            hook.params(data),
            self._actor,
            Idempotency(key) if key else None,
            queue=self._dispatcher.queue,
        )
        if started.deduped:
            return JSONResponse({"status": "deduplicated", "run_id": started.run_id})
        log.info("Run %s of '%s' was accepted", started.run_id, plan.id)
        try:
            await self._dispatcher.wake(started.run_id)
        except RealmError as error:
            log.warning("Run %s is stored, and will be picked up. %s", started.run_id, error)
        return JSONResponse({"status": "accepted", "run_id": started.run_id}, 202)
