"""Reads the pages that users read, and does what their blocks say."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from support.cli import CHECKOUT, eventually
from support.forked import relayed

PAGES = sorted(
    [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("examples/*/README.md")]
)
NOT_RUN = {
    "make test": "It runs this test.",
    ".venv/bin/pytest ": "It is a part of `make test`.",
    "make lint": "`.ci/run` runs it.",
    "make docs": "It writes to the checkout. test_docs.py runs its generator.",
    "make bench": "It takes minutes, on idle cores.",
    "python3 -m venv ": "`.ci/try-wheel` installs Realm in a new environment.",
    ". realm-env/bin/activate": "`.ci/try-wheel` installs Realm in a new environment.",
    "pip install ": "`.ci/try-wheel` installs Realm in a new environment.",
    "claude mcp add ": "It needs Claude Code.",
}
"""The only lines that are left out, by how they begin, and why."""

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_SAVED = re.compile(r"(to the end of )?`([\w./-]+\.\w+)`:\n\n\Z")
_SERVING = "Realm is at |Realm is serving |Realm is listening |Worker ready"


def blocks(text, *languages):
    return [code for language, code in _FENCED.findall(text) if language in languages]


def prose(text):
    return _FENCED.sub("", text)


def read(name):
    return (CHECKOUT / name).read_text("utf-8")


def shell_lines(code):
    return code.replace("\\\n", "").splitlines()


def matches(shown, printed):
    """`…` stands for any text, and on a line of its own for any lines. Ids are examples."""
    pattern = re.escape(re.sub(r"\b[0-9a-f]{8}…", "…", shown))
    pattern = re.sub(r"(?m)^…\\\n", lambda _: r"(?:.*\n)*?", pattern).replace("…", ".*")
    return bool(re.fullmatch(pattern, printed if printed[-1:] in "\n" else f"{printed}\n"))


def _in_a_fork(**options):
    fork = relayed(**options)
    return f'exec {shlex.join([fork["command"], *fork["args"]])} "$@"'


class Reader(ExitStack):
    """Follows one page from top to bottom beside a copy of the examples, and expects no failure.

    Each line goes to bash, where `realm` and Python scripts run in forks. `RUN` and `RUN_ID` stand
    for the latest run. A server is left running, as in another terminal.
    """

    def __init__(self, cli, page):
        super().__init__()
        self.cli, self.text, self.folder = cli, read(page), cli.folder
        self.fills = {}
        """The page's placeholders, and what is typed for each."""
        self.choice = None
        """What is answered from another terminal when a command waits at a gate."""
        self.leaves_at = _SERVING
        """A command that prints this is left running."""
        self.stdin = subprocess.DEVNULL
        self.shown = ""
        self._lines_typed = 0

        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / "examples", self.folder / "examples", ignore=caches)
        self.program("realm", _in_a_fork())
        script, python = _in_a_fork(module="support.script"), shlex.quote(sys.executable)
        self.program("python", f'case "$1" in *.py) {script};; esac\nexec {python} "$@"')
        cli.env["PATH"] = f"{self.folder / '.venv/bin'}{os.pathsep}{cli.env['PATH']}"

    def save(self, name, text):
        (path := self.cli.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def program(self, name, script):
        self.save(self.folder / ".venv/bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)

    def block(self, language, number=0):
        return blocks(self.text, language)[number]

    def follow(self):
        for number, found in enumerate(_FENCED.finditer(self.text)):
            language, code = found.groups()
            for placeholder, value in self.fills.items():
                code = code.replace(placeholder, value)
            if language == "sh":
                for line in shell_lines(code):
                    if line and not line.startswith(tuple(NOT_RUN)):
                        self.type(line)
            elif language == "console":
                for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
                    self.compare(line, shown)
            elif saved := _SAVED.search(self.text[: found.start()]):
                self._edit(saved[2], language, code, appends=bool(saved[1]))
            elif language == "python":
                self.type(f"python {self.save(f'block_{number}.py', code).name}")

    def compare(self, line, shown):
        """A command may fail only where the page shows how."""
        printed = self.type(line, may_fail=bool(shown.strip("…\n")))
        assert matches(shown, printed), f"$ {line}\n{printed}"

    def _edit(self, name, language, code, appends):
        if language == "diff":
            lines, text = code.splitlines(keepends=True), (self.cli.folder / name).read_text()
            old, new = ("".join(x[1:] for x in lines if x[0] != other) for other in "+-")
            assert text.count(old) == 1, old
            code = text.replace(old, new)
        self.save(name, (self.cli.folder / name).read_text() + code if appends else code)

    def type(self, line, may_fail=False):
        """The folder and the variables last to the next line."""
        self._lines_typed += 1
        log, after = (self.folder / f".{name}-{self._lines_typed}" for name in ("log", "env"))
        line = re.sub(r"\bRUN(_ID)?\b", lambda _: self._latest_run(), line).removesuffix("&")
        script = f"{line}\nenv -0 > {shlex.quote(str(after))}"
        with log.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", script],
                cwd=self.cli.folder,
                env=self.cli.env,
                stdin=self.stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.callback(_end, shell)
        answered = set()

        def is_over():
            said = log.read_text("utf-8", "replace")
            for answer in re.findall(rf"realm (run respond .* --choice {self.choice})\n", said):
                if answer not in answered:
                    answered.add(answer)
                    self.cli(*shlex.split(answer))
            return shell.poll() is not None or re.search(self.leaves_at, said)

        try:
            eventually(is_over, 120)
        finally:
            self.shown += (said := log.read_text("utf-8", "replace"))
            print(f"$ {line}\n{said}")
        allowed = (None, 0, 3) if "--no-wait" in line else (None, 0)
        assert may_fail or shell.returncode in allowed, f"{line}\n{said}"
        assert "Traceback" not in said, f"{line}\n{said}"
        if shell.returncode == 0:
            self.cli.env = dict(each.split("=", 1) for each in after.read_text().split("\0")[:-1])
            self.cli.folder = Path(self.cli.env["PWD"])
        return said

    def _latest_run(self):
        return self.cli.json("run", "list")["runs"][0]["run_id"]


def _end(shell):
    if shell.poll() is None:
        os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
