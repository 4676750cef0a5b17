"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from realm_grammar.values import JsonObject, parse_json

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
RunId = Annotated[str, typer.Argument(help="A run's id, or a unique prefix of it.")]
WorkflowPath = Annotated[Path, typer.Argument(help="A workflow file, or its folder.")]
Params = Annotated[
    str | None, typer.Option("--params", metavar="JSON", help="The run's params, as an object.")
]


class Misuse(typer.TyperException):
    """The command was called wrongly."""

    exit_code = 2


def read_params(text: str | None) -> JsonObject:
    example = """such as --params '{"question": "Why?"}'"""
    try:
        params = {} if text is None else parse_json(text)
    except ValueError as error:
        raise Misuse(f"--params is not valid JSON: {error}. Give an object, {example}.") from None
    if not isinstance(params, dict):
        raise Misuse(f"--params must be a JSON object, {example}.")
    return params
