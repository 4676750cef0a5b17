"""Makes `--help` read the same for every command."""

from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

_LONGEST_SUMMARY = 200


class Commands(TyperGroup):
    """Typer would cut a summary at the terminal's edge, and call a bounded number a range."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for command in self.commands.values():
            command.short_help = command.get_short_help_str(_LONGEST_SUMMARY)
            for option in command.params:
                if isinstance(option, TyperOption) and option.min is not None:
                    option.metavar = option.metavar or "<number>"


def help_command(app: typer.Typer, arguments: Sequence[str]) -> str:
    """The command line that explains what `arguments` call."""
    command, names = typer.main.get_command(app), ["realm"]
    for word in arguments:
        if not isinstance(command, TyperGroup) or word not in command.commands:
            break
        command = command.commands[word]
        names.append(word)
    return " ".join([*names, "--help"])
