import io
import sys
from enum import StrEnum, auto
from typing import Annotated

import typer

from realm.cli.console.terminal import print_json, say
from realm.cli.options import AsJson, WorkflowPath, chosen_format
from realm.cli.workflow_files import load_workflow
from realm.text.plain import one_line
from realm.text.plans import plan_lines
from realm_compiler.review.drawing import dot, mermaid
from realm_compiler.review.summary import summary


class Format(StrEnum):
    TEXT = auto()
    JSON = auto()
    MERMAID = auto()
    DOT = auto()
    SVG = auto()


def main(
    path: WorkflowPath,
    as_json: AsJson = False,
    named_format: Annotated[
        Format | None, typer.Option("--format", help="The output's format. Default: text.")
    ] = None,
) -> None:
    output = chosen_format(Format, named_format, as_json)
    workflow = load_workflow(path)
    plan, inferred = workflow.plan, workflow.inferred
    match output:
        case Format.TEXT:
            say("\n".join(map(one_line, plan_lines(plan, inferred))))
        case Format.JSON:
            print_json(summary(plan) | {"inferred_dependencies": inferred})
        case Format.MERMAID:
            _say_in_utf8(mermaid(plan))
        case Format.DOT:
            _say_in_utf8(dot(plan))
        case Format.SVG:
            from realm.pages.rendering import plan_svg

            _say_in_utf8(plan_svg(plan).strip())


def _say_in_utf8(drawing: str) -> None:
    """Mermaid and Graphviz read UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    say(drawing)
