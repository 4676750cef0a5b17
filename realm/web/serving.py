"""Serves an ASGI app on a port, with `/health` and a clean stop."""

import asyncio
import errno
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from realm.web.guards import Refusal
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_HEAD_SECONDS = 5


class _Connection(H11Protocol):
    """Uvicorn waits for ever for headers, and for the rest of a body that was refused."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(_HEAD_SECONDS, self._close_if_idle)

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(_HEAD_SECONDS, self._close_if_idle)
        super().on_response_complete()

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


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
            flags = "--port" if error.errno == errno.EADDRINUSE else "--port or --host"
            hint = f"Choose another {flags}."
            raise RealmError(Diagnostic(Code.CANNOT_LISTEN, message, hint)) from error
        # Accepted connections inherit it. Without it, each reply waits for a delayed ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        self._drain_seconds, self.grace_seconds = drain_seconds, grace_seconds
        self._stopping = False
        # A signal may come between the caller's printing of the address and `serve`.
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))

    async def serve(self, app: ASGIApp, on_closing: Callable[[], object] = bool) -> bool:
        """Until SIGINT or SIGTERM. False if requests had to be cut off.

        `on_closing` is called when the grace period begins.
        """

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
            loop.call_later(self._drain_seconds, close)

        def close() -> None:
            server.should_exit = True
            on_closing()

        cut_off: list[str] = []
        config = uvicorn.Config(
            guarded,
            http=_Connection,
            lifespan="off",
            ws="none",
            log_level="critical",
            server_header=False,
            timeout_graceful_shutdown=max(1, round(self.grace_seconds)),
        )
        server, loop = _Server(config), asyncio.get_running_loop()
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, stop)
        if self._stopping:
            stop()
        await server.serve([self._socket])
        await asyncio.sleep(0)  # Lets requests that were just cancelled say so.
        return not cut_off

    def _health(self) -> JSONResponse:
        if self._stopping:
            return JSONResponse({"status": "stopping"}, 503)
        return JSONResponse({"status": "ok"})


def _asks_health(scope: Scope) -> bool:
    return scope["path"] == "/health" and scope["method"] in ("GET", "HEAD")
