"""The shape of a command's output, whether Realm saw it or an operator gives their word for it."""

import re

from realm_compiler.program.settings import Command
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, parse_json
from realm_runtime.codes import Code


def data_in(command: Command, stdout: str) -> Json:
    """What `parse` makes of it. Raises ValueError or RecursionError."""
    if command.parse == "lines":
        # Files that `cat` has joined each bring their own byte order mark.
        lines = (line.removeprefix("\ufeff") for line in re.split("\r?\n", stdout))
        return [line for line in lines if line.strip()]
    return parse_json(stdout.removeprefix("\ufeff"))


def as_printed(command: Command, given: JsonObject) -> JsonObject:
    """The whole output, from what an operator says that the command printed. Raises RealmError."""
    usual = {"exit_code": command.ok_exit_codes[0], "stdout": "", "stderr": ""}
    output = usual | given
    if odd := given.keys() - usual.keys() - ({"data"} if command.parse else set()):
        raise _unfit(f"a command's output has no '{min(odd)[:200]}'")
    if wrong := [key for key in usual if type(output[key]) is not type(usual[key])]:
        raise _unfit(f"'{wrong[0]}' has the wrong type")
    if output["exit_code"] not in command.ok_exit_codes:
        raise _unfit("that exit code fails the step, which is what --failed records")
    if command.parse:
        try:
            output["data"] = data_in(command, given["stdout"])
        except (KeyError, ValueError, RecursionError):
            raise _unfit(f"'parse: {command.parse}' needs a 'stdout' that it can read") from None
        if given.get("data", output["data"]) != output["data"]:
            raise _unfit("its 'data' is not what its 'stdout' gives")
    return output


def _unfit(why: str) -> RealmError:
    hint = 'Nothing was recorded. Give what it printed, as in {"exit_code": 0, "stdout": "..."}.'
    return RealmError(
        Diagnostic(Code.VALIDATION_OUTPUT_SCHEMA, f"It cannot be settled: {why}.", hint)
    )
