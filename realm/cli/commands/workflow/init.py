import json
import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import say
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code

PARAMS = '{"text": "The lift is out of order until Friday. Please use the stairs."}'
_WORKFLOW = """\
id: <id>
name: <name>
version: 1
description: Summarise a text in one sentence.

params_schema:
  type: object
  additionalProperties: false
  required: [text]
  properties:
    text: { type: string }

steps:
  summarise:
    description: Summarise the text.
    execution: agent
    prompt: |
      Summarise this text in one sentence.

      {{ params.text }}
    input_schema:
      type: object
      additionalProperties: false
      required: [summary]
      properties:
        summary: { type: string }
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
    realm agent --workflow . --params '{PARAMS}' --provider script --script script.yaml

To use a real model, set `ANTHROPIC_API_KEY` and replace the last two flags with
`--provider anthropic --model claude-sonnet-5-5`.
"""


def scaffold(folder: Path) -> None:
    if folder.exists():
        raise RealmError(
            Diagnostic(Code.FILE_ERROR, f"{folder} already exists.", "Choose another name.")
        )
    workflow_id = re.sub(r"[^a-z0-9_]+", "-", folder.name.lower())[:64].strip("-") or "workflow"
    files = {
        "workflow.yaml": _WORKFLOW.replace("<id>", f"'{workflow_id}'").replace(
            "<name>", json.dumps(folder.name, ensure_ascii=False)
        ),
        "script.yaml": _SCRIPT,
        "README.md": _README.replace("<id>", workflow_id),
    }
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace")


def main(name: Annotated[Path, typer.Argument(help="The folder to create.")]) -> None:
    scaffold(name)
    folder, script = shlex.quote(str(name)), shlex.quote(str(name / "script.yaml"))
    say(f"Created {name}. Check it, then run it with scripted model turns:")
    say(f"  realm validate {folder}")
    say(
        f"  realm agent --workflow {folder} --params '{PARAMS}' --provider script --script {script}"
    )
