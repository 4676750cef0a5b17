"""A `uses_service` step calls the service's adapter, whose result becomes the step's output."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

from realm_compiler.program import actions
from realm_compiler.program.plan import Service, Step
from realm_compiler.schemas import violations
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import Json, JsonObject, thaw
from realm_grammar.vocabulary import ServiceMethod
from realm_runtime.adapters.contract import Action, Context, StepError, Warned
from realm_runtime.adapters.errors import require_success
from realm_runtime.adapters.filesystem import FilesystemAdapter
from realm_runtime.codes import Code
from realm_runtime.projects.calling import call
from realm_runtime.system.threads import in_thread
from realm_runtime.workers.auto.handlers import provided
from realm_runtime.workers.auto.rate_limits import wait_for_turn, with_limited_wait
from realm_runtime.workers.job import Job
from realm_runtime.workers.workspaces import Workspaces


async def prepare_service(
    workspaces: Workspaces, job: Job, action: actions.Service, params: JsonObject
) -> Action:
    known, code = (await workspaces.extensions(job)).adapters, Code.ENGINE_ADAPTER_NOT_REGISTERED
    service, path = job.home.services[action.name], params.get("path")
    adapter = provided(known, "adapter", service.adapter, code)
    is_absolute = isinstance(path, str) and path.startswith("/") and "\0" not in path
    if isinstance(adapter, FilesystemAdapter) and is_absolute:
        try:
            workspaces.project.readable(Path(params["path"]), params["path"], job.step)
        except RealmError as error:
            fault = error.diagnostic
            raise StepError(f"{fault.message}. {fault.hint}", code=fault.code) from None
    return partial(call_service, adapter, job.home.id, service, job.step)


async def call_service(
    adapter: object,
    workflow_id: str,
    service: Service,
    step: Step,
    params: JsonObject,
    context: Context,
) -> Json:
    """Make one try. Whatever the adapter raises passes through."""
    method = _method(adapter, service, step)
    config = await _config(adapter, service, step, context.idempotency_key)
    arguments = (step.operation or step.name, thaw(params), config, context.cancelled)
    await wait_for_turn(workflow_id, service, context.cancelled)
    try:
        result = await call(method, *arguments[: _positional_count(method)])
        subject = f"Adapter '{service.adapter}'"
        require_success(_status_and_data(result)[0], subject, writes=step.writes_directly)
    except StepError as error:
        if error.code != Code.SERVICE_RATE_LIMITED:
            raise
        usual_wait = getattr(adapter, "rate_limit_wait_seconds", None)
        raise with_limited_wait(error, service.rate_limit, usual_wait) from error
    if isinstance(result, Warned):
        context.warn(result.warning)
        result = result.result
    return _output(result)


def _method(adapter: object, service: Service, step: Step) -> Callable[..., object]:
    method: Callable[..., object] | None = getattr(adapter, step.service_method, None)
    if callable(method):
        return method
    offered = [name for name in get_args(ServiceMethod) if callable(getattr(adapter, name, None))]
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
    """Return None if the method takes any number of arguments, or does not say."""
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
