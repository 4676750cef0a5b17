"""Runs the real `realm` command in a folder and a home of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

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

    def __call__(self, *arguments, env=None, status=0, input=""):
        done = subprocess.run(
            [*REALM, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | (env or {}),
            input=input,
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, env=None):
        return subprocess.Popen(
            [*REALM, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
