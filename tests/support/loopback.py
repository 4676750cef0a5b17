"""A threaded JSON-over-HTTP server on 127.0.0.1, the base of the stand-ins for providers."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    body: object
    """JSON, or a string to send as it is."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        owner.requests.append(body)
        reply = owner.respond(self.path, self.headers, body)
        owner.closing.wait(reply.delay)
        is_text = isinstance(reply.body, str)
        payload = (reply.body if is_text else json.dumps(reply.body)).encode()
        kind = "text/html" if is_text else "application/json"
        headers = {"content-type": kind, "content-length": len(payload), **reply.headers}
        with suppress(ConnectionError):  # The client may have given up.
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *args):
        pass


class LoopbackServer:
    """A subclass defines `respond(path, headers, body) -> Reply`. `requests` has the bodies."""

    def __init__(self):
        self.requests = []
        self.closing = threading.Event()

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
