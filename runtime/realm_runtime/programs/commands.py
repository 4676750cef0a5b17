"""Runs a command to its end, within limits, and leaves none of its processes."""

import asyncio
import errno
import os
import shutil
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from realm_compiler.program.plan import Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import CHECK_OUTPUT_KEPT_CHARS, MAX_PRINTED_BYTES
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.arguments import Site, Values, cannot_start, cell_for, inherited
from realm_runtime.programs.protection import Protected
from realm_runtime.programs.watchdog import Watchdog
from realm_runtime.redaction import Redactor
from realm_runtime.sandbox.confinement import Confinement
from realm_runtime.system.threads import in_thread, shielded

if TYPE_CHECKING:
    from realm_runtime.sandbox.cell import Cell

_DRAIN_SECONDS = 0.25
_MORE_TRIES = 4
_STRAGGLER_SECONDS = 1
"""A helper, such as `tee` in a process substitution, ends by itself just after its command."""


@dataclass(frozen=True, slots=True)
class Invocation:
    """A command with all filled in."""

    subject: str
    argv: list[str]
    folder: Path
    environment: dict[str, str] = field(repr=False)
    stdin: str
    confinement: Confinement | None = None
    protected: Protected | None = None

    @classmethod
    def of(cls, step: Step, run: RunState, work: Work, site: Site) -> Self:
        """`step` is the work's own, or one whose check it must also pass. Raises RealmError."""
        home, environ, command = site.home, site.environ, step.program
        assert command
        program, *written = command.argv
        values = Values.of(subject := f"The {step.program_key} '{program}'", run, work)
        arguments = list(map(values.word, written))
        values.refuse_options(written, arguments)
        own = {name: values.setting(text, environ) for name, text in command.env.items()}
        cwd = values.setting(command.cwd, environ)
        if command.cwd and not cwd:
            raise values.refusal("its 'cwd' is empty", "Name a folder, such as '.'.")
        stdin = values.rendered(command.stdin)
        mark = run.marks.found_in_arguments([arguments, list(own.values()), cwd, stdin])
        if mark and not step.allow_redacted:
            refusal = marks.refused(str(work), program, mark, step.program_key)
            raise RealmError(replace(refusal, severity="error"))
        fill = partial(values.setting, environ=environ)
        box = site.confined(step.sandbox, fill) if step.sandbox else None
        protected = Protected.of(run, work, cwd, command.protect) if command.protect else None
        environment = inherited(environ, box) | own
        return cls(subject, [program, *arguments], home / cwd, environment, stdin, box, protected)

    def require_program(self) -> None:
        """Of one that PATH must find. Another may yet be made by the run."""
        if self.confinement:
            self.confinement.require_folder(self.folder)
        path = self.environment.get("PATH", os.defpath)
        is_relative = not all(map(os.path.isabs, os.get_exec_path({"PATH": path})))
        if not ("/" in self.argv[0] or is_relative or shutil.which(self.argv[0], path=path)):
            raise self.refusal(FileNotFoundError(errno.ENOENT, "", self.argv[0]))

    def refusal(self, error: OSError) -> RealmError:
        if error.errno == errno.E2BIG:
            message = f"{self.subject} was not started: its arguments are too long for the system."
            return RealmError(
                Diagnostic(Code.ARGUMENT_REFUSED, message, "Pass long text by 'stdin'.")
            )
        if error.filename == self.folder or str(error.filename) == str(self.folder):
            why = f"its folder '{self.folder}' cannot be entered ({error.strerror})"
            return cannot_start(self.subject, why, "Provide that folder")
        if error.errno != errno.ENOENT:
            return cannot_start(self.subject, str(error.strerror), "Make it an executable file")
        if " " in self.argv[0]:
            hint = "Each word is its own item of the list. Correct the workflow and start a new run"
            return cannot_start(self.subject, "there is no program of that name", hint, "")
        where = f"in '{self.folder}'" if "/" in self.argv[0] else "on PATH"
        return cannot_start(self.subject, f"the program was not found {where}", "Install it")


@dataclass(frozen=True, slots=True)
class Ending:
    exit_code: int
    """Below zero: the signal that ended it."""
    stdout: bytes
    stderr: bytes
    stopped_for: Literal["time", "output"] | None
    left_processes: bool
    dropped: tuple[int, int] = (0, 0)
    """This many bytes at the start of stdout, and of stderr, were not kept."""
    notices: Sequence[Diagnostic] = ()
    """These tell what its sandbox refused."""
    guesses: Callable[[str], Sequence[Diagnostic]] | None = None
    """From what it printed, this tells a person what its sandbox may have kept from it."""

    def blocked(self, redactor: Redactor, *, has_failed: bool) -> list[Diagnostic]:
        """List what its sandbox kept from it, for a person."""
        if not (has_failed and self.guesses):
            return list(self.notices)
        printed = b"\n".join((self.stdout, self.stderr)).decode(errors="replace")
        return [*self.notices, *self.guesses(redactor.text(printed))]

    def __str__(self) -> str:
        code = self.exit_code
        return f"exited with {code}" if code >= 0 else f"was ended by signal {-code}"


async def run_command(
    invocation: Invocation, seconds: float | None, most_bytes: int, *, merged: bool = False
) -> Ending:
    """It keeps the last `most_bytes` of each stream. With `merged`, stderr joins stdout.

    Raises RealmError if it did not start.
    """
    run = partial(_run_once, invocation, seconds, most_bytes, merged)
    # A sandbox cannot be made if another step removes a guarded file just then.
    for _ in range(_MORE_TRIES if invocation.confinement else 0):
        try:
            return await run()
        except RealmError as error:
            if not error.diagnostic.details.get("may_pass"):
                raise
    return await run()


