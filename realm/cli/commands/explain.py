"""`realm explain`."""

from importlib.resources import files
from textwrap import fill, indent
from typing import Annotated

import typer
import yaml

from realm.cli.console.terminal import print_table, say
from realm.cli.options import Misuse
from realm_compiler.explanations import explanation
from realm_grammar.codes import Code
from realm_grammar.spelling import nearest, suggest


def runtime_explanations() -> dict[str, str]:
    text = files("realm_runtime").joinpath("codes.yaml").read_text("utf-8")
    return dict(yaml.safe_load(text))


def main(
    code: Annotated[
        str | None, typer.Argument(metavar="[CODE]", help="Leave it out to list the codes.")
    ] = None,
) -> None:
    at_run_time = runtime_explanations()
    if code is None:
        rows = [(str(c), "compile", explanation(c).summary) for c in sorted(Code)]
        rows += ((c, "run", text.split(". ")[0] + ".") for c, text in at_run_time.items())
        print_table(("CODE", "KIND", "MEANING"), rows)
        return
    name = code.strip().upper().replace("-", "_")
    if name in at_run_time:
        say(f"{name}\n\n{fill(at_run_time[name], 100)}")
        return
    if name not in Code.__members__:
        hint = suggest(nearest(name, [*Code, *at_run_time]), "Run 'realm explain' to list them.")
        raise Misuse(f"'{code}' is not one of Realm's codes. {hint}")
    found = explanation(Code(name))
    say(f"{name}\n\n{fill(found.about, 100)}")
    for heading, _, text in found.sections():
        say(f"\n{heading}:\n\n{indent(text.rstrip(), '    ')}")
