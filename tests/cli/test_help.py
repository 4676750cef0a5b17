"""`--help` and shell completion."""

import re
import subprocess

import pytest
import typer

from realm.cli.app import app_for
from support.programs import require


def contexts(context):
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        yield from contexts(typer.Context(command, context, name))


COMMANDS = list(contexts(typer.Context(typer.main.get_command(app_for()), info_name="realm")))


@pytest.mark.parametrize("context", COMMANDS, ids=lambda context: context.command_path)
def test_a_command_and_its_parameters_are_explained(context):
    command = context.command
    shown = [command, *(parameter for parameter in command.params if not parameter.hidden)]
    assert [part.name for part in shown if not part.help] == []
    assert not re.search(r"\w\.\.\.$|range>", context.get_help(), re.MULTILINE)
    placeholders = [option.metavar for option in command.params if option.opts[0][0] == "-"]
    assert [name for name in placeholders if name and not re.fullmatch("<.+>", name)] == []


@pytest.mark.parametrize(
    ("call", "command"),
    [("validate", "validate"), ("run inspect", "run inspect"), ("run nothing", "run")],
)
def test_a_wrong_call_points_to_the_help_of_its_command(cli, call, command):
    assert f"See: realm {command} --help" in cli(*call.split(), status=2).stderr


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("mcp --replies full", "--replies full"),
        ("serve --replies=full", "--replies full"),
        ("run resume 1 --from a --force", "resume --force"),
        ("listen --dedup-store memory", "--dedup-store"),
        ("listen --sweep-expired-gates 60", "--sweep-expired-gates"),
        ("workflow validate . --model=m", "validate --model"),
    ],
)
def test_a_flag_that_is_gone_is_refused_by_name(cli, call, name):
    assert f"'{name}' is not supported" in cli(*call.split(), status=2).stderr


def test_a_flag_that_another_command_lacks_is_not_blamed(cli):
    assert "--colour" in cli("agent", "--model", "m", "--colour", status=2).stderr


def test_installed_completion_completes_in_bash(cli):
    def bash(script):
        # The last `exit` keeps bash alive as the parent, which is how the shell is detected.
        return subprocess.check_output(
            [require("bash"), "-c", f"{script}\nexit $?"], cwd=cli.folder, env=cli.env, text=True
        )

    assert "bash completion installed" in bash("realm --install-completion")
    completed = bash("""
        source ~/.bashrc
        completer=$(complete -p realm | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        tab() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); $completer realm; echo "${COMPREPLY[*]}"; }
        tab realm val
        tab realm run res
        tab realm agent --max-c
        tab realm validate --format s
    """)
    assert completed.splitlines() == ["validate", "respond resume restart", "--max-cost", "sarif"]
