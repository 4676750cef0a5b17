"""A tool server as a child process.

The SDK's own stdio transport hides the exit status, passes stderr on unredacted, and leaves the
children of a server that exited by itself running. This one feeds the same SDK client.
"""

import asyncio
import json
import math
import os
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import anyio
from anyio.abc import ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from realm_compiler.program.settings import ToolServer
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MIB
from realm_runtime.programs.arguments import cell_for
from realm_runtime.programs.watchdog import Watchdog
from realm_runtime.sandbox.confinement import Confinement
from realm_runtime.system.threads import in_thread, shielded
from realm_runtime.tools.results import storable
from realm_runtime.tools.stderr import StderrLog
from realm_runtime.tools.transport import MAX_MESSAGE_BYTES, Failure, StartError, Streams

if TYPE_CHECKING:
    from realm_runtime.sandbox.cell import Cell

_GRACE_SECONDS = 1.0
_DRAIN_SECONDS = 0.25
_STDOUT, _STDERR = 1, 2


class _Input(ObjectSendStream[SessionMessage]):
    """Writes to the server's stdin, and knows where each task's messages begin."""

    def __init__(self) -> None:
        self.pipe: asyncio.WriteTransport
        self.written = 0
        self._starts = WeakKeyDictionary[object, list[int]]()

    async def send(self, item: SessionMessage) -> None:
        if not self.pipe.is_closing():
            data = item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            self._starts.setdefault(asyncio.current_task(), []).append(self.written)
            self.written += len(data)
            self.pipe.write(data)

    async def aclose(self) -> None:
        """The process closes the pipe, as it must first learn what was never read."""

    def own_start(self, written: int) -> int:
        """Other tasks may have written between that count and this task's next message."""
        starts = self._starts.get(asyncio.current_task(), ())
        return next((start for start in starts if start >= written), written)


