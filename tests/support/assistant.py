"""Calls Realm's MCP tools as an assistant does, through the SDK's client."""

import json
import re
import signal
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from support.cli import REALM
from support.forked import relayed

CHANGELOG = {
    "metadata": {"name": "Changelog", "task_description": "Turn merged work into a changelog."},
    "steps": [
        {
            "id": "collect",
            "description": "Find what was merged.",
            "input_schema": {
                "type": "object",
                "required": ["changes"],
                "properties": {"changes": {"type": "array", "minItems": 1}},
            },
        },
        {"id": "group", "description": "Sort it by kind.", "depends_on": ["collect"]},
        {"id": "write", "description": "Write it up."},
    ],
}


def step(name, **keys):
    return {"id": name, "description": f"Do {name}.", **keys}


class Assistant:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.is_error = False

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def raw(self, tool, /, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def begin(self, tool, progress=None, /, **arguments):
        """A future of the raw result. `progress` is a list, to which each report is added."""

        async def report(so_far, _total, _message):
            progress.append(so_far)

        callback = None if progress is None else report
        return self._portal.start_task_soon(
            partial(self._client.call_tool, tool, arguments, progress_callback=callback)
        )

    def __call__(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        self.is_error = result.is_error
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def whole(self, value):
        """Read a value's pages, if it has any."""
        if not (isinstance(value, dict) and "paged" in value):
            return value
        ref, numbers = value["paged"]["ref"], range(1, value["paged"]["pages"] + 1)
        pages = [self("read_page", ref=ref, page=number) for number in numbers]
        text = "".join(page["text"] for page in pages)
        return json.loads(text) if pages[0]["format"] == "json" else text

    def answer(self, run_id, command, params=None, **more):
        return self("execute_step", run_id=run_id, command=command, params=params, **more)


@contextmanager
def connected(server, **options):
    @asynccontextmanager
    async def session():
        async with Client(server, **options) as client:
            yield client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(session()) as client:
        yield Assistant(portal, client)


def over_stdio(cli, *flags, fresh=False, **options):
    anew = {"command": REALM[0], "args": [*REALM[1:], "mcp", *flags]}
    words = anew if fresh else relayed("mcp", *flags)
    command = StdioServerParameters(**words, env=cli.env, cwd=cli.folder)
    return connected(stdio_client(command), **options)


@contextmanager
def serving(cli, *arguments, env=None):
    """The URL that a server prints. It must stop cleanly."""
    server = cli.fork(*arguments, "--port", "0", env=env)
    try:
        while not (url := re.search(r"http://\S+", line := server.stderr.readline())):
            assert line, "the server ended before it printed its address"
        yield url[0]
    finally:
        server.send_signal(signal.SIGTERM)
        _, errors = server.communicate(timeout=60)
    assert (server.returncode, "Traceback" in errors) == (0, False), errors
