"""Calls an adapter the way a step does."""

import anyio
import pytest

from realm_compiler.program.plan import RateLimit, Service, Step
from realm_runtime.adapters.contract import Cancellation, Context, StepError
from realm_runtime.workers.auto.services import call_service


async def use_async(
    adapter,
    operation,
    params=None,
    method="fetch",
    *,
    config=None,
    limit=None,
    workflow="w",
    cancelled=None,
    key="run:step",
    warn=pytest.fail,
):
    service = Service(
        name="api", adapter="ours", trust="engine_managed", rate_limit=RateLimit(**limit or {})
    )
    step = Step(
        name="step",
        description="Call the service.",
        execution="auto",
        uses_service="api",
        service_method=method,
        operation=operation,
        config=config or {},
    )
    cancelled = Cancellation() if cancelled is None else cancelled
    context = Context("run", {}, step.config, {}, key, cancelled, warn)
    return await call_service(adapter, workflow, service, step, params or {}, context)


def use(*arguments, **options):
    """The step's output."""
    return anyio.run(lambda: use_async(*arguments, **options))


def failure(*arguments, **options):
    with pytest.raises(StepError) as raised:
        use(*arguments, **options)
    return raised.value
