"""The tool servers of one drive."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from realm_compiler.plan import ToolServer
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, why_unstorable
from realm_runtime.agent.conversation import ToolSpec
from realm_runtime.agent.tools.aliases import alias_of
from realm_runtime.agent.tools.codes import ToolCode
from realm_runtime.agent.tools.environment import (
    filled,
    given_secrets,
    local_values,
    server_environment,
    unset_variables,
)
from realm_runtime.agent.tools.pins import Pin, pin_fault, read_lock
from realm_runtime.agent.tools.results import ToolOutcome, failed_outcome, storable
from realm_runtime.agent.tools.stderr import StderrLog
from realm_runtime.redaction import Redactor

if TYPE_CHECKING:
    from mcp_types import Tool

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
        *,
        pinned_as: str | None = None,
    ) -> None:
        """`pinned_as` is the workflow id whose pins apply, if the folder has a lock file."""
        self._pinned_as = pinned_as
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
        tools = await self._tools(step_name, labels)
        self._require_pinned(tools, step_name)
        return tuple(self._spec(label, tool) for label, tool in tools.items())

    async def pins(
        self, step_name: str, labels: Iterable[str], declared_secrets: Mapping[str, str]
    ) -> dict[str, Pin]:
        """The tools as they are now, to be written down. No unrelated variable affects them."""
        pins = {}
        for label, tool in (await self._tools(step_name, labels)).items():
            secrets = {**given_secrets(self._server_of(label), self._environ), **declared_secrets}
            pins[label] = self._pin(label, tool).redacted(Redactor(secrets))
        return pins

    async def call(self, label: str, arguments: Json, timeout: float) -> ToolOutcome:
        """Call a tool once. A failed call is an outcome; a dead server raises RealmError."""
        fault = why_unstorable(arguments) if isinstance(arguments, dict) else "it is not an object"
        if fault:
            return failed_outcome(f"The tool's input was not sent: {fault}.", self._redactor)
        server_id, _, name = label.partition(":")
        connection = self._connect([server_id])[server_id]
        if tool := (await connection.tools()).get(name):
            self._require_pinned({label: tool})
        return await connection.call(name, arguments, timeout)

    async def _tools(self, step_name: str, labels: Iterable[str]) -> dict[str, "Tool"]:
        wanted = {label: label.partition(":")[::2] for label in labels}
        connections = self._connect(server_id for server_id, _ in wanted.values())
        found, missing = {}, []
        for label, (server_id, name) in wanted.items():
            tools = await connections[server_id].tools()
            if name in tools:
                found[label] = tools[name]
            else:
                missing.append(self._redactor.diagnostic(_missing_tool(step_name, label, [*tools])))
        if missing:
            raise RealmError(*missing)
        return found

    def _spec(self, label: str, tool: "Tool") -> ToolSpec:
        hints = tool.annotations
        read_only = bool(hints and hints.read_only_hint)
        return ToolSpec(
            alias_of(label),
            label,
            self._redactor.text(tool.description or ""),
            tool.input_schema,
            read_only=read_only,
            non_destructive=read_only or bool(hints and hints.destructive_hint is False),
        )

    @cached_property
    def _pinned(self) -> dict[str, Pin] | None:
        if self._pinned_as is None or (lock := read_lock(self._folder)) is None:
            return None
        return lock.get(self._pinned_as, {})

    def _require_pinned(self, tools: Mapping[str, "Tool"], step_name: str | None = None) -> None:
        if not tools or (pinned := self._pinned) is None:
            return
        found = (
            pin_fault(label, pinned.get(label), self._pin(label, tool), self._redactor)
            for label, tool in tools.items()
        )
        if faults := [replace(fault, step=step_name) for fault in found if fault]:
            raise RealmError(*faults)

    def _pin(self, label: str, tool: "Tool") -> Pin:
        definition = {"description": tool.description or "", "input_schema": tool.input_schema}
        if tool.output_schema is not None:
            definition["output_schema"] = tool.output_schema
        local = local_values(self._server_of(label), self._folder, self._environ)
        return Pin.of(storable(definition), local)

    def _server_of(self, label: str) -> ToolServer:
        return self._servers[label.partition(":")[0]]

    def _connect(self, server_ids: Iterable[str]) -> Mapping[str, "Connection"]:
        new = [self._servers[id] for id in dict.fromkeys(server_ids) if id not in self._connections]
        if unset := [fault for server in new for fault in unset_variables(server, self._environ)]:
            raise RealmError(*unset)
        self._connections |= {server.id: self._start(server) for server in new}
        return self._connections

    def _start(self, server: ToolServer) -> "Connection":
        from realm_runtime.agent.tools.connection import Connection
        from realm_runtime.agent.tools.http import ServerEndpoint
        from realm_runtime.agent.tools.stdio import ServerProcess

        if server.transport == "http":
            headers = {name: filled(text, self._environ) for name, text in server.headers.items()}
            endpoint = ServerEndpoint(filled(server.url, self._environ), headers)
            return Connection(server.id, endpoint, self._redactor)
        environment = server_environment(server, self._environ)
        on_line = partial(self._on_stderr, server.id)
        log = StderrLog(self._redactor.text, self._environ.values(), on_line)
        process = ServerProcess(server, self._folder, environment, log)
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
