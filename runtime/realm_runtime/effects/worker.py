"""Performs auto steps and finalizers: a handler, a service, or nothing but passing a value on."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_TOOL_RESULT_CHARS
from realm_grammar.values import Json, JsonObject, thaw, well_formed, why_unstorable
from realm_runtime.agent.tools import ToolServers
from realm_runtime.codes import Code
from realm_runtime.drive.job import Job, Unable
from realm_runtime.effects.calling import call
from realm_runtime.effects.contract import Abort, Cancellation, Context, StepError
from realm_runtime.effects.services import call_service
from realm_runtime.effects.tool_steps import call_tool, require_tool
from realm_runtime.interpreter.commands import AbortRun, Command, Fail, Finish
from realm_runtime.interpreter.retries import attempt_seconds
from realm_runtime.interpreter.scope import input_of, passed_through, resources
from realm_runtime.interpreter.verdicts import exposure, judge_input, judge_output
from realm_runtime.projects import Project

Action: TypeAlias = Callable[[JsonObject, Context], Awaitable[Json]]

_UNCHANGEABLE = "Its input cannot change in this run. Correct the workflow, and start a new one."


class AutoWorker:
    def __init__(self, load_project: Callable[[], Project], servers: ToolServers | None) -> None:
        self._servers = servers
        self._load_project = load_project

    async def perform(self, job: Job) -> Sequence[Command]:
        step, warnings, gaps = job.step, list[str](), list[str]()
        with job.read() as run:
            params, seconds = input_of(run, job.work, gaps), attempt_seconds(run, job.work)
            output = None if step.acts else passed_through(run, job.work)
            context = Context(
                run_id=job.run_id,
                _params=run.start.params,
                config=thaw(step.config),
                resources=_Copies(resources(run, job.work)),
                idempotency_key=f"{job.run_id}:{job.work}",
                cancelled=Cancellation(),
                warn=lambda message: warnings.append(job.redactor.text(str(message))),
            )
        warnings += (f"Part of its input was left empty: {gap}" for gap in gaps)
        if refusal := judge_input(step, params, _UNCHANGEABLE):
            raise Unable(refusal)
        report = job.work, job.fence, job.actor
        if step.acts:
            action = await self.action_of(job)
            try:
                output = await self._attempt(
                    job, partial(action, params, context), context, seconds
                )
            except Abort as abort:
                return [AbortRun(*report, job.redactor.text(str(abort)))]
            except Exception as error:
                if step.tool and isinstance(error, RealmError):
                    raise  # The store, and not the tool.
                return [_failure(job, error)]
        if refusal := judge_output(step, output, "Make the step's result and its schema agree."):
            return [Fail(*report, job.redactor.diagnostic(refusal))]
        if step.acts and (exposed := exposure(job.redactor, output, "The step's output")):
            warnings.append(exposed.message)
        return [Finish(*report, output, tuple(warnings))]

    async def action_of(self, job: Job) -> Action:
        """Raises Unable if this process cannot do the step."""
        step = job.step
        if step.tool and (servers := self._servers):
            await require_tool(servers, job)
            return lambda params, _context: call_tool(servers, job, params)
        if step.handler is not None:
            code, name = Code.ENGINE_HANDLER_NOT_REGISTERED, step.handler
            return partial(call, _provided(self._project.handlers, "handler", name, code))
        service = job.plan.services[step.uses_service or ""]
        code, name = Code.ENGINE_ADAPTER_NOT_REGISTERED, service.adapter
        adapter = _provided(self._project.adapters, "adapter", name, code)
        return partial(call_service, adapter, job.plan.id, service, step)

    @cached_property
    def _project(self) -> Project:
        try:
            return self._load_project()
        except RealmError as error:
            raise Unable(*error.diagnostics) from error

    @staticmethod
    async def _attempt(
        job: Job, begin: Callable[[], Awaitable[Json]], context: Context, seconds: float
    ) -> Json:
        deadline = asyncio.timeout(seconds)
        try:
            if seconds <= 0:
                raise _timed_out(job, 0)
            job.may_have_acted.set()
            async with deadline:
                output = await begin()
        except BaseException as error:
            context.cancelled.set()
            if deadline.expired():
                raise _timed_out(job, seconds) from None
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and not task.cancelling():
                raise StepError(f"{_callee(job)} raised CancelledError.") from error
            raise
        why = why_unstorable(output) if isinstance(output, dict) else f"it is {_kind(output)}"
        if why:
            raise StepError(f"{_callee(job)} must return a JSON object, but {why}.")
        return thaw(output)


class _Copies(Mapping[str, Json]):
    """Project code gets copies, so that it cannot change the run."""

    def __init__(self, values: Mapping[str, Json]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Json:
        return thaw(self._values[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _provided(known: Mapping[str, Json], what: str, name: str, code: Code) -> Json:
    if name in known:
        return known[name]
    hint = f"Add it to an extension's '{what}s' dict or to realm.yaml, then continue the run."
    details = {"requirement": {"kind": what, "name": name}}
    raise Unable(Diagnostic(code, f"The {what} '{name}' is not registered.", hint, details=details))


def _callee(job: Job) -> str:
    step = job.step
    if step.tool:
        return f"Tool '{step.tool}'"
    return f"Handler '{step.handler}'" if step.handler else f"Service '{step.uses_service}'"


def _kind(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


def _timed_out(job: Job, seconds: float) -> StepError:
    message = f"{_callee(job)} timed out after {seconds:g} seconds. It may still have taken effect."
    return StepError(message, code=Code.STEP_TIMEOUT)


def _failure(job: Job, error: Exception) -> Fail:
    if not isinstance(error, StepError):
        error = StepError(f"{_callee(job)} raised {type(error).__name__}: {error}")
    usual = Code.ENGINE_HANDLER_FAILED if job.step.handler else Code.ENGINE_ADAPTER_FAILED
    details = {} if why_unstorable(error.details) else error.details
    fault = Diagnostic(error.code or usual, well_formed(str(error.message)), details=details)
    hidden = job.redactor.diagnostic(fault)
    hidden = replace(hidden, message=hidden.message[:MAX_TOOL_RESULT_CHARS])
    return Fail(job.work, job.fence, job.actor, hidden, error.retryable, error.retry_after or 0)
