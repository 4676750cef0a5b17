"""`realm explain`."""

from textwrap import fill, indent
from typing import Annotated

import typer

from realm.cli.console.terminal import print_table, say
from realm.cli.options import Misuse
from realm_compiler.explanations import explanation
from realm_grammar.codes import Code
from realm_grammar.spelling import nearest, suggest


def main(
    code: Annotated[
        str | None, typer.Argument(metavar="[CODE]", help="Leave it out to list the codes.")
    ] = None,
) -> None:
    if code is None:
        print_table(("CODE", "MEANING"), [(c, explanation(c).summary) for c in sorted(Code)])
        return
    name = code.strip().upper().replace("-", "_")
    if name not in Code.__members__:
        hint = suggest(nearest(name, Code), "Run 'realm explain' to list them.")
        raise Misuse(f"'{code}' is not a code that 'realm validate' reports. {hint}")
    found = explanation(Code(name))
    say(f"{name}\n\n{fill(found.about, 100)}")
    for heading, _, text in found.sections():
        say(f"\n{heading}:\n\n{indent(text.rstrip(), '    ')}")
