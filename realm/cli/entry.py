"""Runs a command, and turns every way in which it can fail into a message and an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import typer

from realm.cli.app import app_for
from realm.cli.commands import COMMANDS, GROUPS
from realm.cli.console.diagnostics import report_error
from realm.cli.console.terminal import prepare_streams, print_json, tell
from realm.cli.env_files import load_env_files, tell_unheeded
from realm.cli.options import Misuse
from realm.cli.unsupported import unsupported
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.system import bugs

_INTERRUPTED = 130
_TYPED = ("COMP_WORDS", "_TYPER_COMPLETE_ARGS")
"""Shells put the words that are to be completed in these variables."""
_AGENT_FIELDS: JsonObject = {
    "run_id": None,
    "run_phase": None,
    "outputs": {},
    "failed_steps": [],
    "pending_gates": [],
    "cost": None,
}
"""`realm agent --json` prints these on every exit, even one before there is a run."""
_ONLY_READ_FILES = (
    *("validate", "compile", "diff", "schema", "explain"),
    *("workflow init", "workflow validate", "run verify", "key create"),
)


def main() -> None:
    prepare_streams()
    try:
        status = _run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    gc.freeze()  # Spares the collector a walk over objects that are about to go anyway.
    sys.exit(status)


def _run(arguments: Sequence[str]) -> int:
    try:
        arguments, env_files = _without_env_files(arguments)
        load_env_files(env_files)
        if os.environ.get("REALM_DEBUG"):
            bugs.show_tracebacks()
        _check_platform(arguments)
        typed = [word for name in _TYPED for word in os.getenv(name, "").split()]
        command = "" if typed else " ".join(_command_in(arguments))
        if command in COMMANDS and command not in (*_ONLY_READ_FILES, "lsp"):
            with suppress(FileNotFoundError):
                tell_unheeded(Path.cwd())
        app = app_for({*arguments, *typed}, only=command if command in COMMANDS else None)
        status = app(arguments, prog_name="realm", standalone_mode=False)
    except typer.TyperException as misuse:
        message = misuse.format_message()
        if message.startswith("Usage:"):
            tell(message)
            return misuse.exit_code
        named = _command_in(arguments)
        usage = Diagnostic(Code.USAGE, message, f"See: {' '.join(['realm', *named, '--help'])}")
        _fail(arguments, RealmError(unsupported(named, arguments) or usage))
        return misuse.exit_code
    except RealmError as error:
        _fail(arguments, error)
        return 1
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f" {error.filename}" if error.filename else " a file"
        message = f"Cannot use{where}: {error.strerror}."
        hint = "Check the path, its permissions and the free space."
        _fail(arguments, RealmError(Diagnostic(Code.FILE_ERROR, message, hint)))
        return 1
    except Exception as error:
        _fail(arguments, RealmError(bugs.internal_error(error)))
        return 1
    if status == _INTERRUPTED:
        _fail(arguments, RealmError(Diagnostic(Code.INTERRUPTED, "Interrupted.")))
    return status if isinstance(status, int) else 0


def _without_env_files(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Takes out the --env-file flags, as their files are loaded before anything else runs."""
    rest, files, words = list[str](), list[str](), iter(arguments)
    for word in words:
        flag, has_value, value = word.partition("=")
        if flag == "--env-file" and (file := value if has_value else next(words, "")):
            files.append(file)
        elif flag == "--env-file":
            raise Misuse("--env-file needs a file.")
        else:
            rest += [word, *words] if word == "--" else [word]
    return rest, files


def _command_in(arguments: Sequence[str]) -> Sequence[str]:
    """Returns the words that name a command or a group."""
    named = (arguments[:n] for n in (2, 1) if " ".join(arguments[:n]) in COMMANDS | GROUPS)
    return next(named, ())


def _check_platform(arguments: Sequence[str]) -> None:
    if sys.platform == "win32" and not {"-h", "--help"} & set(arguments):
        from realm_runtime.system.platforms import refuse_windows

        name = " ".join(_command_in(arguments))
        if name and (name not in _ONLY_READ_FILES or "--probe" in arguments):
            refuse_windows()


def _fail(arguments: Sequence[str], error: RealmError) -> None:
    report_error(error)
    if {"--json", "--format=json"} & set(arguments) or ("--format", "json") in pairwise(arguments):
        fixed_fields = _AGENT_FIELDS if arguments[0] == "agent" else {}
        print_json(fixed_fields | {"diagnostics": [d.to_json() for d in error.diagnostics]})
