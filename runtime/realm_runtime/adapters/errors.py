"""The ways in which a call to a service fails."""

from collections.abc import Collection
from enum import StrEnum

from realm_grammar.spelling import nearest, suggest
from realm_runtime.adapters.contract import Cancellation, StepError


class Code(StrEnum):
    NETWORK_UNREACHABLE = "NETWORK_UNREACHABLE"
    SERVICE_RATE_LIMITED = "SERVICE_RATE_LIMITED"
    SERVICE_HTTP_5XX = "SERVICE_HTTP_5XX"
    SERVICE_HTTP_4XX = "SERVICE_HTTP_4XX"
    SERVICE_AUTH_FAILED = "SERVICE_AUTH_FAILED"
    SERVICE_NOT_FOUND = "SERVICE_NOT_FOUND"
    SERVICE_RESPONSE_INVALID = "SERVICE_RESPONSE_INVALID"
    ADAPTER_VALIDATION_FAILED = "ADAPTER_VALIDATION_FAILED"
    ADAPTER_OP_UNSUPPORTED = "ADAPTER_OP_UNSUPPORTED"
    ENGINE_ADAPTER_FAILED = "ENGINE_ADAPTER_FAILED"
    RESOURCE_FETCH_FAILED = "RESOURCE_FETCH_FAILED"
    STEP_ABORTED = "STEP_ABORTED"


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
