"""Defines the flags of the commands that serve until they are stopped."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from realm.cli.console.terminal import say, tell
from realm.cli.options import projects
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.system import settings

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")]
MaxBodyBytes = Annotated[int, typer.Option(min=1, help="The largest request.")]
ShutdownDrain = Annotated[
    float, typer.Option(min=0, help="Seconds to go on serving after a signal, with /health at 503.")
]
ShutdownGrace = Annotated[
    float, typer.Option(min=0, help="Seconds that requests in flight then get to finish.")
]
GateMode = Annotated[
    Literal["withheld", "asked", "offered", "permitted"] | None,
    typer.Option(
        "--gate-answers",
        help="Who answers gates: nobody (withheld), the person in a form (asked), or the "
        "assistant (offered or permitted). Default: asked.",
    ),
]
Replies = Annotated[Literal["brief"], typer.Option(help="Replies are brief, with or without this.")]
StepTools = Annotated[
    bool, typer.Option("--step-tools", help="Let assistants call the tools that a step lists.")
]
AllRuns = Annotated[
    bool, typer.Option("--all-runs", help="Reach every run in the store, of any project.")
]
Check = Annotated[bool, typer.Option("--check", help="Print the settings and exit.")]
_STRICTEST_FIRST = ("withheld", "asked", "offered")
_MEANINGS = {
    "withheld": "no gate can be answered through this server",
    "asked": "the person answers in a form, or else with `realm run respond`",
    "offered": "the assistant may answer gates",
}


def gate_mode(flag: str | None) -> Any:
    """Returns the stricter of the flag and the variable."""
    named = [mode for mode in (flag, os.environ.get("REALM_MCP_GATE_ANSWERS")) if mode]
    modes = ["offered" if mode == "permitted" else mode for mode in named] or ["asked"]
    if modes[-1] not in _STRICTEST_FIRST:
        message = f"REALM_MCP_GATE_ANSWERS is '{modes[-1]}'."
        raise RealmError(Diagnostic(Code.USAGE, message, "Use withheld, asked or offered."))
    return min(modes, key=_STRICTEST_FIRST.index)


def print_settings(mode: str, project: Path | None) -> None:
    say(f"Gate answers: {mode}: {_MEANINGS[mode]}.")
    say("An assistant that has a shell as this user, and means to, can still answer a gate.")
    say(about_checks(project))


def about_checks(project: Path | None) -> str:
    """Names the project's checks. Raises RealmError if they cannot be read."""
    if project is None:
        return "Checks: none, as no --project was given."
    checks = projects(project).checks()
    names = ", ".join(f"{name} (required)" if it.required else name for name, it in checks.items())
    return f"Checks in {project.absolute() / 'realm.yaml'}: {names or 'none'}."


def tell_checks(project: Path | None) -> None:
    """An operator who counts on a check must learn that it is not in force."""
    try:
        tell(about_checks(project))
    except RealmError as error:
        tell(f"No plan can be created until this is mended: {error.diagnostic.message}")


Runs = Annotated[int, typer.Option(min=1, help="Runs to execute at once.")]
LogLevel = Annotated[Literal["debug", "info", "warn", "error"], typer.Option(help="What to log.")]

Grace = Annotated[
    float | None,
    typer.Option(
        min=0,
        help="Seconds for work in flight after a signal. Default: REALM_GRACE_SECONDS, or 30.",
    ),
]


def grace_seconds(flag: float | None) -> float:
    return settings.grace_seconds(os.environ, usual=30) if flag is None else flag
