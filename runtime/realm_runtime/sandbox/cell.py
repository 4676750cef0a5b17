"""One start of a confined program, from laying out its files to sweeping up after it."""

import asyncio
import ctypes
import errno
import marshal
import os
import platform
import re
import shutil
import socket
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from realm_compiler.files.project import real_path
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_SANDBOX_FOLDERS, MAX_SANDBOX_GUARDS
from realm_grammar.values import Json
from realm_runtime.codes import Code
from realm_runtime.sandbox import bubblewrap, git, hints, proxy, seccomp, usage
from realm_runtime.sandbox.confinement import HOME, Confinement, is_within
from realm_runtime.sandbox.guards import guards_in
from realm_runtime.sandbox.mounts import GIT_IGNORE, Mounts, hidden_in, installation_of
from realm_runtime.sandbox.survey import TooManyFolders, survey
from realm_runtime.sandbox.sweep import Sweep
from realm_runtime.system.threads import in_thread, shielded

PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-c")
_CLOSE_ON_EXEC = 1
_MOST_NOTICES = 20
_OF_THE_MACHINE = re.compile(r"HOME|TMPDIR|.*_(CACHE|CACHE_DIR|USERCONFIG)", re.IGNORECASE)
_STARTING = threading.Lock()
_running: dict["Cell", Sweep] = {}
_PROXY = re.compile(r".*PROXY", re.IGNORECASE)


@cache
def source_of(module: str) -> str:
    return files(__package__).joinpath(f"{module}.py").read_text("utf-8")


def variables_within(box: Confinement, inherited: Mapping[str, str]) -> dict[str, str]:
    """Leave out what names a place that is not there, and a URL that holds a login."""
    network = box.sandbox.network
    kept = {
        name: value
        for name, value in inherited.items()
        if not (_OF_THE_MACHINE.fullmatch(name) or re.search(r"//[^/]*@", value))
        and (network is True or not _PROXY.fullmatch(name))
    }
    routed = {} if network is True else proxy.proxy_variables(network or ())
    # Git would otherwise commit what the user has it ignore everywhere.
    if git.users_ignore_file(box.users_home):
        kept |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.excludesFile"}
        kept["GIT_CONFIG_VALUE_0"] = GIT_IGNORE
    return kept | routed | {"HOME": str(HOME)}


