from pathlib import Path
from typing import Annotated

import typer

from realm.cli import options as opt
from realm.cli.console.terminal import say
from realm.cli.workflow_files import load_workflow
from realm.text.plain import counted, one_line
from realm_compiler.files.project import WORKFLOW_FILE_NAMES, is_file


def main(
    workflow: Annotated[str, typer.Argument(help="A workflow's id, its file or its folder.")],
    key: Annotated[str | None, typer.Argument(help="Forget only this key of 'once_by'.")] = None,
) -> None:
    path = Path(workflow)
    is_path = any(map(is_file, (path, *(path / name for name in WORKFLOW_FILE_NAMES))))
    with opt.open_store("run") as store:
        keys, had_last_run = store.forget(load_workflow(path) if is_path else workflow, key)
    if key is not None and not keys:
        raise opt.Misuse(
            f"No run has taken the key '{one_line(key)}'. Write it as 'once_by' gives it."
        )
    say(f"Forgot {counted(keys, 'key')}{' and the last run' if had_last_run else ''}.")
