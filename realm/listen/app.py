"""The listener: auth, filter, dedup, params, and 202 once the run is stored."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from realm.listen import senders
from realm.listen.auth import is_authentic
from realm.listen.hooks import Hook
from realm.listen.reading import header_texts, request_data
from realm.listen.spool import Spool
from realm.web.guards import Refusal
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.dispatch.chores import Dispatcher
from realm_runtime.dispatch.runner import log
from realm_runtime.engine import Engine, receiving, with_retries
from realm_runtime.system.bugs import internal_error
from realm_runtime.views import Actor

_LARGE_BYTES = MIB // 4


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
        self._spool = Spool(limits.body_bytes, limits.body_seconds)
        # Parsed JSON is many times its text's size, so large bodies have a single-file queue.
        self._small = ThreadPoolExecutor(limits.requests, "realm-request")
        self._large = ThreadPoolExecutor(1, "realm-large-request")
        self._free_places = limits.requests

    def is_crowded(self) -> bool:
        """Whether more requests have arrived whole than can be handled at once."""
        return self._free_places < 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (hook := self._hooks.get(scope["path"])) is None:
            raise Refusal(404, "No trigger or event has this path.")
        headers = senders.with_aliases(hook, header_texts(scope["headers"]))
        try:
            reply = await self._admit(hook, headers, Request(scope, receive))
        except Exception as error:
            refusal = _refusal(hook, error)
            _log_refusal(hook, headers, refusal)
            # Its traceback would keep the parsed body in memory until a full collection.
            error.__traceback__ = error.__context__ = None
            raise refusal from None
        await reply(scope, receive, send)

    async def _admit(self, hook: Hook, headers: Mapping[str, str], request: Request) -> Response:
        if request.method != "POST":
            raise Refusal(405, "Send a POST.", {"Allow": "POST"})
        async with self._spool.body(request) as file:
            threads = self._large if file.tell() > _LARGE_BYTES else self._small
            self._free_places -= 1
            try:
                reply, new_run = await asyncio.get_running_loop().run_in_executor(
                    threads, self._reply, hook, headers, file
                )
            finally:
                self._free_places += 1
        if new_run:
            self._dispatcher.notify(new_run)
        return reply

    def _reply(
        self, hook: Hook, headers: Mapping[str, str], file: IO[bytes]
    ) -> tuple[Response, str | None]:
        """With the id of the run that it started or woke, if there is one."""
        file.seek(0)
        body, auth = file.read(), hook.auth
        if reply := senders.unsigned_handshake(hook, headers, body):
            return reply, None
        if not is_authentic(auth, hook.secret, headers, body):
            raise Refusal(403, "Forbidden")
        data = request_data(headers, body, takes_forms=auth.mode == "slack")
        if reply := senders.signed_handshake(hook, data["body"]):
            return reply, None
        outcome = self._outcome(hook, data)
        new_run = outcome.get("run_id") if outcome["status"] == "accepted" else None
        return senders.acknowledgement(hook, body, outcome), new_run

    def _outcome(self, hook: Hook, data: JsonObject) -> JsonObject:
        if not hook.is_wanted(data):
            log.debug("%s ignored a request that its filter does not pass", hook.path)
            return {"status": "ignored"}
        engine, plan, origin = self._engine, hook.workflow.plan, hook.workflow.origin
        once, project = hook.delivery(data), engine.projects.of(origin)
        if hook.event:
            key, body, hidden = hook.keyed_data(data)
            given = (
                receiving.Addressee(plan, project.origin),
                hook.event,
                key,
                body,
                self._actor,
                once,
                hidden,
            )
            return self._sent(hook, with_retries(lambda: receiving.receive(engine, *given)))
        if once and (earlier := with_retries(lambda: engine.find(plan, project, once, {}))):
            return _deduplicated(hook, earlier.run_id)
        params, hidden = hook.params(data)
        queue = self._dispatcher.queue
        started = with_retries(
            lambda: engine.start(
                plan, origin, params, self._actor, once, queue=queue, hidden=hidden
            )
        )
        if started.deduped:
            return _deduplicated(hook, started.run_id)
        log.info("Run %s of '%s' was accepted", started.run_id, plan.id)
        return {"status": "accepted", "run_id": started.run_id}

    def _sent(self, hook: Hook, sent: receiving.SentEvent) -> JsonObject:
        if sent.status == "deduplicated":
            return {"status": "deduplicated"}
        is_taken = sent.status == "taken"
        fate = f"taken by run {sent.run_id}" if is_taken else "kept"
        log.info("An event '%s' was %s", hook.event, fate)
        return {"status": "accepted"} | ({"run_id": sent.run_id} if is_taken else {})


def _deduplicated(hook: Hook, run_id: str) -> JsonObject:
    log.debug("%s was sent the delivery of run %s again", hook.path, run_id)
    return {"status": "deduplicated", "run_id": run_id}


def _refusal(hook: Hook, error: Exception) -> Refusal:
    """The sender learns of its own faults. Ours are told to the log."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, OSError):
        fault = Diagnostic(
            Code.ENGINE_STORE_FAILED,
            f"Cannot keep a request's body in a temporary file: {error.strerror}.",
            "Check the space in TMPDIR, and the limit on open files.",
        )
    else:
        fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
    if Is.CALLERS in classes_of(fault.code):
        return Refusal(400, fault.message)
    log.error("%s: %s", hook.path, hook.redactor.text(f"{fault.message} {fault.hint}"))
    if fault.code == Code.STATE_IDEMPOTENCY_KEY_MISMATCH:
        return Refusal(409, "The delivery's id has started a run of another project.")
    what = "event could not be stored" if hook.event else "run could not be started"
    message = f"The {what} ({fault.code}). Retry shortly."
    return Refusal(503, message, {"Retry-After": "5"})


def _log_refusal(hook: Hook, headers: Mapping[str, str], refusal: Refusal) -> None:
    level, message = logging.INFO, refusal.message
    if delivery := hook.redactor.text(headers.get("x-github-delivery", ""))[:100]:
        level = logging.WARNING
        message = f"{message.rstrip('.')}. GitHub does not resend delivery {delivery} by itself."
    log.log(level, "%s answered %s: %s", hook.path, refusal.status, message)