class ServerProcess(asyncio.SubprocessProtocol):
    hint = "Check that its command, args and env in mcp_servers start a working server."

    def __init__(
        self, server: ToolServer, folder: Path, log: StderrLog, box: Confinement | None = None
    ) -> None:
        self._box = box
        self._cell: Cell | None = None
        self._server = server
        self._folder = folder
        self._log = log
        self._unfinished = bytearray()
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._broken = asyncio.Event()
        self._ending: str | None = None
        self._input = _Input()
        self._never_read = 0

    @property
    def written(self) -> int:
        return self._input.written

    @property
    def broken(self) -> bool:
        return self._broken.is_set()

    def failure(self, cause: BaseException | None, written: int) -> Failure:
        """How the server ended, with the last that it wrote to stderr."""
        said = self._log.last_lines
        blocked = (f"{each.message} {each.hint}" for each in self.blocked("\n".join(said)))
        text = "\n  ".join([self._ending or "closed its connection", *said, *blocked])
        sent = self.written - self._never_read > self._input.own_start(written)
        return Failure(text, passing=True, sent=sent, gone=True)

    def blocked(self, error: str) -> list[Diagnostic]:
        """List what its sandbox has refused since the last call, or may have caused the error."""
        if not (cell := self._cell):
            return []
        notices, cell.notices = cell.notices, []
        return [*notices, *cell.guesses(error)]

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Streams]:
        """Start the server. On leaving, none of its processes is left."""
        self._inbox, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](
            math.inf
        )
        # Realm keeps the server's end of its input too, to learn what a dead server never read.
        theirs, ours = map(FileIO, os.pipe(), "rw")
        async with AsyncExitStack() as stack:
            for each in (self._inbox, incoming, theirs, ours):
                stack.callback(each.close)
            await self._spawn(theirs, stack)
            loop = asyncio.get_running_loop()
            self._input.pipe, _ = await loop.connect_write_pipe(asyncio.Protocol, ours)
            reaper = asyncio.create_task(self._reap(theirs))
            try:
                yield incoming, self._input
            finally:
                self._broken.set()
                await reaper

    async def _spawn(self, stdin: FileIO, stack: AsyncExitStack) -> None:
        command = self._server.command
        if not self._folder.is_dir():
            raise StartError(f"cannot start: its folder {self._folder} does not exist")
        argv, folder, env = [command, *self._server.args], self._folder, self._server.env
        path, cell = env.get("PATH", ""), None
        try:
            if self._box:
                making = in_thread(partial(cell_for, self._box, argv, folder, env))
                cell = self._cell = await shielded(making)
                stack.push_async_callback(cell.close)
                argv, folder, env = cell.command, Path("/"), {}
            self._watchdog = await Watchdog.start(path, 1, cell.afterwards if cell else ())
            stack.push_async_callback(self._watchdog.end_all)
            if cell:
                stack.push_async_callback(cell.close)  # The watchdog stays until the sweep is done.
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                *argv,
                stdin=stdin,
                cwd=folder,
                env=env | self._watchdog.variables,
                start_new_session=True,
                pass_fds=cell.descriptors if cell else (),
            )
            if cell:
                stack.callback(self._process.close)
                await cell.attach(partial(self._signal, signal.SIGKILL), self._said)
        except RealmError as error:
            raise StartError(f"cannot start. {error}") from None
        except FileNotFoundError:
            raise StartError(f"cannot start: command '{command}' was not found") from None
        except (OSError, ValueError) as error:
            raise StartError(f"cannot start '{command}': {error}") from None

    def _said(self) -> str:
        self._log.close()
        return "\n".join(self._log.last_lines)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._process = transport
        self._watchdog.watch(transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self._log.feed(data)
            return
        line = self._unfinished
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._receive((line + end).decode("utf-8-sig", "replace"))
            line.clear()
        line += rest
        if len(line) > MAX_MESSAGE_BYTES:
            line.clear()
            self._ending = f"was stopped for writing a line over {MAX_MESSAGE_BYTES // MIB} MiB"
            self._broken.set()
            self._signal(signal.SIGKILL)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT and self._unfinished:
            self.pipe_data_received(fd, b"\n")
        if fd != _STDERR:
            self._broken.set()

    def process_exited(self) -> None:
        self._exited.set()
        self._broken.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    def _receive(self, line: str) -> None:
        # Servers print banners and logs among their messages; those are passed over.
        with suppress(
            ValueError, RecursionError, anyio.BrokenResourceError, anyio.ClosedResourceError
        ):
            fields = storable(json.loads(line))
            message = jsonrpc_message_adapter.validate_python(fields, by_name=False)
            self._inbox.send_nowait(SessionMessage(message))

    async def _reap(self, stdin: FileIO) -> None:
        """Once either side is done: close the input, then terminate, then kill the group."""
        try:
            await self._broken.wait()
            self._input.pipe.close()
            if await _within(_GRACE_SECONDS, self._exited):
                self._note_exit()
            self._signal(signal.SIGTERM)
            await _within(_GRACE_SECONDS, self._exited)
            await _within(_DRAIN_SECONDS, self._drained)
        finally:
            self._signal(signal.SIGKILL)
            try:
                await _within(_GRACE_SECONDS, self._exited)
                await _within(_DRAIN_SECONDS, self._drained)
            finally:
                self._process.close()
                self._take_back(stdin)
                self._log.close()
                # Calls in flight fail now, when the exit status and last words are known.
                self._inbox.close()

    def _take_back(self, stdin: FileIO) -> None:
        if unwritten := self._input.pipe.get_write_buffer_size():
            self._input.pipe.abort()
        os.set_blocking(stdin.fileno(), False)
        self._never_read = unwritten + len(stdin.readall() or b"")

    def _note_exit(self) -> None:
        status = self._process.get_returncode() or 0
        if self._ending is None:
            self._ending = (
                f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            )

    def _signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.get_pid(), number)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
