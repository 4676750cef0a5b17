"""Arguments and options that several commands share."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from realm_grammar.values import JsonObject, parse_json

_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def duration(text: str) -> timedelta:
    if not re.fullmatch(r"[0-9]{1,6}[dhms]", text):
        raise typer.BadParameter(f"'{text}' is not a duration, such as 30d, 12h or 5m.")
    return timedelta(**{_UNITS[text[-1]]: int(text[:-1])})


OlderThan = Annotated[
    timedelta, typer.Option(parser=duration, metavar="AGE", help="Such as 30d, 12h or 5m.")
]
Force = Annotated[bool, typer.Option("--force", help="Do it. Without this, it is a preview.")]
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
