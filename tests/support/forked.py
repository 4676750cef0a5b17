"""Runs the real `realm` command in a forked process, as imports are most of a start's time."""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from subprocess import CompletedProcess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("realm.cli.entry", "realm.client", "realm.mcp.server", "realm_runtime.drive.runtime"),
        *("realm.ui.app", "realm_runtime.dispatch.runner"),
        *("anthropic", "openai.resources.chat", "openai.resources.responses", "psycopg"),
        *("networkx", "rich.progress", "rich.table", "temporalio.worker", "uvicorn"),
    ]
)


class Forked:
    """The part of `subprocess.Popen` that the tests use, with text streams."""

    def __init__(self, arguments, folder, env, input="", merged=False, log=None):
        """`merged` sends stderr to stdout. `log`, a file descriptor, takes both."""
        (out, to_out), (errors, to_errors) = os.pipe(), os.pipe()
        self.stdout, self.stderr = (os.fdopen(each, encoding="utf-8") for each in (out, errors))
        with tempfile.TemporaryFile() as given:
            os.pwrite(given.fileno(), input.encode(), 0)
            ends = given.fileno(), log or to_out, log or (to_out if merged else to_errors)
            streams = [Connection(os.dup(each)) for each in ends]
        self._process = _FORKS.Process(
            target=_main, args=(list(map(str, arguments)), folder, env, streams)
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


def _main(arguments, folder, env, streams):
    from realm.cli.entry import main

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
    main()
