"""Makes the calls of the `sandbox:` tools. Each is one confined program."""

import json
import os
from dataclasses import replace
from functools import partial

from realm_compiler.schemas import violations
from realm_grammar.limits import (
    MAX_COMMAND_OUTPUT_BYTES,
    MAX_EDITED_FILE_BYTES,
    MAX_PRINTED_BYTES,
    MIB,
    SHELL_OUTPUT_KEPT_CHARS,
)
from realm_grammar.values import Json, JsonObject, why_unstorable
from realm_grammar.vocabulary import SHELL
from realm_runtime.programs.arguments import inherited
from realm_runtime.programs.commands import Ending, Invocation, run_command
from realm_runtime.redaction import Redactor
from realm_runtime.sandbox.confinement import Confinement
from realm_runtime.system.threads import in_thread
from realm_runtime.tools.built_in import BUILT_IN
from realm_runtime.tools.disk import ServerDisk
from realm_runtime.tools.results import ToolOutcome, failed_outcome, outcome_of
from realm_runtime.tools.servers import MockedTools

_SHELL = "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh"


class SandboxTools:
    def __init__(self, box: Confinement, redactor: Redactor, mocked: MockedTools | None) -> None:
        self._box, self._redactor, self._mocked = box, redactor, mocked

    def described(self, seconds: float) -> str:
        """Tell a model where it is. Paths are relative, so that they are the same anywhere."""
        box, network = self._box, self._box.sandbox.network
        write, read = (
            ", ".join(f"'{os.path.relpath(path, box.first_folder)}'" for path in each) or "nothing"
            for each in (box.write, box.listed)
        )
        hosts = "any host" if network is True else ", ".join(network or ()) or "no host"
        return self._redactor.text(
            f"The sandbox tools start in the folder '{box.first_folder.name}'. From there, they "
            f"can read: {read}. They can change: {write}. They can reach: {hosts}. Dotenv files "
            f"are hidden, and git's hooks and config are read-only. A call has {seconds:g} seconds."
        )

    def disk_of(self, _label: str) -> ServerDisk:
        return ServerDisk(self._box.first_folder, str(self._box.users_home), ())

    async def call(self, label: str, arguments: Json, timeout: float) -> ToolOutcome:
        """Raises RealmError if the sandbox cannot be made, and so nothing was done."""
        tool = BUILT_IN[label]
        faults = "; ".join(map(str, violations(tool.input_schema, arguments)))
        if not faults and "\0" in arguments.get("command", ""):
            faults = "the command holds a NUL character"
        if fault := why_unstorable(arguments) or faults:
            return failed_outcome(f"The tool's input was not used: {fault}.", self._redactor)
        if self._mocked and (reply := self._mocked(label, tool.read_only)):
            return outcome_of(reply, self._redactor)
        seconds = min(timeout, arguments.get("timeout_seconds", timeout))
        invocation = self._invocation(label, arguments)
        ending = await run_command(invocation, seconds, MAX_COMMAND_OUTPUT_BYTES, merged=True)
        return await in_thread(
            partial(self._outcome, label == SHELL, ending, seconds, seconds == timeout)
        )

    def _invocation(self, label: str, arguments: JsonObject) -> Invocation:
        from realm_runtime.sandbox.cell import PYTHON, source_of

        box, stdin = self._box, ""
        if label == SHELL:
            argv = [_SHELL, "-c", "--", arguments["command"]]
        else:
            limits = map(str, (MAX_EDITED_FILE_BYTES, SHELL_OUTPUT_KEPT_CHARS))
            argv, stdin = [*PYTHON, source_of("editor"), *limits], json.dumps(arguments)
        environment = inherited(box.environ, box) | {"TERM": "dumb"}
        return Invocation(f"The tool '{label}'", argv, box.first_folder, environment, stdin, box)

    def _outcome(
        self, is_shell: bool, ending: Ending, seconds: float, is_at_limit: bool
    ) -> ToolOutcome:
        printed = ending.stdout.decode(errors="replace")
        # It is redacted before it is cut, as the cut could split a secret.
        text, hidden = self._redactor.text(printed), self._redactor.names_in(printed)
        excess = max(0, len(text) - SHELL_OUTPUT_KEPT_CHARS) if is_shell or ending.dropped[0] else 0
        if cut_chars := excess + ending.dropped[0]:
            kept = text[excess or len(text) // 2 :]
            text = f"[The result was cut: {cut_chars} more characters.] Its end is:\n{kept}"
        how = {
            "time": f"It was stopped after {seconds:g} seconds.",
            "output": f"It was stopped for printing over {MAX_PRINTED_BYTES // MIB} MiB.",
            None: f"It {ending}." if is_shell or ending.exit_code < 0 else "",
        }[ending.stopped_for]
        left = "Its background processes were ended." if ending.left_processes else ""
        lines = (how, left, *(each.message for each in ending.notices), text)
        has_failed = ending.exit_code != 0
        reply = {
            "content": [{"type": "text", "text": "\n".join(filter(None, lines))}],
            "isError": ending.exit_code < 0 or (has_failed and not is_shell),
        }
        outcome = outcome_of(reply, self._redactor)
        return replace(
            outcome,
            cut_chars=outcome.cut_chars + cut_chars,
            hidden=(*outcome.hidden, *hidden),
            blocked=ending.blocked(self._redactor, has_failed=has_failed),
            has_timed_out=ending.stopped_for == "time" and is_at_limit,
            has_replaced="\ufffd" in text and printed.encode() != ending.stdout,
        )