async def _run_once(
    invocation: Invocation, seconds: float | None, most_bytes: int, merged: bool
) -> Ending:
    process = _Process(most_bytes)
    starting = asyncio.create_task(process.start(invocation, merged))
    try:
        await asyncio.shield(starting)
        await asyncio.wait([process.over], timeout=seconds)
        in_time = process.over.done()
        if in_time and not process.has_flooded:
            await asyncio.wait([process.drained], timeout=_DRAIN_SECONDS)
    except OSError as error:
        raise invocation.refusal(error) from None
    finally:
        code, left = await shielded(asyncio.create_task(process.end(starting)))
    stopped_for: Literal["time", "output"] | None = (
        "output" if process.has_flooded else None if in_time else "time"
    )
    stdout, stderr = (bytes(process.output[fd][-most_bytes:]) for fd in (1, 2))
    dropped = process.printed[1] - len(stdout), process.printed[2] - len(stderr)
    ending = Ending(code, stdout, stderr, stopped_for, left, dropped)
    if not (cell := process.cell):
        return ending
    # Bubblewrap's own exit code cannot tell a signal from a program's choice.
    code = -signal.SIGKILL if cell.exit_code is None else cell.exit_code
    ending = replace(ending, exit_code=code, left_processes=cell.left_processes)
    return replace(ending, notices=cell.notices, guesses=cell.guesses)


async def require_sandbox(box: Confinement) -> None:
    """Make it once with nothing to do, before anything is paid for. Raises RealmError."""
    environment = {"PATH": os.defpath}
    await run_command(
        Invocation("A trial", ["true"], box.first_folder, environment, "", box), 60, 2000
    )


def left_processes(subject: str) -> str:
    return (
        f"{subject} left processes running, and Realm ended them, so their work may be half done. "
        "Have it wait for them, as with 'wait' at the end of a shell script, or stop them itself."
    )


def last_words(output: bytes, redactor: Redactor) -> tuple[str, list[str]]:
    """The end of an output, for a message, and the variables that were hidden in it."""
    text = output.decode(errors="replace").rstrip()
    hidden = redactor.text(text)
    cut = "…" if len(hidden) > CHECK_OUTPUT_KEPT_CHARS else ""
    return cut + hidden[-CHECK_OUTPUT_KEPT_CHARS:], redactor.names_in(
        text
    ) if hidden != text else []


class _Process(asyncio.SubprocessProtocol):
    def __init__(self, most_bytes: int) -> None:
        loop = asyncio.get_running_loop()
        self.over, self.exited, self.drained = (loop.create_future() for _ in range(3))
        self.output = {1: bytearray(), 2: bytearray()}
        self.printed = {1: 0, 2: 0}
        self.has_flooded = False
        self._most_bytes = most_bytes
        self.cell: Cell | None = None
        self._watchdog: Watchdog | None = None
        self._transport: asyncio.SubprocessTransport | None = None

    async def start(self, invocation: Invocation, merged: bool) -> None:
        argv, folder, environment = invocation.argv, invocation.folder, invocation.environment
        path = environment.get("PATH", "")
        if box := invocation.confinement:
            self.cell = await in_thread(partial(cell_for, box, argv, folder, environment))
            argv, folder, environment = self.cell.command, Path("/"), {}
        self._watchdog = await Watchdog.start(path, 0, self.cell.afterwards if self.cell else ())
        self._transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *argv,
            stderr=asyncio.subprocess.STDOUT if merged else asyncio.subprocess.PIPE,
            cwd=folder,
            env=environment | self._watchdog.variables,
            start_new_session=True,
            pass_fds=self.cell.descriptors if self.cell else (),
        )
        self._watchdog.watch(self._transport.get_pid())
        if self.cell:
            await self.cell.attach(self._kill, lambda: self._said(1 if merged else 2))
        stdin = self._transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(invocation.stdin.encode())
        stdin.close()

    async def end(self, starting: asyncio.Task[None]) -> tuple[int, bool]:
        """Its exit code, and whether any process had to be ended."""
        with suppress(OSError, RealmError):
            await starting
        if self.cell:  # The watchdog stays until the sweep is done.
            self._kill()
            await self.cell.close()
        wait = _STRAGGLER_SECONDS if self.exited.done() and not self.has_flooded else 0
        left = bool(self._watchdog and await self._watchdog.end_all(wait))
        if not (transport := self._transport):
            return 0, False
        self._kill()
        await asyncio.wait([self.exited, self.drained], timeout=_DRAIN_SECONDS)
        stdin = transport.get_pipe_transport(0)
        if isinstance(stdin, asyncio.WriteTransport) and stdin.get_write_buffer_size():
            stdin.abort()
        transport.close()
        code = transport.get_returncode()
        return -signal.SIGKILL if code is None else code, left

    def _kill(self) -> None:
        if self._transport and not self.exited.done():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)

    def _said(self, fd: int) -> str:
        return self.output[fd].decode(errors="replace")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if not self.has_flooded:
            self.output[fd] += data
            self.printed[fd] += len(data)
            if len(self.output[fd]) > 2 * self._most_bytes:
                del self.output[fd][: -self._most_bytes]
            if self.printed[fd] > MAX_PRINTED_BYTES:
                self.has_flooded = True
                _set(self.over)

    def process_exited(self) -> None:
        _set(self.exited)
        _set(self.over)

    def connection_lost(self, exc: Exception | None) -> None:
        _set(self.drained)


def _set(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)
