"""Starts the real `realm listen`, and sends it requests."""

import http.client
import json
import re
import signal
import socket
import threading
from contextlib import closing, contextmanager

from support.cli import eventually

OPEN = {"auth": {"mode": "none"}}
NOTE = {"note": {"description": "Note it.", "execution": "auto"}}


def write_workflow(folder, name, trigger=OPEN, steps=NOTE, **keys):
    document = {"id": name, "name": name, "version": 1, "steps": steps, **keys}
    if trigger:
        document["trigger"] = {"type": "webhook", **trigger}
    (folder / f"{name}.yaml").write_text(json.dumps(document, indent=2), "utf-8")


class Listening:
    def __init__(self, process):
        self.process, self.log = process, ""
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self):
        for line in self.process.stderr:
            self.log += line

    @property
    def address(self):
        def printed():
            found = re.search(r"listening at http://([\d.]+):(\d+)", self.log)
            assert found or self._reader.is_alive(), self.log
            return found

        host, port = eventually(printed).groups()
        return host, int(port)

    def post(self, path, body=b"{}", headers=None, method="POST"):
        """The status and the JSON of the reply."""
        with closing(http.client.HTTPConnection(*self.address, timeout=60)) as connection:
            data = json.dumps(body).encode() if isinstance(body, dict) else body
            connection.request(method, path, data, headers or {})
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read())

    def start(self, path, body=b"{}", headers=None):
        status, reply = self.post(path, body, headers)
        assert (status, reply.get("status")) == (202, "accepted"), reply
        return reply["run_id"]

    def begin(self, path, length):
        """A socket on which the listener is waiting for a body of this length."""
        client = socket.create_connection(self.address, timeout=60)
        head = (
            f"POST {path} HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: {length}"
        )
        client.sendall(f"{head}\r\n\r\n".encode())
        assert client.recv(1000).startswith(b"HTTP/1.1 100")
        return client

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()

    def wait(self):
        status = self.process.wait(60)
        self._reader.join()
        assert "Traceback" not in self.log, self.log
        return status


@contextmanager
def listening(cli, *arguments, env=None, fresh=False):
    """Unless the test stops it, the listener must stop cleanly at the end."""
    start = cli.spawn if fresh else cli.fork
    with start("listen", *arguments, "--port", "0", env=env) as process:
        try:
            server = Listening(process)
            assert server.address
            yield server
            assert process.returncode is not None or server.stop() == 0, server.log
        finally:
            process.kill()
