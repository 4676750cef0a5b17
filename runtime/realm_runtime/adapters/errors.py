"""The ways in which a call to a service fails."""

from collections.abc import Collection

from realm_grammar.spelling import nearest, suggest
from realm_runtime.adapters.contract import Cancellation, StepError
from realm_runtime.codes import Code


def bad_param(name: str, wanted: str, code: str = Code.ADAPTER_VALIDATION_FAILED) -> StepError:
    message = f"The parameter '{name}' must be {wanted}. Check the step's input_map."
    return StepError(message, code=code, details={"param": name})


def bad_reply(message: str) -> StepError:
    return StepError(message, code=Code.SERVICE_RESPONSE_INVALID)


def code_of_status(status: int) -> Code:
    if status == 429:
        return Code.SERVICE_RATE_LIMITED
    if status >= 500:
        return Code.SERVICE_HTTP_5XX
    return Code.SERVICE_HTTP_4XX if status >= 400 else Code.SERVICE_RESPONSE_INVALID


def require_success(status: object, subject: str, *, writes: bool) -> None:
    """An error status that is returned fails the step as the `http` adapter's own would."""
    if not (isinstance(status, int) and 400 <= status < 600):
        return
    raise StepError(
        f"{subject} gave the status {status}. Mend the cause. If that is no failure here, "
        "have it give the status inside 'data' instead.",
        retryable=status == 429 or status >= 500,
        code=code_of_status(status),
        details={"status": status},
        may_have_acted=writes and status >= 500,
    )


def unknown_operation(
    adapter: str, operation: str, known: Collection[str], code: Code = Code.ENGINE_ADAPTER_FAILED
) -> StepError:
    hint = suggest(nearest(operation, known), f"Set 'operation' to one of: {', '.join(known)}.")
    return StepError(f"The {adapter} adapter has no operation '{operation}'. {hint}", code=code)


def stop_if_cancelled(signal: Cancellation) -> None:
    if signal:
        raise StepError("The call was cancelled.", code=Code.STEP_ABORTED)
