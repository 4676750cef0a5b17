"""Runs a command, and turns every way in which it can fail into a message and an exit status."""

import gc
import os
import sys
from collections.abc import Sequence
from itertools import pairwise

import typer

from realm.cli.agent import empty_result
from realm.cli.app import app
from realm.cli.diagnostics import report_error
from realm.cli.dotenv_file import load_dotenv
from realm.cli.help import help_command
from realm.cli.terminal import prepare_streams, print_json, tell
from realm.cli.unsupported import unsupported
from realm_grammar.diagnostics import Diagnostic, RealmError, internal_error
from realm_runtime.codes import Code

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 3_000_000
_WORK_ON_WINDOWS = (
    *("validate", "compile", "diff", "schema", "explain"),
    *("workflow init", "workflow validate", "run verify", "key create"),
)


def main() -> None:
    prepare_streams()
    if {"validate", "compile"} & set(sys.argv[1:3]):
        # A compile makes objects that all live to its end, so looking for garbage is wasted.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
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
        load_dotenv()
        _check_platform(arguments)
        status = app(arguments, prog_name="realm", standalone_mode=False)
    except typer.TyperException as misuse:
        message = misuse.format_message()
        if message.startswith("Usage:"):
            tell(message)
            return misuse.exit_code
        hint = f"See: {help_command(app, arguments)}"
        _fail(
            arguments, RealmError(unsupported(arguments) or Diagnostic(Code.USAGE, message, hint))
        )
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
        _fail(arguments, RealmError(internal_error(error)))
        return 1
    if status == _INTERRUPTED:
        _fail(arguments, RealmError(Diagnostic(Code.INTERRUPTED, "Interrupted.")))
    return status if isinstance(status, int) else 0


def _check_platform(arguments: Sequence[str]) -> None:
    if sys.platform == "win32" and not {"-h", "--help"} & set(arguments):
        from realm_runtime.system.platforms import refuse_windows

        name = " ".join(help_command(app, arguments).split()[1:-1])
        if name and (name not in _WORK_ON_WINDOWS or "--probe" in arguments):
            refuse_windows()


def _fail(arguments: Sequence[str], error: RealmError) -> None:
    report_error(error)
    if {"--json", "--format=json"} & set(arguments) or ("--format", "json") in pairwise(arguments):
        fixed_fields = empty_result() if arguments[0] == "agent" else {}
        print_json(fixed_fields | {"diagnostics": [d.to_json() for d in error.diagnostics]})
