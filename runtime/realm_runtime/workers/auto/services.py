"""Calls a service's adapter for a step, and turns what it returns into the step's output."""

import inspect
from collections.abc import Callable

from realm_compiler.plan import Service, Step
from realm_compiler.schemas import violations
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.adapters.contract import Context, StepError, Warned
from realm_runtime.adapters.errors import require_success
from realm_runtime.codes import Code
from realm_runtime.projects.calling import call
from realm_runtime.system.threads import in_thread
from realm_runtime.workers.auto.rate_limits import wait_for_turn, with_limited_wait

_METHODS = ("fetch", "create", "update", "delete")


async def call_service(
    adapter: object,
    workflow_id: str,
    service: Service,
    step: Step,
    params: JsonObject,
    context: Context,
) -> Json:
    """One try. Whatever the adapter raises passes through."""
    method = _method(adapter, service, step)
    config = await _config(adapter, service, step, context.idempotency_key)
    arguments = (step.operation or step.name, thaw(params), config, context.cancelled)
    await wait_for_turn(workflow_id, service, context.cancelled)
    try:
        result = await call(method, *arguments[: _positional_count(method)])
        subject = f"Adapter '{service.adapter}'"
        require_success(_status_and_data(result)[0], subject, writes=step.writes_to_service)
    except StepError as error:
        if error.code != Code.SERVICE_RATE_LIMITED:
            raise
        standing = getattr(adapter, "rate_limit_wait_seconds", None)
        raise with_limited_wait(error, service.rate_limit, standing) from error
    if isinstance(result, Warned):
        context.warn(result.warning)
        result = result.result
    return _output(result)


def _method(adapter: object, service: Service, step: Step) -> Callable[..., object]:
    method: Callable[..., object] | None = getattr(adapter, step.service_method, None)
    if callable(method):
        return method
    offered = [name for name in _METHODS if callable(getattr(adapter, name, None))]
    way_out = f"Set service_method to {' or '.join(offered)}." if offered else "Define it."
    message = f"Adapter '{service.adapter}' has no '{step.service_method}' method. {way_out}"
    raise StepError(message, code=Code.ADAPTER_OP_UNSUPPORTED)


async def _config(adapter: object, service: Service, step: Step, key: str) -> JsonObject:
    own, schema = thaw(step.config), getattr(adapter, "config_schema", None)
    if isinstance(schema, dict) and (faults := await in_thread(lambda: violations(schema, own))):
        raise StepError(
            f"The config of step '{step.name}' does not fit adapter '{service.adapter}': "
            f"{'; '.join(map(str, faults))}. Correct the step's 'config'.",
            code=Code.ADAPTER_VALIDATION_FAILED,
        )
    return {"adapter": service.adapter, "trust": service.trust, "idempotency_key": key, **own}


def _positional_count(method: Callable[..., object]) -> int | None:
    """None if it takes any number, or does not say."""
    try:
        kinds = [parameter.kind for parameter in inspect.signature(method).parameters.values()]
    except (TypeError, ValueError):
        return None
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return None
    return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)


def _status_and_data(result: object) -> tuple[Json, Json]:
    if isinstance(result, dict) and result.keys() - {"status"} == {"data"}:
        return result.get("status"), result["data"]
    return None, result


def _output(result: object) -> Json:
    status, data = _status_and_data(result)
    return data if isinstance(data, dict) else {"data": data, "status": status}
