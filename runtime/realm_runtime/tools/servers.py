"""The tool servers of one drive."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

from realm_compiler.files.lock import EVERY_TOOL, LOCK_NAME
from realm_compiler.program.settings import ToolServer
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_SERVER_INSTRUCTIONS_CHARS
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.programs.arguments import Site
from realm_runtime.redaction import Redactor
from realm_runtime.sandbox.confinement import Confinement
from realm_runtime.system.threads import loaded, shielded
from realm_runtime.tools.aliases import alias_of
from realm_runtime.tools.disk import ServerDisk
from realm_runtime.tools.environment import (
    confinement_of,
    filled_in,
    given_secrets,
    local_values,
)
from realm_runtime.tools.faults import StaleConnection
from realm_runtime.tools.listing import Tool
from realm_runtime.tools.pins import Pin, pin_fault, read_lock
from realm_runtime.tools.results import ToolOutcome, failed_outcome, outcome_of
from realm_runtime.tools.schema_secrets import redacted_schema
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.tools.stderr import StderrLog

if TYPE_CHECKING:
    from realm_runtime.tools.connection import Connection
    from realm_runtime.tools.stdio import ServerProcess

MockedTools: TypeAlias = Callable[[str, bool], JsonObject | None]
"""From a tool's label and whether it only reads, the result that stands in for a call."""


