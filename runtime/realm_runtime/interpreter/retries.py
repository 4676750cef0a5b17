"""Whether and when a failed call is tried again, and how long a try may take."""

from dataclasses import replace

from realm_compiler.program import actions
from realm_compiler.program.plan import Step
from realm_compiler.program.settings import Retry
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.commands import Fail
from realm_runtime.interpreter.events import Work, key_of
from realm_runtime.interpreter.state import RunState

_MOST_DOUBLINGS = 40


def is_repeatable(step: Step) -> bool:
    """Whether work that was interrupted may be done again without asking an operator."""
    return step.idempotent or not step.acts


def backoff_ms(retry: Retry, failed_attempts: int) -> float:
    factor = {
        "fixed": 1,
        "linear": failed_attempts,
        "exponential": 2 ** min(failed_attempts - 1, _MOST_DOUBLINGS),
    }[retry.backoff]
    wait: float = retry.base_delay_ms * factor
    return wait if retry.max_delay_ms is None else min(wait, retry.max_delay_ms)


def attempt_seconds(run: RunState, work: Work) -> float:
    """The time for the attempt that holds the claim, shortened to what is left of the total."""
    step = run.plan.steps[work.step]
    if not (step.retry and step.retry.total_timeout_seconds):
        return step.timeout_seconds
    spent = (run.claims[work].since - run.first_claimed_at[work]) / 1000
    return min(step.timeout_seconds, step.retry.total_timeout_seconds - spent)


def after_failure(run: RunState, command: Fail, at: int) -> ev.Event:
    work, error, actor = command.work, command.error, command.actor
    key, step = key_of(work, command.fence), run.plan.steps[work.step]
    retry, in_doubt = step.retry, command.may_have_acted and not step.idempotent
    is_unheard = error.code == Code.NETWORK_UNREACHABLE and _goes_on_after_failure(run, work)
    if in_doubt and (command.is_outage or is_unheard):
        return ev.Interrupted(**key, error=error.to_json())
    # That a step may be repeated does not say whether there is something to undo.
    may_need_undo = command.may_have_acted and run.plan.undo_of(work) is not None
    is_retryable = retry and (
        retry.on_timeout if error.code == Code.STEP_TIMEOUT else command.retryable
    )
    # No exit code says how far a command got, so only its author can call a repeat safe.
    is_unsafe = isinstance(step.action, actions.Command) and not step.idempotent
    if is_retryable and (in_doubt or is_unsafe):
        hint = "It was not tried again. If repeating it does no harm, set 'idempotent: true'."
        error = replace(error, hint=hint)
    elif retry and is_retryable:
        attempts = run.failed_attempts[work] + 1
        retry_at = at + round(max(backoff_ms(retry, attempts), command.retry_after * 1000))
        has_time = retry_at - run.first_claimed_at.get(work, at) < _total_ms(step, retry, command)
        if attempts < retry.max_attempts and has_time:
            failed = ev.AttemptFailed(**key, error=error.to_json(), actor=actor, retry_at=retry_at)
            return replace(failed, may_need_undo=may_need_undo)
        error = error if command.is_outage else _exhausted(command, retry, attempts)
    if command.is_outage:
        return ev.ClaimReleased(
            **key, cause="unable", error=error.to_json(), may_need_undo=may_need_undo
        )
    in_doubt |= may_need_undo
    return ev.StepFailed(**key, error=error.to_json(), actor=actor, may_have_acted=in_doubt)


def _goes_on_after_failure(run: RunState, work: Work) -> bool:
    """Whether other steps would act on the failure, before an operator could correct it."""
    plan = run.plan
    if plan.steps[work.step].is_finalizer:
        return False
    if plan.has_undos:
        return True
    rules = {plan.steps[later.step].trigger_rule for later in plan.waiting_for(work.step)}
    return plan.goes_on_without(work) or bool(rules - {"all_success", "none_failed"})


def _exhausted(command: Fail, retry: Retry, attempts: int) -> Diagnostic:
    error, by = command.error, "attempts" if attempts >= retry.max_attempts else "total_timeout"
    message = f"Gave up after {attempts} of {retry.max_attempts} attempts: {error.message}"
    if by == "total_timeout" and command.retry_after:
        message += (
            f" It asks for a wait of {command.retry_after:.0f} seconds, more than the step has "
            "left. Resume the run after that, or raise retry.total_timeout_seconds."
        )
    details = {"exhausted_by": by, "attempts": attempts, "last_error_code": error.code}
    return Diagnostic(Code.STEP_RETRY_EXHAUSTED, message, error.hint, details=details)


def _total_ms(step: Step, retry: Retry, command: Fail) -> float:
    """The attempts bound our own waits. Only a wait that a service asks for needs a default."""
    if retry.total_timeout_seconds:
        return retry.total_timeout_seconds * 1000
    longest_try = step.timeout_seconds * 1000 + backoff_ms(retry, retry.max_attempts)
    return retry.max_attempts * longest_try if command.retry_after else float("inf")
