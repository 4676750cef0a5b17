"""The scripts that a step's programs name decide what it does as much as its keys do."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from realm_compiler.program.plan import Plan, Step

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jq", ".awk", ".sql")


def scripts_named_by(plan: Plan, step: Step) -> list[str]:
    """Return paths from the plan's folder, for the words of its programs that may name a script."""
    servers = [plan.workflow_of(step.name).servers[id] for id in step.server_ids]
    lines = [(server.cwd, (server.command, *server.args)) for server in servers if server.command]
    lines += [(step.program.cwd, step.program.argv)] if step.program else []
    home = Path(plan.path_of(step.name)).parent
    return [
        (home / (cwd or "") / name).as_posix() for cwd, words in lines for name in _scripts(words)
    ]


def _scripts(argv: Sequence[str]) -> Iterator[str]:
    """A word may be a whole line, for a shell."""
    for words in (argv, *(word.split() for word in argv if " " in word and "{{" not in word)):
        for before, word in zip(["", *words], words, strict=False):
            if before == "-m":
                yield from (word.replace(".", "/") + end for end in (".py", "/__main__.py"))
            elif word.endswith(_SCRIPTS) or (not before and word.find("/") > 0):
                yield word
