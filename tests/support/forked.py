"""Runs the real `realm` command in a forked process, as imports are most of a start's time."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *("realm.cli.entry", "realm.client", "realm.mcp.server", "realm_runtime.drive.runtime"),
        *("anthropic", "openai.resources.chat", "openai.resources.responses", "psycopg"),
        *("networkx", "rich.progress", "rich.table", "temporalio.client"),
    ]
)


def run_forked(arguments, folder, env, input="", merged=False):
    """As `subprocess.run` with captured text. `merged` sends stderr to stdout."""
    with tempfile.TemporaryDirectory() as scratch:
        given, out, errors = (Path(scratch, name) for name in ("in", "out", "errors"))
        given.write_text(input, "utf-8")
        errors.touch()
        streams = given, out, out if merged else errors
        process = _FORKS.Process(target=_main, args=(arguments, folder, env, streams))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        texts = out.read_text("utf-8"), errors.read_text("utf-8")
    return CompletedProcess(arguments, process.exitcode, *texts)


def _main(arguments, folder, env, streams):
    from realm.cli.entry import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else 0), number)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)
    sys.argv = ["realm", *arguments]
    main()