class ToolServers:
    """Starts each server when needed, again if it has gone, and ends all. Tasks may share it."""

    def __init__(
        self,
        servers: Mapping[str, ToolServer],
        site: Site,
        redactor: Redactor,
        on_stderr: Callable[[str, str], None],
        *,
        pinned_as: str | None = None,
        params: JsonObject | None = None,
        caller: Path | None = None,
        mocked: "MockedTools | None" = None,
    ) -> None:
        """`pinned_as` is the workflow id whose pins apply, if the folder has a lock file.

        Where the folder of a used workflow's `caller` has one, its tools must be pinned too.
        """
        self._params, self._caller = params or {}, caller or site.home
        self._pinned_as, self._mocked = pinned_as, mocked
        self._servers = servers
        self._site, self._folder, self._environ = site, site.home, site.environ
        self._confined: dict[str, ServerProcess] = {}
        self._redactor = redactor
        self._tokens: dict[str, str] = {}
        self._on_stderr = on_stderr
        self._connections: dict[str, Connection] = {}
        self._open: list[Connection] = []
        self._leaving = self._is_loaded = False
        self._pinned: dict[str, Pin] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self._leaving = True
        for connection in self._open:
            connection.close()
        owners = (connection.owner for connection in self._open)
        # Ending a server takes a bounded time, and a second Ctrl-C must not leave one running.
        await shielded(asyncio.gather(*owners, return_exceptions=True))
        await asyncio.sleep(0)  # A cancellation that was put off comes here.

    async def end(self, server_id: str) -> list[Diagnostic]:
        """End a confined server until it is next needed, and tell what its sandbox undid."""
        if not (process := self._confined.pop(server_id, None)):
            return []
        (connection := self._connections[server_id]).retire()
        await shielded(asyncio.gather(connection.owner, return_exceptions=True))
        return process.blocked("")

    async def start(self, server_ids: Iterable[str]) -> None:
        """Start those that never were, without waiting. Whoever needs one gets its fault."""
        with suppress(RealmError):
            await self._connect([id for id in server_ids if id not in self._connections])

    async def specs(self, step_name: str, labels: Iterable[str]) -> tuple[ToolSpec, ...]:
        """What a model is told of these `server:tool` labels, from live servers.

        Raises ServerFault for a fault that may pass, and RealmError for any other.
        """
        tools = await self._tools(step_name, labels)
        self._require_pinned(tools, step_name)
        return tuple(self._spec(label, tool) for label, tool in tools.items())

    async def pins(
        self, step_name: str, labels: Iterable[str], declared_secrets: Mapping[str, str]
    ) -> dict[str, Pin]:
        """The tools as they are now, to be written down. No unrelated variable affects them."""
        pins, named = {}, [each for label in labels for each in await self._meant_by(label)]
        for label, tool in (await self._tools(step_name, named)).items():
            secrets = given_secrets(self._server_of(label), self._environ)
            secrets |= {**declared_secrets, **self._tokens}
            pins[label] = self._pin(label, tool).redacted(Redactor(secrets))
        return pins

    async def _meant_by(self, label: str) -> list[str]:
        server_id, _, name = label.partition(":")
        if name != EVERY_TOOL:
            return [label]
        tools = await (await self._connect([server_id]))[server_id].tools()
        return [f"{server_id}:{name}" for name, tool in tools.items() if not tool.fault] or [label]

    def disk_of(self, label: str) -> ServerDisk | None:
        """None for a server that is reached over HTTP, as its files cannot be seen from here."""
        server = self._server_of(label)
        if server.transport != "stdio":
            return None
        return ServerDisk.of(server, filled_in(server, self._environ, self._params), self._folder)

    async def call(self, label: str, arguments: Json, timeout: float) -> ToolOutcome:
        """A call that may have been taken is never repeated. One that failed is an outcome.

        Raises ServerFault, or else RealmError for a call that was not sent.
        """
        fault = why_unstorable(arguments) if isinstance(arguments, dict) else "it is not an object"
        if fault:
            return failed_outcome(f"The tool's input was not sent: {fault}.", self._redactor)
        try:
            return await self._call(label, arguments, timeout)
        except StaleConnection:
            pass
        try:
            return await self._call(label, arguments, timeout)
        except StaleConnection as again:
            raise (
                RealmError(replace(again.diagnostic, details={})) if again.is_lasting else again
            ) from None

    async def _call(self, label: str, arguments: Json, timeout: float) -> ToolOutcome:
        server_id, _, name = label.partition(":")
        connection = (await self._connect([server_id]))[server_id]
        tools = await connection.tools()
        if fault := _tool_fault(None, label, tools):
            raise RealmError(self._redactor.diagnostic(fault))
        self._require_pinned({label: tools[name]})
        if self._mocked and (reply := self._mocked(label, tools[name].read_only)):
            return outcome_of(reply, self._redactor)
        outcome = await connection.call(name, arguments, timeout)
        process = self._confined.get(server_id)
        return (
            replace(outcome, blocked=process.blocked(outcome.error or "")) if process else outcome
        )

    async def _tools(self, step_name: str, labels: Iterable[str]) -> dict[str, Tool]:
        wanted = {label: label.partition(":")[::2] for label in labels}
        connections = await self._connect([server_id for server_id, _ in wanted.values()])
        found, faults = {}, []
        for label, (server_id, name) in wanted.items():
            tools = await connections[server_id].tools()
            if fault := _tool_fault(step_name, label, tools):
                faults.append(self._redactor.diagnostic(fault))
            else:
                found[label] = tools[name]
        if faults:
            raise RealmError(*faults)
        return found

    def _spec(self, label: str, tool: Tool) -> ToolSpec:
        pin = (self._pinned or {}).get(label)
        is_unreviewed = self._pinned is not None and not (pin and pin.instructions_digest)
        said = "" if is_unreviewed else tool.instructions
        hidden = self._redactor.names_in([tool.description, tool.input_schema, said])
        return ToolSpec(
            alias_of(label),
            label,
            self._redactor.text(tool.description),
            redacted_schema(tool.input_schema, self._redactor) if hidden else tool.input_schema,
            tool.read_only,
            tool.non_destructive,
            tuple(hidden),
            _shortened(self._redactor.text(said)),
            tool.idempotent,
        )

    def _load(self) -> None:
        """What is slow before the first server starts: the MCP SDK and the lock file."""
        for module in ("connection", "http", "stdio"):
            import_module(f"{__package__}.{module}")
        folders = (self._folder, self._caller)
        if self._pinned_as is not None and any(os.path.lexists(f / LOCK_NAME) for f in folders):
            self._pinned = (read_lock(self._folder) or {}).get(self._pinned_as, {})
        self._is_loaded = True

    def _require_pinned(self, tools: Mapping[str, Tool], step_name: str | None = None) -> None:
        if not tools or (pinned := self._pinned) is None:
            return
        found = (
            pin_fault(label, pinned.get(label), self._pin(label, tool), self._redactor)
            for label, tool in tools.items()
        )
        if faults := [replace(fault, step=step_name) for fault in found if fault]:
            raise RealmError(*faults)

    def _pin(self, label: str, tool: Tool) -> Pin:
        local = local_values(self._server_of(label), self._folder, self._environ, self._params)
        return Pin.of(tool.definition, local, tool.read_only, tool.instructions)

    def _server_of(self, label: str) -> ToolServer:
        return self._servers[label.partition(":")[0]]

    async def _connect(self, server_ids: list[str]) -> Mapping[str, "Connection"]:
        if server_ids and not self._is_loaded:
            await loaded(self._load)
        known = {id: self._connections.get(id) for id in server_ids}
        kept = {id: old for id, old in known.items() if old and (old.usable or self._leaving)}
        wanted = [self._servers[id] for id in known if id not in kept]
        boxes = {it.id: confinement_of(it, self._site, self._params) for it in wanted}
        new = [filled_in(it, self._environ, self._params, boxes[it.id]) for it in wanted]
        for server in new:
            if old := known[server.id]:
                old.retire()
            kept[server.id] = self._connections[server.id] = self._start(
                server, boxes[server.id], old
            )
            self._open = [c for c in (*self._open, kept[server.id]) if not c.owner.done()]
        return kept

    def _start(
        self, server: ToolServer, box: Confinement | None, old: "Connection | None"
    ) -> "Connection":
        from realm_runtime.tools.connection import Connection
        from realm_runtime.tools.http import ServerEndpoint
        from realm_runtime.tools.stdio import ServerProcess

        if server.transport == "http":
            home = self._site.off_limits().store if server.auth else None
            hide = partial(self._hide, server.id)
            return Connection(server.id, ServerEndpoint(server, home, hide), lambda: self._redactor)
        on_line = partial(self._on_stderr, server.id)
        log = StderrLog(self._redactor.text, self._environ.values(), on_line)
        process = ServerProcess(server, self._folder / server.cwd, log, box)
        if box:
            self._confined[server.id] = process
        # The old process may still hold a port or a lock.
        return Connection(server.id, process, lambda: self._redactor, old.owner if old else None)

    def _hide(self, server_id: str, token: str) -> None:
        if token not in self._tokens.values():
            self._tokens[f"token {len(self._tokens) + 1} of '{server_id}'"] = token
            self._redactor = self._redactor.also(self._tokens)