class Cell:
    """Making one blocks, and raises RealmError. Start its `command`, `attach`, and `close`."""

    def __init__(
        self, box: Confinement, argv: Sequence[str], folder: Path, environment: Mapping[str, str]
    ) -> None:
        self._box, self._path, self._folder = box, environment.get("PATH", ""), real_path(folder)
        self.descriptors: list[int] = []
        self.notices: list[Diagnostic] = []
        """These tell what the sandbox refused or undid. They hold nothing from outside it."""
        self.exit_code: int | None = None
        self.left_processes = False
        self._tasks: list[asyncio.Task[None]] = []
        self._sweep: Sweep | None = None
        self._proc: int | None = None
        self._closing: asyncio.Task[None] | None = None
        with ExitStack() as self._theirs, ExitStack() as self._ours:
            self._ours.callback(self._leave)
            self.command = self._laid_out(argv, environment)
            self._theirs, self._ours = self._theirs.pop_all(), self._ours.pop_all()

    def _leave(self) -> None:
        with _STARTING:
            _running.pop(self, None)

    @property
    def afterwards(self) -> list[str]:
        """Give the command that sweeps up in Realm's place."""
        return self._sweep.command if self._sweep else []

    def _laid_out(self, argv: Sequence[str], environment: Mapping[str, str]) -> list[str]:
        box, network = self._box, self._box.sandbox.network
        program = bubblewrap.find(box.environ)
        try:
            mounts = self._mounts(argv[0])
        except TooManyFolders as error:
            why = f"'{box.shown(error.args[0])}' holds more than {MAX_SANDBOX_FOLDERS:,} folders"
            raise _cannot_start(why, "List only the folders that are needed.") from None
        except OSError as error:
            why = f"'{error.filename}' cannot be used ({error.strerror})"
            raise _cannot_start(why, "Provide it, or take it off the list.") from None
        box.require_folder(self._folder)
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._ours.enter_context(self._channel).setblocking(False)
        # Bubblewrap is not confined, so it is given none of the variables, such as LD_PRELOAD.
        order = {"argv": list(argv), "folder": str(self._folder), "environment": dict(environment)}
        threads = box.sandbox.max_processes * usage.THREADS_OF_A_PROCESS
        limits = {"proxy_port": network is not True and proxy.PORT, "threads": 2 * threads}
        calls = self._holding(seccomp.program_for(platform.machine()))
        given = self._passed(theirs.detach()), self._holding(marshal.dumps(order | limits))
        shared = ["--share-net"] if network is True else []
        launcher = [*PYTHON, source_of("launcher"), *map(str, given)]
        return [
            program,
            *bubblewrap.ISOLATION,
            *shared,
            "--seccomp",
            str(calls),
            *mounts,
            *launcher,
        ]

    def _mounts(self, program: str) -> list[str]:
        box = self._box
        for path in box.write:
            if not os.path.lexists(path):
                path.mkdir(parents=True, exist_ok=True)
        for path in box.listed:
            if real_path(path) != path or not os.path.lexists(path):
                raise FileNotFoundError(errno.ENOENT, "it does not exist", box.shown(path))
        found, guarded = survey(box.listed), set[Path]()
        hidden = hidden_in(box, found)
        if box.write:
            writable = {path: it for path, it in found.items() if is_within(path, box.write)}
            guards = guards_in(box, writable)
            with _STARTING:
                self._sweep = Sweep.before(box, hidden, guards, writable, _running.values())
                _running[self] = self._sweep
            guarded = {path for path in guards.paths if os.path.lexists(path)}
        if len(guarded) + len(hidden) > MAX_SANDBOX_GUARDS:
            why = f"its folders hold more than {MAX_SANDBOX_GUARDS} things to hide or to guard"
            hint = "List narrower folders, with fewer dotenv files, workflows and repositories."
            raise _cannot_start(why, hint)
        programs = installation_of(program, self._path, box)
        return Mounts(box, self._opened).arguments(programs, guarded, hidden)

    def _opened(self, path: Path) -> int | None:
        """A descriptor stays what was checked, whatever another program renames meanwhile."""
        with suppress(FileNotFoundError):
            descriptor = self._passed(os.open(path, os.O_PATH))
            if Path(f"/proc/self/fd/{descriptor}").readlink() == path:
                return descriptor
        return None

    def _holding(self, content: bytes) -> int:
        # conda-forge builds Python without os.memfd_create.
        descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"realm", _CLOSE_ON_EXEC)
        if descriptor < 0:
            raise OSError(number := ctypes.get_errno(), os.strerror(number))
        os.pwrite(self._passed(descriptor), content, 0)
        return descriptor

    def _passed(self, descriptor: int) -> int:
        self._theirs.callback(os.close, descriptor)
        self.descriptors.append(descriptor)
        return descriptor

    async def attach(self, stop: Callable[[], None], said: Callable[[], str]) -> None:
        """Wait until the program runs. `stop` kills it, and `said` gives bubblewrap's words.

        Raises OSError if the program did not start, and RealmError if the sandbox is why.
        """
        self._theirs.close()
        _, handed = await self._received()
        if not handed:
            await asyncio.sleep(0.1)  # Its last words are still on their way.
            raise bubblewrap.failure(said())
        self._proc, *listeners = handed
        self._ours.callback(os.close, self._proc)
        self._tasks.append(asyncio.create_task(self._hold_to_limits(self._proc, stop)))
        for listener in listeners:
            hosts = self._box.sandbox.network or ()
            assert isinstance(hosts, tuple)
            way_out = proxy.Proxy(hosts, self._box.environ, self._refused)
            serving = way_out.serve(self._ours.enter_context(socket.socket(fileno=listener)))
            self._tasks.append(asyncio.create_task(serving))
        number, name = _parsed((await self._received())[0]) or (0, "")
        if number:
            found = shutil.which(name, path=self._path) or name
            if hints.is_kept_from(path := real_path(self._folder / found), self._box):
                raise RealmError(replace(hints.unseen(path, self._box), severity="error"))
            raise OSError(number, os.strerror(number), name)

    async def _received(self) -> tuple[bytes, list[int]]:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._channel, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._channel)
        message, handed, _, _ = socket.recv_fds(self._channel, 2**13, 2)
        for descriptor in handed:
            os.set_inheritable(descriptor, False)
        return message, handed

    async def _hold_to_limits(self, proc: int, stop: Callable[[], None]) -> None:
        key, why = await usage.limit_passed(proc, self._box.sandbox)
        self._note(hints.notice(f"stopped the program, as {why}", f"Raise its '{key}'."))
        stop()

    def _refused(self, why: str, entry: str) -> None:
        self._note(hints.notice(why, hints.to_add("network", entry)))

    def _note(self, notice: Diagnostic) -> None:
        if notice not in self.notices and len(self.notices) < _MOST_NOTICES:
            self.notices.append(notice)

    def guesses(self, output: str) -> list[Diagnostic]:
        return hints.guessed_from(output, self._box, self._folder, self._path)

    async def close(self) -> None:
        """Call this once bubblewrap has ended or has been killed. It is never cut short."""
        self._closing = self._closing or asyncio.create_task(self._close())
        await shielded(self._closing)

    async def _close(self) -> None:
        self._theirs.close()
        with self._ours:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            with suppress(OSError):
                if ending := self._proc and _parsed(self._channel.recv(100)):
                    self.exit_code, self.left_processes = ending
            # Nothing may still be writing during the sweep. The first process is the last to go.
            while self._proc and set(usage.processes_in(self._proc)) - {"1"}:
                await asyncio.sleep(0.002)
            sweep = self._sweep
            swept = await in_thread(lambda: list(sweep.run())) if sweep else []
        self.notices += (hints.swept(path, outcome, self._box) for path, outcome in swept)


def _parsed(message: bytes) -> Json:
    return marshal.loads(message) if message else None


def _cannot_start(why: str, hint: str) -> RealmError:
    message = f"The sandbox cannot run its program: {why}."
    return RealmError(Diagnostic(Code.COMMAND_CANNOT_START, message, hint))
