"""The tree of commands. Only those that a command line names are loaded."""

from collections.abc import Collection
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from realm.cli.commands import COMMANDS, GROUPS
from realm.cli.console.terminal import say

_ALIASES = {"workflow validate": "validate"}


def app_for(words: Collection[str] | None = None, only: str | None = None) -> typer.Typer:
    """With no words, every command is loaded. With `only`, no other is even listed."""
    app = _group("Compile AI-agent workflows, and hold an agent to them.", add_completion=not only)
    app.callback()(_options)
    commands = {only: COMMANDS[only]} if only else COMMANDS
    groups = {
        name: _group(help) for name, help in GROUPS.items() if not only or only.startswith(name)
    }
    for command, help in commands.items():
        group, _, name = command.rpartition(" ")
        main = _not_loaded
        if words is None or all(word in words for word in command.split()):
            module = _ALIASES.get(command, command).replace(" ", ".")
            main = import_module(f"realm.cli.commands.{module}").main
        groups.get(group, app).command(name, help=help)(main)
    for name, each in groups.items():
        app.add_typer(each, name=name)
    return app


class _Group(TyperGroup):
    """Typer would cut a summary at the terminal's edge, and call a bounded number a range."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in self.commands.values():
            command.short_help = command.get_short_help_str(limit=200)
            for option in command.params:
                if isinstance(option, TyperOption) and option.min is not None:
                    option.metavar = option.metavar or "<number>"
        for option in (each for each in self.params if each.name == "env_file"):
            option.expose_value = False  # The entry point has taken it out, so it is only help.
            for each in self.commands.values():
                for command in each.commands.values() if isinstance(each, TyperGroup) else [each]:
                    command.params.append(option)


def _not_loaded() -> None:
    """Stands in a list of commands."""


def _group(help: str, *, add_completion: bool = False) -> typer.Typer:
    return typer.Typer(
        cls=_Group,
        help=help,
        no_args_is_help=True,
        add_completion=add_completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("realm-workflows"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
    env_file: Annotated[
        list[str] | None,
        typer.Option(
            metavar="<file>", help="Set this file's variables, over the shell's. Repeatable."
        ),
    ] = None,
) -> None:
    pass
