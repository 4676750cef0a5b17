"""A project with things that a confined program must not touch, and ways to run one in it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import realm
from support.short import flow
from support.workflows import scripted

SECRET = "plum-7341-quince"
NAME = {f"GIT_{who}_{what}": "t@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}  # fmt: skip


def git(folder, *words):
    environ = {"PATH": os.environ["PATH"], "HOME": "/nowhere", **NAME}
    return subprocess.check_output(["git", *words], cwd=folder, env=environ, text=True)


class Project:
    def __init__(self, top):
        self.top, self.root = top, top / "project"
        self.environ = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(top / "user"),
            "REALM_HOME": str(self.root / "state/store"),
        }
        self.put({
            "pyproject.toml": "", "docs/guide.md": "Read me.\n", "repo/app.py": "x = 1\n",
            "unlisted/key": SECRET, "../user/.ssh/key": SECRET,
        })  # fmt: skip
        self.repo = self.root / "repo"
        for words in ("init -q", "add .", "commit -qm Start"):
            git(self.repo, *words.split())

    def put(self, files):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def run(self, steps, params=None, script=None, **top):
        """Give the view of a run, whose record has been verified."""
        workflow = flow(self.root, json.dumps({"steps": steps, **top}))
        agent = script and scripted(self.top, script)
        with self.opened() as store:
            self.last = store.run(workflow, params, agent=agent)
            assert store.check() == []
            return self.last

    def opened(self):
        return realm.Realm(environ=self.environ)

    def shell(self, script, *words, cwd="repo", **sandbox):
        """Give all that a confined script prints."""
        command = {"argv": ["sh", "-c", script, "sh", *map(str, words)], "cwd": cwd}
        command |= {"env": NAME, "ok_exit_codes": list(range(256))}
        run = self.run({"a": {"command": command, "sandbox": sandbox or {"write": ["repo"]}}})
        assert run.phase == "completed", (run.failures, run.diagnostics)
        return "{stdout}{stderr}".format_map(run.step_outputs["a"])

    def python(self, code, *words, **sandbox):
        return self.shell('c=$1; shift; python -c "$c" "$@"', code, *words, **sandbox)

    def events(self):
        with self.opened() as store, store.runtime.read(self.last.run_id) as run:
            return [entry.event for entry in run.entries]

    @property
    def blocked(self):
        """What the last run has on its record of the sandbox."""
        warnings = (each.warning for each in self.events() if hasattr(each, "warning"))
        return "\n".join(f"{w['message']} {w['hint']}" for w in warnings if "SANDBOX" in w["code"])

    @property
    def told(self):
        """The results that the last run's model was given."""
        return [each.text for each in self.events() if type(each).__name__ == "ToolReturned"]


def running(word):
    """The processes with this word in their command line."""
    found = subprocess.run(["grep", "-lsaz", "-e", f"^{word}$", *Path("/proc").glob("[0-9]*/cmdline")], capture_output=True, text=True)  # fmt: skip
    return found.stdout.split()
