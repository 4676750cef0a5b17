"""Runs the real `realm` command in a folder and a home of its own."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.forked import Forked, run_forked

CHECKOUT = Path(__file__).parents[2]
REALM = [sys.executable, "-m", "realm"]


class Cli:
    def __init__(self, folder, home):
        self.folder = folder
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "REALM_HOME": str(home),
        }

    def __call__(self, *arguments, env=None, status=0, input="", fresh=None):
        """A fork skips what Python does as it starts and exits. A fresh process does not."""
        arguments, env = list(map(str, arguments)), self.env | (env or {})
        if fresh is None:  # Python reads these only as it starts.
            fresh = any(name.startswith(("PYTHON", "LC_")) for name in env)
        if fresh:
            done = subprocess.run(
                [*REALM, *arguments],
                cwd=self.folder,
                env=env,
                input=input,
                capture_output=True,
                encoding="utf-8",
            )
        else:
            done = run_forked(arguments, self.folder, env, input)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def fork(self, *arguments, env=None):
        return Forked(arguments, self.folder, self.env | (env or {}))

    def spawn(self, *arguments, env=None, stdin=subprocess.DEVNULL):
        return subprocess.Popen(
            [*REALM, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )


@dataclass
class Done:
    status: int
    text: str

    @property
    def commands(self):
        """Those that it printed on lines of their own, without the word `realm`."""
        lines = (line.strip() for line in self.text.splitlines())
        return [shlex.split(line)[1:] for line in lines if line.startswith("realm ")]


def tried(cli, *arguments, env=None):
    """A command that may end in any way, with all that it printed."""
    done = run_forked(arguments, cli.folder, cli.env | (env or {}), merged=True)
    assert "Traceback" not in done.stdout and "unexpectedly" not in done.stdout, done.stdout
    return Done(done.returncode, done.stdout)


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
