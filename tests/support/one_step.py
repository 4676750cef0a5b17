"""One agent step and a loopback provider."""

import json

import realm
from support import library_server
from support.workflows import COUNT, agent, compiled

SECRET = "tok-7f3a9c1e5b2d"


class Bench:
    """One step `a`, and a loopback provider that `replies` speaks for."""

    def __init__(self, folder, server, store, choice):
        self.folder, self.server, self.store, self.choice = folder, server, store, choice
        self.requests = server.requests

    def alias(self, **keys):
        model = {"model": f"{self.choice.provider}:{self.choice.model}", **keys}
        (self.folder / "realm.yaml").write_text(json.dumps({"version": 1, "models": {"m": model}}))

    def start(self, params=None, size=0, **keys):
        top = (
            {"mcp_servers": [library_server.declaration(SIZE=str(size))]} if "tools" in keys else {}
        )
        workflow = compiled(self.folder, {"a": agent(**{"input_schema": COUNT, **keys})}, **top)
        self.run_id = self.store.start(workflow, params or {}).run_id
        return self

    def drive(self, replies=(), **options):
        queue = None if callable(replies) else iter(replies)
        self.server._reply_to = replies if queue is None else lambda _: next(queue)
        return self.store.drive(self.run_id, realm.AgentOptions(self.choice, **options))

    @property
    def record(self):
        return self.store.inspect(self.run_id)

    @property
    def warnings(self):
        return {warning["code"] for warning in self.store.view(self.run_id).warnings}

    @property
    def calls(self):
        return (self.folder / "calls").read_text().split()
