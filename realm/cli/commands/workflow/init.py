import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import say
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import compact
from realm_runtime.codes import Code

PARAM = "-p text='The lift is out of order until Friday. Please use the stairs.'"
_WORKFLOW = """\
params: {text: string}
steps:
  summarise:
    prompt: 'Summarise this text in one sentence: {{ params.text }}'
    returns: {summary: string}
"""
_SCRIPT = """\
# Scripted model turns, for trying the workflow without a model or a key.
steps:
  summarise:
    - answer: { summary: Use the stairs until Friday. }
"""
_README = f"""\
# <id>

Check the workflow, then run it with the scripted model turns of `script.yaml`:

    realm validate .
    realm agent . {PARAM} --provider script --script script.yaml

To use a real model, set `ANTHROPIC_API_KEY` and replace the last two flags with
`--model claude-sonnet-5-5`.
"""


def scaffold(folder: Path) -> None:
    if folder.exists():
        raise RealmError(
            Diagnostic(Code.FILE_ERROR, f"{folder} already exists.", "Choose another name.")
        )
    readme = _README.replace("<id>", folder.name)
    # A folder's name is the id, unless it holds what would need quoting in a command.
    plain = re.sub(r"[^a-z0-9_]+", "-", folder.name.lower())[:64].strip("-") or "workflow"
    names = f"id: '{plain}'\nname: {compact(folder.name)}\n"
    workflow = _WORKFLOW if plain == folder.name else names + _WORKFLOW
    files = {"workflow.yaml": workflow, "script.yaml": _SCRIPT, "README.md": readme}
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace")


def main(name: Annotated[Path, typer.Argument(help="The folder to create.")]) -> None:
    scaffold(name)
    folder, script = shlex.quote(str(name)), shlex.quote(str(name / "script.yaml"))
    say(f"Created {name}. Check it, then run it with scripted model turns:")
    say(f"  realm validate {folder}")
    say(f"  realm agent {folder} {PARAM} --provider script --script {script}")
