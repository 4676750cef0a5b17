"""Retries, timeouts, and what happens when answers keep being refused."""

from collections.abc import Iterator

from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.schemas import violations
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, SetValue
from realm_grammar.documents.steps import ExhaustionDocument, RetryDocument


def check_retries(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        retry = step.fields.retry
        if retry and "execution" not in step.damaged:
            yield from _check_retry(step, retry)


def _check_retry(step: DeclaredStep, retry: RetryDocument) -> Iterator[Diagnostic]:
    fields, on_timeout = step.fields, step.place("retry", "on_timeout", on_key=True)
    if fields.execution == "agent":
        if retry.on_timeout:
            message = (
                "'on_timeout' is not allowed on agent steps, whose timeouts are always retried"
            )
            yield step.fault(Code.KEY_NOT_ALLOWED, on_timeout, message, "Remove it.")
        return
    if step.lacks("timeout_seconds"):
        message = "'retry' has no 'timeout_seconds' beside it, so one try may hang for an hour"
        yield step.warning(Code.RETRY_NO_TIMEOUT, ("retry",), message, "Add 'timeout_seconds'.")
    acts_again = not fields.idempotent and "idempotent" not in step.damaged
    if acts_again and fields.command and (retry.max_attempts or 1) > 1:
        message = "'retry' on a command needs 'idempotent: true', as one that failed may have acted"
        hint = "Add 'idempotent: true' if running it twice is safe. Otherwise remove 'retry'."
        yield step.fault(Code.MISSING_KEY, step.place("retry", on_key=True), message, hint)
    elif acts_again and retry.on_timeout:
        message = "'on_timeout' needs 'idempotent: true', as a try that timed out may have acted"
        yield step.fault(Code.MISSING_KEY, on_timeout, message, "Add it, if running twice is safe.")
    elif retry.max_attempts is None and (idle := _about_later_tries(retry)):
        message = f"'{idle}' has no effect without 'max_attempts', as there is only one try"
        yield without_effect(step, ("retry", idle), message, "Add 'max_attempts', such as 3.")
    elif retry.max_attempts == 1 and retry.on_timeout:
        message, hint = "'on_timeout' has no effect with one attempt", "Raise 'max_attempts'."
        yield without_effect(step, ("retry", "on_timeout"), message, hint)
    total, each = retry.total_timeout_seconds, fields.timeout_seconds
    if total and each and total <= each:
        yield step.warning(
            Code.TOTAL_TIMEOUT_BELOW_ATTEMPT,
            ("retry", "total_timeout_seconds"),
            f"the total of {total} s leaves no time after one try of {each} s",
            "Raise the total, or lower 'timeout_seconds'.",
        )


def _about_later_tries(retry: RetryDocument) -> str | None:
    keys = ("on_timeout", "backoff", "base_delay_ms", "max_delay_ms")
    return next((key for key in keys if getattr(retry, key)), None)


def check_exhaustion(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        if block := step.fields.validation_exhaustion:
            yield from _check_default(step, block)


def _check_default(step: DeclaredStep, block: ExhaustionDocument) -> Iterator[Diagnostic]:
    keys = ("validation_exhaustion", "default_output")
    if block.mode != "default":
        if block.default_output is not None:
            message = "'default_output' has no effect without 'mode: default'"
            hint = "Write 'mode: default', or remove 'default_output'."
            fault = without_effect(step, keys, message, hint)
            mode = SetValue(step.place("validation_exhaustion", "mode"), "default")
            yield fault if block.mode else fault.fixed_by(mode)
    elif block.default_output is None:
        yield step.missing(*keys, because="'mode: default' needs it")
    elif step.lacks("output_schema"):
        place = step.place("validation_exhaustion", "mode")
        message = "'mode: default' needs an 'output_schema' to check 'default_output' against"
        yield step.fault(Code.MISSING_KEY, place, message, "Add 'output_schema'.")
    elif found := violations(
        {"type": "object"}
        if not isinstance(block.default_output, dict)
        else step.sound_schema("output_schema") or {},
        block.default_output,
    ):
        message = f"'default_output' does not fit 'output_schema': {'; '.join(map(str, found))}"
        yield step.fault(Code.INVALID_VALUE, step.place(*keys), message, "Correct the default.")