def _shortened(instructions: str) -> str:
    kept = instructions[:MAX_SERVER_INSTRUCTIONS_CHARS]
    return kept if kept == instructions else f"{kept}\n(The rest is left out.)"


def _tool_fault(step_name: str | None, label: str, tools: Mapping[str, Tool]) -> Diagnostic | None:
    tool = tools.get(label.partition(":")[2])
    if tool is None:
        return _missing_tool(step_name, label, [*tools])
    if tool.fault is None:
        return None
    message = f"Tool '{label}' cannot be used: {tool.fault}."
    hint = "Correct the tool in its server, or use another."
    return Diagnostic(Code.MCP_TOOL_UNUSABLE, message, hint, step=step_name)


def _missing_tool(step_name: str | None, label: str, offered: list[str]) -> Diagnostic:
    server_id, _, name = label.partition(":")
    step = f"Step '{step_name}'" if step_name else "The step"
    guess = (meant := nearest(name, offered)) and f"{server_id}:{meant}"
    listing = f"The server offers: {', '.join(sorted(offered)) or 'no tools'}."
    return Diagnostic(
        Code.MCP_TOOL_NOT_FOUND,
        f"{step} declares tool '{label}' which is not exposed by MCP server "
        f"'{server_id}'. Check the tool name against the server's published tool list.",
        hint=suggest(guess, listing),
        step=step_name,
        did_you_mean=guess,
    )
