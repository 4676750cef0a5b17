"""Runs the real `realm` command in a forked process, as imports are most of a start's time."""

import json
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from multiprocessing.util import get_temp_dir
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import patch

from support import relay

_COMMAND = "realm.cli"


@cache
def _forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "support.preloaded", "support.tool_server"])
    # The fork server does not preload from this process's `sys.path`.
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        forkserver.ensure_running()
    return context


class Forked:
    """The part of `subprocess.Popen` that the tests use, with text streams."""

    def __init__(self, arguments, folder, env, input="", merged=False, log=None, module=_COMMAND):
        """`merged` sends stderr to stdout. `log`, a file descriptor, takes both."""
        (out, to_out), (errors, to_errors) = os.pipe(), os.pipe()
        self.stdout, self.stderr = (os.fdopen(each, encoding="utf-8") for each in (out, errors))
        with tempfile.TemporaryFile() as given:
            os.pwrite(given.fileno(), input.encode(), 0)
            ends = given.fileno(), log or to_out, log or (to_out if merged else to_errors)
            streams = [Connection(os.dup(each)) for each in ends]
        self._process = _forks().Process(
            target=_main, args=(module, list(map(str, arguments)), folder, env, streams)
        )
        self._process.start()
        for stream in (*streams, Connection(to_out), Connection(to_errors)):
            stream.close()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.kill()
        self.wait()
        self.stdout.close()
        self.stderr.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.returncode is not None, "the command did not end"
        return self.returncode

    def communicate(self, timeout=None):
        with ThreadPoolExecutor() as threads:
            texts = threads.map(lambda stream: stream.read(), (self.stdout, self.stderr))
            try:
                self.wait(timeout)
            finally:
                self.kill()
            return tuple(texts)


def run_forked(*command, **options):
    with Forked(*command, **options) as process:
        texts = process.communicate()
    return CompletedProcess(command, process.returncode, *texts)


def relayed(*arguments, module=_COMMAND):
    """The `command` and `args` with which any program can have `module.main` run in a fork.

    The fork is not that program's child, so tests of signals and process groups cannot use this.
    """
    words = ["-I", "-S", relay.__file__, _relay_address(), module, *map(str, arguments)]
    return {"command": sys.executable, "args": words}


@cache
def _relay_address():
    address = str(Path(get_temp_dir(), "relays"))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        _forks().Process(target=_serve_relays, args=(listener,), daemon=True).start()
    return address


def _serve_relays(listener):
    tests_ended = multiprocessing.parent_process().sentinel
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves no zombies.
    while tests_ended not in wait([listener, tests_ended]):
        with listener.accept()[0] as line:
            if not os.fork():
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _serve_relay(line)
                finally:
                    os._exit(0)


def _serve_relay(line):
    streams = [Connection(each) for each in socket.recv_fds(line, 1, 3)[1]]
    asked = json.loads(line.makefile().readline())
    multiprocessing.current_process().daemon = False  # A daemon may start no process.
    process = multiprocessing.get_context("fork").Process(target=_main, args=(*asked, streams))
    process.start()
    for stream in streams:
        stream.close()
    if line in wait([line, process.sentinel]):  # The relay was killed.
        process.kill()
    process.join()
    line.send(bytes([process.exitcode % 256]))


def _main(module, arguments, folder, env, streams):
    import_module("support.preloaded")  # The fork server passes over an ImportError in silence.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
        stream.close()
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8", closefd=False)
    sys.argv = ["realm", *arguments]
    import_module(module).main()
