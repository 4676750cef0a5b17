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


def unknown_operation(
    adapter: str, operation: str, known: Collection[str], code: Code = Code.ENGINE_ADAPTER_FAILED
) -> StepError:
    hint = suggest(nearest(operation, known), f"Set 'operation' to one of: {', '.join(known)}.")
    return StepError(f"The {adapter} adapter has no operation '{operation}'. {hint}", code=code)


def stop_if_cancelled(signal: Cancellation) -> None:
    if signal:
        raise StepError("The call was cancelled.", code=Code.STEP_ABORTED)
