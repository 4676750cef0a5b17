"""A threaded JSON-over-HTTP server on 127.0.0.1, the base of the stand-ins for providers."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.streaming import as_stream

EVENTS = {"content-type": "text/event-stream"}


@dataclass(frozen=True)
class Reply:
    body: object
    """JSON, or a string or bytes to send as it is."""
    status: int | None = 200
    """With None, the connection closes without a reply."""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    torn_at: int | None = None
    """The connection closes after this many bytes, or with `stalls` falls silent."""
    stalls: bool = False


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """The path and query, still percent-encoded."""
    headers: object
    body: object

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        is_form = "form" in self.headers.get("content-type", "")
        body = sent if is_form else json.loads(sent) if sent else None
        request = Request(self.command, self.path, self.headers, body)
        owner.requests.append(request.body)
        owner.received.append(request)
        reply = owner.serve(request)
        owner.closing.wait(reply.delay)
        if reply.status is None:
            return
        is_streamed = isinstance(request.body, dict) and request.body.get("stream") is True
        if is_streamed and reply.status == 200 and (stream := as_stream(reply.body)):
            reply = replace(reply, body=stream, headers=EVENTS | reply.headers)
        is_text = isinstance(reply.body, str | bytes)
        payload = reply.body if is_text else json.dumps(reply.body)
        payload = payload.encode() if isinstance(payload, str) else payload
        kind = "text/html" if is_text else "application/json"
        headers = {"content-type": kind, "content-length": len(payload), **reply.headers}
        with suppress(ConnectionError):  # The client may have given up.
            self.send_response(reply.status)
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload[: reply.torn_at])
            if reply.stalls:
                owner.closing.wait()

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, *args):
        pass


class LoopbackServer:
    """A subclass defines `respond(path, headers, body) -> Reply`, or `serve(request) -> Reply`.

    `received` has the requests, and `requests` their bodies.
    """

    def __init__(self):
        self.requests = []
        self.received = []
        self.closing = threading.Event()

    def serve(self, request):
        return self.respond(request.target, request.headers, request.body)

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class ScriptedServer(LoopbackServer):
    """Gives the queued `replies` in turn, then `{}`."""

    def __init__(self, *replies):
        super().__init__()
        self.replies = list(replies)

    def serve(self, request):
        return self.replies.pop(0) if self.replies else Reply({})
