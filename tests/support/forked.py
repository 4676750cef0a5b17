"""Runs the real `realm` command in a forked process, for tests that need hundreds of them."""

import multiprocessing
import os
import shlex
import sys
from dataclasses import dataclass

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["realm.cli.entry", "realm.client", "openai.resources.chat", "mcp"])


@dataclass
class Done:
    status: int
    text: str

    @property
    def commands(self):
        """Those that it printed on lines of their own, without the word `realm`."""
        lines = (line.strip() for line in self.text.splitlines())
        return [shlex.split(line)[1:] for line in lines if line.startswith("realm ")]


def forked(cli, *arguments, env=None):
    printed = cli.folder / "printed"
    given = (list(map(str, arguments)), cli.folder, cli.env | (env or {}), printed)
    process = _FORKS.Process(target=_main, args=given)
    process.start()
    process.join(120)
    process.kill()
    done = Done(process.exitcode, printed.read_text())
    assert done.status is not None, done.text
    assert "Traceback" not in done.text and "unexpectedly" not in done.text, done.text
    return done


def _main(arguments, folder, env, printed):
    from realm.cli.entry import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    output = os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.argv = ["realm", *arguments]
    main()
