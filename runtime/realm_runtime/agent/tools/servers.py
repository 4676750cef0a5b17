"""The tool servers of one drive."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from realm_compiler.plan import ToolServer
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, why_unstorable
from realm_runtime.agent.conversation import ToolSpec
from realm_runtime.agent.tools.aliases import alias_of
from realm_runtime.agent.tools.codes import ToolCode
from realm_runtime.agent.tools.environment import server_environment, unset_variables
from realm_runtime.agent.tools.results import ToolOutcome, failed_outcome
from realm_runtime.redaction import Redactor

if TYPE_CHECKING:
    from realm_runtime.agent.tools.connection import Connection


class ToolServers:
    """Starts each server once, on first need, and ends them all on leaving. Tasks may share it."""

    def __init__(
        self,
        servers: Mapping[str, ToolServer],
        folder: Path,
        environ: Mapping[str, str],
        redactor: Redactor,
        on_stderr: Callable[[str, str], None],
    ) -> None:
        self._servers = servers
        self._folder = folder
        self._environ = environ
        self._redactor = redactor
        self._on_stderr = on_stderr
        self._connections: dict[str, Connection] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        for connection in self._connections.values():
            connection.close()
        owners = [connection.owner for connection in self._connections.values()]
        cancellation = None
        # Ending a server takes a bounded time, and a second Ctrl-C must not leave one running.
        while not all(owner.done() for owner in owners):
            try:
                await asyncio.wait(owners)
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation

    async def specs(self, step_name: str, labels: Iterable[str]) -> tuple[ToolSpec, ...]:
        """What a model is told of these `server:tool` labels. Raises RealmError."""
        wanted = {label: label.partition(":")[::2] for label in labels}
        connections = self._connect(server_id for server_id, _ in wanted.values())
        specs, missing = [], []
        for label, (server_id, name) in wanted.items():
            tools = await connections[server_id].tools()
            if tool := tools.get(name):
                description = self._redactor.text(tool.description or "")
                specs.append(ToolSpec(alias_of(label), label, description, tool.input_schema))
            else:
                missing.append(_missing_tool(step_name, label, list(tools)))
        if missing:
            raise RealmError(*missing)
        return tuple(specs)

    async def call(self, label: str, arguments: Json, timeout: float) -> ToolOutcome:
        """Call a tool once. A failed call is an outcome; a dead server raises RealmError."""
        fault = why_unstorable(arguments) if isinstance(arguments, dict) else "it is not an object"
        if fault:
            return failed_outcome(f"The tool's input was not sent: {fault}.", self._redactor)
        server_id, _, name = label.partition(":")
        return await self._connect([server_id])[server_id].call(name, arguments, timeout)

    def _connect(self, server_ids: Iterable[str]) -> Mapping[str, "Connection"]:
        new = [self._servers[id] for id in dict.fromkeys(server_ids) if id not in self._connections]
        if unset := [fault for server in new for fault in unset_variables(server, self._environ)]:
            raise RealmError(*unset)
        self._connections |= {server.id: self._start(server) for server in new}
        return self._connections

    def _start(self, server: ToolServer) -> "Connection":
        from realm_runtime.agent.tools.connection import Connection
        from realm_runtime.agent.tools.stdio import ServerProcess

        environment = server_environment(server, self._environ)
        on_stderr = partial(self._on_stderr, server.id)
        process = ServerProcess(server, self._folder, environment, self._redactor.text, on_stderr)
        return Connection(server.id, process, self._redactor)


def _missing_tool(step_name: str, label: str, offered: list[str]) -> Diagnostic:
    server_id, _, name = label.partition(":")
    nearest = next((f"{server_id}:{n}" for n in get_close_matches(name, offered, n=1)), None)
    listing = f"The server offers: {', '.join(sorted(offered)) or 'no tools'}."
    return Diagnostic(
        ToolCode.MCP_TOOL_NOT_FOUND,
        f"Step '{step_name}' declares tool '{label}' which is not exposed by MCP server "
        f"'{server_id}'. Check the tool name against the server's published tool list.",
        hint=f"Did you mean '{nearest}'?" if nearest else listing,
        step=step_name,
        did_you_mean=nearest,
    )
