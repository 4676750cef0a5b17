from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from realm.cli.console.terminal import print_json, say
from realm.cli.options import AsJson
from realm.cli.workflow_files import load_workflow
from realm.text.plain import one_line
from realm.text.plans import difference_lines
from realm_compiler.review.difference import difference


def main(
    old: Annotated[Path, typer.Argument(help="The earlier workflow file, or its folder.")],
    new: Annotated[Path, typer.Argument(help="The later one.")],
    as_json: AsJson = False,
) -> None:
    before, after = load_workflow(old).plan, load_workflow(new).plan
    same, found = before.digest == after.digest, difference(before, after)
    if as_json:
        digests = {"old_digest": before.digest, "new_digest": after.digest}
        print_json({"same": same, **digests, **asdict(found)})
    elif same:
        say(f"No changes: both compile to {after.digest}")
    else:
        say("\n".join(map(one_line, difference_lines(found))))
