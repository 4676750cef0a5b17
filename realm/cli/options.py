"""Defines the arguments and options that several commands share."""

import os
import re
from datetime import timedelta
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import realm
from realm.cli.console.terminal import tell
from realm_grammar.values import JsonObject, parse_json

if TYPE_CHECKING:
    from realm_runtime.projects import Projects

Formats = TypeVar("Formats", bound=StrEnum)

_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}


def duration(text: str) -> timedelta:
    if not re.fullmatch(r"[0-9]{1,6}[dhms]", text):
        raise typer.BadParameter(f"'{text}' is not a duration, such as 30d, 12h or 5m.")
    return timedelta(**{_UNITS[text[-1]]: int(text[:-1])})


_AGE = typer.Option(
    parser=duration, metavar="<age>", help="Only those idle this long, such as 30d, 12h or 5m."
)
OlderThan = Annotated[timedelta, _AGE]
AnyAge = Annotated[timedelta | None, _AGE]
Since = Annotated[
    timedelta | None,
    typer.Option(parser=duration, metavar="<age>", help="Only the last 7d, 12h or 5m, say."),
]
ReuseRun = Annotated[
    str | None,
    typer.Option(metavar="<run>", help="Take over this run's work where nothing changed."),
]
FromStep = Annotated[
    str | None,
    typer.Option("--from", metavar="<step>", help="With --reuse: run this and what follows."),
]
Redo = Annotated[
    list[str] | None,
    typer.Option(metavar="<step>", help="Let this step make its effect again. Repeatable."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="<step>", help="Go on with this step's earlier result. Repeatable."),
]
AcceptChanges = Annotated[
    bool,
    typer.Option("--accept-changes", help="Go on although a variable or the project has changed."),
]
NoWait = Annotated[
    bool, typer.Option("--no-wait", help="Stop at a gate or a wait, with exit status 3.")
]
NoFailures = Annotated[
    bool, typer.Option("--strict", help="Exit with 1 after any failure, even one made good.")
]
WorkflowFilter = Annotated[str | None, typer.Option(help="Only runs of this workflow id.")]
Concurrency = Annotated[int, typer.Option(min=1, help="Steps to run side by side.")]
ParamsFile = Annotated[
    Path | None, typer.Option(help="A JSON or YAML file of params; - for stdin.")
]
IdempotencyKey = Annotated[
    str | None, typer.Option(help="If a run of this workflow has this key, use that run.")
]
Project = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        file_okay=False,
        help="The project of a workflow that has none, or a run's new folder.",
    ),
]
ExtensionsModule = Annotated[
    Path | None,
    typer.Option(
        exists=True, dir_okay=False, help="Load this in place of the workflow's extensions."
    ),
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Register it even if another project has its id.")
]
Force = Annotated[bool, typer.Option("--force", help="Do it. Without this, it is a preview.")]
Junit = Annotated[
    Path | None, typer.Option(dir_okay=False, help="Also write JUnit XML to this file.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")]
AnyRun = Annotated[str | None, typer.Argument(help="A run's id, or a unique prefix of it.")]
AllRuns = Annotated[bool, typer.Option("--all", help="Every run that needs it.")]
RunId = Annotated[str, typer.Argument(help="A run's id, or a unique prefix of it.")]
WorkflowPath = Annotated[Path, typer.Argument(help="A workflow file, or its folder.")]
Params = Annotated[
    str | None, typer.Option("--params", metavar="<json>", help="The run's params, as an object.")
]

Pairs = Annotated[
    list[str] | None,
    typer.Option(
        "--param",
        "-p",
        metavar="<name=value>",
        help="One param. NAME=@FILE reads a file. Repeatable.",
    ),
]


class Misuse(typer.TyperException):
    """The command was called wrongly."""

    exit_code = 2


def require_run_to_reuse(reuse: str | None, from_step: str | None) -> None:
    if reuse == "" or (from_step is not None and reuse is None):
        raise Misuse("--reuse needs a run's id, and --from goes with it.")


def json_object(text: str, flag: str, example: str) -> JsonObject:
    try:
        value = parse_json(text)
    except ValueError as error:
        from realm_grammar.json_habits import habit_behind

        message = f"{flag} is not valid JSON: {error}. Give an object, such as {example}."
        if habit := habit_behind(error):
            line = text.count("\n", 0, habit.offset) + 1
            message = f"{flag} is not valid JSON: line {line} has {habit.cause}. {habit.hint}"
        if re.match(r"\s*[\w-]+:\s", text):
            message = f"{flag} looks like YAML, and must be JSON, such as {example}."
        raise Misuse(message) from None
    if not isinstance(value, dict):
        raise Misuse(f"{flag} must be a JSON object, such as {example}.")
    return value


def open_store(
    channel: str, project: Path | None = None, extensions_module: Path | None = None
) -> "realm.Realm":
    from realm_runtime.drive.runtime import Runtime

    return realm.Realm.over(Runtime(projects(project, extensions_module)), channel)


def projects(
    project: Path | None = None, extensions_module: Path | None = None, **more: Any
) -> "Projects":
    """Returns the projects as seen from this command's environment and current folder."""
    from realm.client import projects_from

    return projects_from(os.environ, project, extensions_module, lends_current_folder=True, **more)


def sqlite_home() -> Path:
    from realm_runtime.system import settings

    if os.environ.get("REALM_DATABASE_URL"):
        raise Misuse("This command is for SQLite. For PostgreSQL, use pg_dump and pg_restore.")
    return settings.home(os.environ)


def chosen_format(formats: type[Formats], named: Formats | None, as_json: bool) -> Formats:
    if as_json and named not in (None, "json"):
        raise Misuse(f"Give either --json or --format {named}.")
    return named or formats("json" if as_json else "text")


def code_flags(project: Path | None, extensions_module: Path | None) -> list[str]:
    """Spells the flags out again, for a command that is printed."""
    given = {"--project": project, "--extensions-module": extensions_module}
    return [word for flag, path in given.items() if path for word in (flag, str(path.absolute()))]


def start_run(
    store: "realm.Realm",
    workflow: "realm.Workflow",
    params: JsonObject | None,
    key: str | None,
    *,
    hand_over: bool = False,
    **reusing: Any,
) -> "realm.Run":
    if key == "":
        raise Misuse("--idempotency-key is empty. Is its variable set?")
    begin = store.dispatch if hand_over else partial(store.start, advance=False)
    run = begin(workflow, params, idempotency_key=key, **reusing)
    for warning in run.warnings:
        tell(f"warning: {warning}")
    return run
