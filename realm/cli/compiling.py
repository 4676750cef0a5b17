"""`realm compile`, `realm diff` and `realm schema`."""

import io
import sys
from dataclasses import asdict
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import realm
from realm.cli.colour import show
from realm.cli.diagnostics import annotated
from realm.cli.options import AsJson, Misuse, WorkflowPath
from realm.cli.terminal import one_line, print_json, say

if TYPE_CHECKING:
    from realm import Compilation, Workflow

Formats = TypeVar("Formats", bound=StrEnum)


class Format(StrEnum):
    TEXT = auto()
    JSON = auto()
    MERMAID = auto()
    DOT = auto()
    SVG = auto()


def compile_plan(
    path: WorkflowPath,
    as_json: AsJson = False,
    named_format: Annotated[
        Format | None, typer.Option("--format", help="The output's format. Default: text.")
    ] = None,
) -> None:
    """Show what a workflow's plan can do."""
    from realm.cli.review import plan_lines
    from realm_compiler.review.drawing import dot, mermaid
    from realm_compiler.review.summary import summary

    output = chosen_format(Format, named_format, as_json)
    plan = load_workflow(path).plan
    match output:
        case Format.TEXT:
            say("\n".join(map(one_line, plan_lines(plan))))
        case Format.JSON:
            print_json(summary(plan))
        case Format.MERMAID:
            _say_in_utf8(mermaid(plan))
        case Format.DOT:
            _say_in_utf8(dot(plan))
        case Format.SVG:
            from realm.ui.rendering import plan_svg

            _say_in_utf8(plan_svg(plan).strip())


def diff(
    old: Annotated[Path, typer.Argument(help="The earlier workflow file, or its folder.")],
    new: Annotated[Path, typer.Argument(help="The later one.")],
    as_json: AsJson = False,
) -> None:
    """Name the steps that changed between two workflows, and those that the changes reach."""
    from realm.cli.review import difference_lines
    from realm_compiler.review.difference import difference

    before, after = load_workflow(old).plan, load_workflow(new).plan
    same, found = before.digest == after.digest, difference(before, after)
    if as_json:
        digests = {"old_digest": before.digest, "new_digest": after.digest}
        print_json({"same": same, **digests, **asdict(found)})
    elif same:
        say(f"No changes: both compile to {after.digest}")
    else:
        say("\n".join(map(one_line, difference_lines(found))))


def schema() -> None:
    """Print the JSON Schema of a workflow file, for editors."""
    from realm_grammar.documents import file_schema

    print_json(file_schema())


def load_workflow(path: Path, *, strict: bool = False) -> "Workflow":
    """Compile a file for a command that goes on to use it. Warnings go to stderr."""
    from realm.workflows import InvalidWorkflow, workflow_of

    compilation = realm.validate(path)
    if not passes(compilation, strict):
        raise InvalidWorkflow(compilation)
    show(annotated(compilation), sys.stderr)
    return workflow_of(compilation)


def passes(compilation: "Compilation", strict: bool) -> bool:
    return compilation.plan is not None and not (strict and compilation.diagnostics)


def chosen_format(formats: type[Formats], named: Formats | None, as_json: bool) -> Formats:
    if as_json and named not in (None, "json"):
        raise Misuse(f"Give either --json or --format {named}.")
    return named or formats("json" if as_json else "text")


def _say_in_utf8(drawing: str) -> None:
    """Mermaid and Graphviz read UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    say(drawing)
