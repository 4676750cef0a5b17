"""Puts an answer that fits its schema to the step's `check`."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from realm_compiler.program.plan import Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_COMMAND_OUTPUT_BYTES, MAX_PRINTED_BYTES, MIB
from realm_grammar.values import compact
from realm_runtime.codes import Code
from realm_runtime.interpreter.commands import Verdict
from realm_runtime.interpreter.events import Checked
from realm_runtime.programs.commands import (
    Ending,
    Invocation,
    last_words,
    left_processes,
    run_command,
)
from realm_runtime.redaction import Redactor
from realm_runtime.system.threads import in_thread, maybe_in_thread

_LOOK_SECONDS = 0.5

Checks = Sequence[tuple[Step, Invocation]]
"""As `checks_of` gives them, each with its command."""


async def checked(verdict: Verdict, checks: Checks, secrets: Redactor) -> Verdict:
    """The first refusal, or else the verdict of the step's own check.

    Raises RealmError if a check did not start or was cut short, which says nothing of the answer.
    """
    name, passed = checks[0][0].name, []
    for step, check in checks:
        began, given = time.monotonic(), replace(check, stdin=compact(verdict.answer) + "\n")
        as_answered = step.model_copy(update={"name": name})
        if not (changes := await _changes(check)):
            ending = await run_command(
                given, step.timeout_seconds, MAX_COMMAND_OUTPUT_BYTES, merged=True
            )
            if changes := await _changes(check):
                changes += " The check itself did that, or the code that it ran."
        took = round((time.monotonic() - began) * 1000)
        if changes:
            return _for_changes(verdict, as_answered, secrets.text(changes), took, secrets)
        judge = partial(after_check, verdict, as_answered, ending, took, secrets)
        if (judged := await maybe_in_thread(judge, None, is_slow=True)).refusal:
            return judged
        if ending.left_processes:
            raise RealmError(Diagnostic(Code.COMMAND_LEFT_PROCESSES, left_processes(check.subject)))
        passed.append(judged)
    return passed[0]


async def unless(
    objection: Callable[[], Diagnostic | None], checking: Coroutine[Any, Any, Verdict]
) -> Verdict:
    """Stop a check that nobody needs any more, as it would run beside the one that follows."""
    task = asyncio.create_task(checking)
    try:
        while not (await asyncio.wait([task], timeout=_LOOK_SECONDS))[0]:
            if why := await in_thread(objection):
                raise RealmError(why)
        return task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _changes(check: Invocation) -> str:
    return (
        await in_thread(partial(check.protected.changes, check.folder)) if check.protected else ""
    )


def _for_changes(
    verdict: Verdict, step: Step, changes: str, took: int, secrets: Redactor
) -> Verdict:
    record: Checked = {"passed": False, "exit_code": None, "output": changes, "duration_ms": took}
    how, hint = (
        "protects files that are not as they were when the run began",
        "Put them back, and answer again.",
    )
    return _refused(verdict, step, record, how, hint, secrets)


def after_check(
    verdict: Verdict, step: Step, ending: Ending, took: int, secrets: Redactor
) -> Verdict:
    assert step.check is not None
    noted = "".join(f"\n{each.message}" for each in ending.notices).encode()
    output, hidden = last_words(ending.stdout.rstrip() + noted, secrets)
    exit_code = None if ending.stopped_for else ending.exit_code
    passed = exit_code in step.check.ok_exit_codes
    record: Checked = {
        "passed": passed,
        "exit_code": exit_code,
        "output": output,
        "duration_ms": took,
    }
    blocked = (replace(it, step=step.name) for it in ending.blocked(secrets, has_failed=not passed))
    verdict = replace(verdict, blocked=list(map(secrets.diagnostic, blocked)))
    if passed:
        return replace(verdict, check=record)
    how = {
        "time": f"did not finish within {step.timeout_seconds} seconds",
        "output": f"printed more than {MAX_PRINTED_BYTES // MIB} MiB",
        None: str(ending),
    }[ending.stopped_for]
    hint = "Mend what the check found, and answer again."
    return replace(_refused(verdict, step, record, how, hint, secrets), hidden=hidden)


def _refused(
    verdict: Verdict, step: Step, record: Checked, how: str, hint: str, secrets: Redactor
) -> Verdict:
    assert step.check is not None
    failure = f"the check '{step.required_check or step.check_name or step.check.argv[0]}' {how}"
    refusal = Diagnostic(
        Code.CHECK_FAILED,
        f"The answer to step '{step.name}' did not pass: {failure}.\n{record['output']}".rstrip(),
        hint,
        details={"errors": [{"instancePath": "", "keyword": "check", "message": failure}]},
    )
    outline = secrets.outline(verdict.answer)
    return Verdict(outline, refusal=refusal, check=record, blocked=verdict.blocked)
