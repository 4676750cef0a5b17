"""Serves an ASGI app on a port, with `/health` and a clean stop."""

import asyncio
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from realm.web.guards import Refusal
from realm_grammar.diagnostics import Diagnostic, RealmError


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again after stopping, and so not exit with 0."""
        yield


class Listener:
    def __init__(
        self, host: str, port: int, drain_seconds: float = 0, grace_seconds: float = 30
    ) -> None:
        """Binds at once. After a signal it serves for `drain_seconds`, with `/health` failing."""
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            message = f"Cannot listen on {host}:{port}: {error.strerror or error}."
            hint = "Choose another --port or --host."
            raise RealmError(Diagnostic("CANNOT_LISTEN", message, hint)) from error
        # Accepted connections inherit it. Without it, each reply waits for a delayed ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self._drain_seconds, self._grace_seconds = drain_seconds, grace_seconds
        self._stopping = False

    async def serve(self, app: ASGIApp) -> bool:
        """Until SIGINT or SIGTERM. False if requests had to be cut off."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await (self._health() if _asks_health(scope) else app)(scope, receive, send)
            except Refusal as refusal:
                reply = JSONResponse({"error": refusal.message}, refusal.status, refusal.headers)
                await reply(scope, receive, send)
            except asyncio.CancelledError:
                cut_off.append(scope["path"])

        def stop() -> None:
            self._stopping = True
            loop.call_later(self._drain_seconds, setattr, server, "should_exit", True)

        cut_off: list[str] = []
        config = uvicorn.Config(
            guarded,
            lifespan="off",
            ws="none",
            log_level="critical",
            server_header=False,
            timeout_graceful_shutdown=max(1, round(self._grace_seconds)),
        )
        server, loop = _Server(config), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop)
        await server.serve([self._socket])
        await asyncio.sleep(0)  # Lets requests that were just cancelled say so.
        return not cut_off

    def _health(self) -> JSONResponse:
        if self._stopping:
            return JSONResponse({"status": "stopping"}, 503)
        return JSONResponse({"status": "ok"})


def _asks_health(scope: Scope) -> bool:
    return scope["path"] == "/health" and scope["method"] in ("GET", "HEAD")
