"""A `command` step runs a program, whose output is redacted as a tool's result is."""

from functools import partial

from realm_compiler.program.settings import Command
from realm_compiler.review.reach import about_sandbox
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_COMMAND_OUTPUT_BYTES, MAX_PRINTED_BYTES, MIB
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters.contract import Action, Context, StepError
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.events import Warned
from realm_runtime.programs.commands import (
    Ending,
    Invocation,
    last_words,
    left_processes,
    run_command,
)
from realm_runtime.programs.outputs import data_in
from realm_runtime.system.threads import maybe_in_thread
from realm_runtime.workers.job import Incurable, Job, Unable
from realm_runtime.workers.workspaces import Workspaces

_MARGIN_CHARS = 16_384
_WITHIN_A_LETTER = bytes(range(0x80, 0xC0))
_NOTES = {
    "stdout": "[The result was cut: {} more characters.]\n",
    "stderr": "[The start of this log was left out: about {} characters.]\n",
}


async def prepare_command(workspaces: Workspaces, job: Job, command: Command) -> Action:
    """Render the command's arguments. Raise RealmError if it cannot be started."""
    # An earlier release may have left the run between two tries of such a command.
    has_unsafe_retry = job.step.retry is not None and not job.step.idempotent
    if has_unsafe_retry and await job.ledger.read(lambda run: job.work in run.failed_attempts):
        message = f"The command '{command.argv[0]}' failed, and is not marked 'idempotent'."
        raise Incurable(Diagnostic(Code.COMMAND_FAILED, message, "Resume the run to try again."))
    try:
        invocation = await workspaces.invocation(job, job.step)
    except RealmError as error:
        raise Unable(*error.diagnostics) from None
    return partial(_run, job, command, invocation)


async def _run(
    job: Job, command: Command, invocation: Invocation, _params: JsonObject, _context: Context
) -> Json:
    try:
        ending = await run_command(invocation, None, MAX_COMMAND_OUTPUT_BYTES)
    except RealmError as error:
        job.may_have_acted.clear()
        is_machines = invocation.folder.is_dir() or error.code == Code.SANDBOX_UNAVAILABLE
        if is_machines or not job.plan.goes_on_without(job.work):
            raise Unable(*error.diagnostics) from None
        raise Incurable(*error.diagnostics) from None
    is_slow = len(ending.stdout) + len(ending.stderr) > 50_000
    return await maybe_in_thread(partial(output_of, job, command, ending), None, is_slow)


def output_of(job: Job, command: Command, ending: Ending) -> JsonObject:
    """Return the step's output. Raise StepError if the command failed or its text is unusable."""

    def unusable(why: str) -> StepError:
        message = f"The command '{command.argv[0]}' {why}"
        return StepError(message, code=Code.COMMAND_OUTPUT_UNUSABLE, may_have_acted=True)

    has_failed = ending.exit_code not in command.ok_exit_codes
    job.last_notes.extend(
        job.blocked(ending.blocked(job.redactor, has_failed=ending.exit_code != 0))
    )
    if ending.stopped_for:
        limit = f"{MAX_PRINTED_BYTES // MIB} MiB"
        raise unusable(
            f"printed more than the limit of {limit}, and was stopped. Have it write a file."
        )
    if has_failed:
        said, hidden = last_words(
            b"\n".join(filter(None, (ending.stdout.rstrip(), ending.stderr))), job.redactor
        )
        job.last_notes.extend(job.hidden_in("an error", hidden))
        if sandbox := job.step.sandbox:
            refused = (f"\n{each.message} {each.hint}" for each in ending.notices)
            said += f"{''.join(refused)}\nIts sandbox {about_sandbox(sandbox)}."
        raise StepError(
            f"The command '{command.argv[0]}' {ending}.\n{said}".rstrip(),
            code=Code.COMMAND_FAILED,
            retryable=True,
            may_have_acted=ending.exit_code < 0 or ending.left_processes,
            details={"exit_code": ending.exit_code},
        )
    is_needed = command.parse or job.plan.readers.is_read(job.work.step, "stdout")
    if ending.dropped[0] and is_needed:
        limit = f"{MAX_COMMAND_OUTPUT_BYTES // MIB} MiB"
        raise unusable(
            f"printed more than the limit of {limit} for what is read. Have it write a file."
        )
    printed: JsonObject = {
        "stdout": _text(job, command, ending.stdout, ending.dropped[0], "stdout"),
        "stderr": _text(job, command, ending.stderr, ending.dropped[1], "stderr"),
    }
    if command.parse == "json":
        try:
            printed["data"] = data_in(command, printed["stdout"])
        except (ValueError, RecursionError) as error:
            raise unusable(f"printed no JSON, which 'parse' asks for: {error}.") from None
    if ending.left_processes:
        message = left_processes(f"The command '{command.argv[0]}'")
        raise StepError(message, code=Code.COMMAND_LEFT_PROCESSES, may_have_acted=True)
    hidden = job.redactor.names_in(list(printed.values()))
    job.last_notes.extend(job.hidden_in(f"the output of '{command.argv[0]}'", hidden))
    shown = {key: job.redactor.value(value) for key, value in printed.items()}
    if command.parse == "lines":  # One search of the whole text is far quicker than one a line.
        shown["data"] = data_in(command, shown["stdout"])
    return {"exit_code": ending.exit_code, **shown}


def _text(job: Job, command: Command, data: bytes, dropped: int, stream: str) -> str:
    """Of a long output only the end is kept, after a note. For stdout, that note is a mark."""
    if dropped:
        data = data.lstrip(_WITHIN_A_LETTER)
    text = data.decode(errors="replace")
    if "\ufffd" in text and text.encode() != data:
        job.last_notes.append(
            Warned(warning=marks.replaced(job.work.step, command.argv[0]).to_json())
        )
    if not dropped:
        return text
    job.last_notes.extend(
        job.hidden_in(f"the output of '{command.argv[0]}'", job.redactor.names_in(text))
    )
    job.last_notes.append(job.cut_from(command.argv[0], f"the start of its {stream}"))
    # The cut may have split a secret, whose rest is not recognised, so a margin goes too.
    return _NOTES[stream].format(dropped + _MARGIN_CHARS) + job.redactor.text(text)[_MARGIN_CHARS:]
