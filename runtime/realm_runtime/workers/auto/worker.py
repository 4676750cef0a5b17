"""This worker performs auto steps and finalizers. Each kind of call has a module beside it."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import assert_never

from realm_compiler.program import actions
from realm_compiler.schemas import with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_TOOL_RESULT_CHARS
from realm_grammar.values import Json, JsonObject, thaw, well_formed, why_unstorable
from realm_runtime.adapters.contract import Abort, Action, Cancellation, Context, StepError
from realm_runtime.codes import Code
from realm_runtime.interpreter import marks
from realm_runtime.interpreter.commands import AbortRun, Command, Fail, Finish
from realm_runtime.interpreter.maps import input_of, passed_through
from realm_runtime.interpreter.retries import attempt_seconds
from realm_runtime.interpreter.scope import params_of, resources
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects.objects import as_json
from realm_runtime.reuse.keys import UNKNOWN_CODE
from realm_runtime.reuse.restored import doubt_of_restore
from realm_runtime.system.deadlines import deadline
from realm_runtime.system.threads import in_thread, maybe_in_thread
from realm_runtime.tools import ServerFault
from realm_runtime.validation import (
    judge_input,
    judge_output,
    output_limit,
)
from realm_runtime.workers.auto.commands import prepare_command
from realm_runtime.workers.auto.files import prepare_file
from realm_runtime.workers.auto.handlers import prepare_handler
from realm_runtime.workers.auto.requests import prepare_request
from realm_runtime.workers.auto.services import prepare_service
from realm_runtime.workers.auto.tool_outputs import ToolOutput
from realm_runtime.workers.auto.tool_steps import prepare_call
from realm_runtime.workers.job import Incurable, Job, Unable
from realm_runtime.workers.workspaces import Workspaces

_UNCHANGEABLE = "Its input cannot change in this run. Correct the workflow, and start a new one."


@dataclass(frozen=True, slots=True)
class _Given:
    params: JsonObject
    context: Context
    seconds: float
    passed_on: Json
    warnings: dict[str, None]
    looked_at: set[str]
    doubt: Diagnostic | None
    refusals: list[StepError]
    """Its code asked for values that hold marks. The step fails even if the code goes on."""


class AutoWorker:
    def __init__(self, workspaces: Workspaces) -> None:
        self._workspaces = workspaces

    async def perform(self, job: Job) -> Sequence[Command]:
        step, report = job.step, (job.work, job.fence, job.actor)
        given = await job.ledger.read(partial(_given_to, job))
        judge = partial(judge_input, step, given.params, _UNCHANGEABLE)
        if step.input_schema is not None and (refusal := await in_thread(judge)):
            raise Incurable(refusal)
        output = given.passed_on
        if given.doubt and not step.action.only_reads:
            job.may_have_acted.set()  # It keeps its claim, like any other call in doubt.
            raise Unable(given.doubt)
        if isinstance(step.action, actions.Call):
            await self._workspaces.require_pinned(job)
            try:
                async with self._workspaces.working_on(job):
                    output = await self._attempt(job, step.action, given)
            except Abort as abort:
                reason = Diagnostic(Code.ENGINE_HANDLER_FAILED, str(abort))
                return [AbortRun(*report, job.redacted(reason).message)]
            except StepError as error:
                return [
                    await maybe_in_thread(
                        partial(_failure, job, error), [error.message, error.details]
                    )
                ]
            except ServerFault as fault:
                wait, acted = fault.retry_after or 0, job.may_have_acted.is_set()
                return [Fail(*report, fault.diagnostic, True, wait, acted, is_outage=True)]
        judged = partial(_judged, job, given, output)
        return [await maybe_in_thread(judged, output, is_slow=step.output_schema is not None)]

    async def prepare(self, job: Job, call: actions.AnyCall, params: JsonObject) -> Action:
        """Return the function that makes the call. Raise Unable if this process cannot make it."""
        match call:
            case actions.Handler():
                return await prepare_handler(self._workspaces, job, call)
            case actions.Service():
                return await prepare_service(self._workspaces, job, call, params)
            case actions.Tool():
                return await prepare_call(await self._workspaces.servers(job), job, params)
            case actions.Command():
                return await prepare_command(self._workspaces, job, call.program)
            case actions.Read() | actions.List() | actions.Write():
                return await prepare_file(self._workspaces, job, call, params)
            case actions.Http():
                return await prepare_request(self._workspaces, job)
            case _:
                assert_never(call)

    async def _attempt(self, job: Job, call: actions.AnyCall, given: _Given) -> Json:
        if given.seconds <= 0:
            raise StepError(f"{call.subject} had no time left for a try.", code=Code.STEP_TIMEOUT)
        action = await self.prepare(job, call, given.params)
        if self._workspaces.has_other_code:
            given.looked_at.add(UNKNOWN_CODE)
        await asyncio.sleep(0)  # A cancellation that is due comes before the call, not inside it.
        job.may_have_acted.set()
        try:
            async with deadline(given.seconds) as time_limit:
                output = await action(given.params, given.context)
            if given.refusals:
                raise given.refusals[0]
        except BaseException as error:
            given.context.cancelled.set()
            timed_out_after = given.seconds if time_limit.expired() else None
            raise _as_failure(job, call, error, timed_out_after) from None
        return output


def _judged(job: Job, given: _Given, output: Json) -> Command:
    step, report = job.step, (job.work, job.fence, job.actor)
    if isinstance(output, ToolOutput):
        output = output.output(step.output_schema)
    if isinstance(action := step.action, actions.Call):
        output = as_json(output) if action.runs_code else output
        is_object, limit = isinstance(output, dict), output_limit(step)
        if why := why_unstorable(output, limit) if is_object else f"it is {_kind(output)}":
            message = f"The result of '{action.name}' cannot be kept: {why}."
            if action.runs_code:
                message = f"{action.subject} must return a JSON object, but {why}."
            return _failure(job, StepError(message, may_have_acted=_writes(job)))
        output = output if isinstance(action, actions.Data) else thaw(output)
        if action.is_plain_call and (hidden := job.redactor.names_in(output)):
            job.last_notes.extend(job.hidden_in("its output", hidden))
            output = job.redactor.value(output)
    elif isinstance(action, actions.Map) and action.mapping and (why := why_unstorable(output)):
        what = "input" if isinstance(action, actions.With) else "output"
        message = f"The {what} of step '{job.work}' cannot be kept: {why}."
        return Fail(*report, Diagnostic(Code.INPUT_TOO_LARGE, message, _UNCHANGEABLE))
    output = with_defaults(step.output_schema, output)
    hint = "Make the step's result and its schema agree."
    if refusal := judge_output(step, output, hint):
        if step.is_scaffolding:
            faults = refusal.message.partition("\n")[2]
            message = f"Its 'with' does not fit the used workflow's params\n{faults}"
            refusal = replace(
                refusal, code=Code.VALIDATION_INPUT_SCHEMA, message=message, hint=_UNCHANGEABLE
            )
        if _writes(job):  # It may be the only word of what the call did.
            refusal = replace(refusal, details={**refusal.details, "output": output})
        return Fail(*report, job.redacted(refusal), may_have_acted=_writes(job))
    seen = given.looked_at | ({"$params"} if "run_params" in vars(given.context) else set())
    return Finish(*report, output, tuple(given.warnings), sorted(seen) if step.runs_code else None)


def _given_to(job: Job, run: RunState) -> _Given:
    action = job.step.action
    try:
        params = input_of(run, job.work) if action.takes_input else {}
        passed_on = None if job.step.acts else passed_through(run, job.work)
    except RealmError as error:
        raise Incurable(error.diagnostic) from None
    warnings: dict[str, None] = {}
    refusals: list[StepError] = []
    code = action if isinstance(action, actions.Call) and action.is_plain_call else None
    made = run.marks.copy() if code and not job.step.allow_redacted else marks.Marks()
    if code and (mark := made.found_in_arguments(params)):
        refusal = marks.refused(str(job.work), code.name, mark, code.noun)
        raise Incurable(replace(refusal, severity="error"))

    def handed_over(value: Json) -> Json:
        if code and (mark := made.found_in_arguments(value)):
            message = f"{code.subject} asked for a value that holds {mark}. {marks.way_out(mark)}"
            refusals.append(StepError(message, code=Code.REDACTED_ARGUMENT))
            raise refusals[-1]
        return thaw(value)

    context = Context(
        run_id=run.run_id,
        _params=partial(handed_over, params_of(run, job.work)),
        config=thaw(job.step.config),
        resources=_Copies(resources(run, job.work), handed_over, looked_at := set[str]()),
        idempotency_key=f"{run.run_id}:{job.work}",
        cancelled=Cancellation(),
        warn=lambda message: warnings.setdefault(job.redactor.text(str(message))),
    )
    seconds = attempt_seconds(run, job.work)
    doubt = doubt_of_restore(run, job.work) if job.step.acts else None
    return _Given(params, context, seconds, passed_on, warnings, looked_at, doubt, refusals)


class _Copies(Mapping[str, Json]):
    """Project code gets copies, so that it cannot change the run."""

    def __init__(
        self, values: Mapping[str, Json], handed_over: Callable[[Json], Json], looked_at: set[str]
    ) -> None:
        self._values, self._handed_over, self._looked_at = values, handed_over, looked_at

    def __getitem__(self, name: str) -> Json:
        if name not in self:
            raise KeyError(name)
        return self._handed_over(self._values[name])

    def __contains__(self, name: object) -> bool:
        self._looked_at.add(name if isinstance(name, str) and name in self._values else "$all")
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        self._looked_at.add("$all")
        return iter(self._values)

    def __len__(self) -> int:
        self._looked_at.add("$all")
        return len(self._values)


def _writes(job: Job) -> bool:
    """Say whether a call that went through may have had an effect."""
    return job.may_have_acted.is_set() and not job.step.action.only_reads


def _kind(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


def _as_failure(
    job: Job, call: actions.Call, error: BaseException, timed_out_after: float | None
) -> BaseException:
    if timed_out_after is not None:
        message = f"{call.subject} timed out after {timed_out_after:g} seconds."
        if _writes(job):
            message += " It may still have taken effect."
        return StepError(message, code=Code.STEP_TIMEOUT, may_have_acted=_writes(job))
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and not task.cancelling():
        return StepError(f"{call.subject} raised CancelledError.")
    is_realms_own = not call.runs_code and isinstance(error, RealmError)
    if is_realms_own or isinstance(error, Abort | StepError) or not isinstance(error, Exception):
        return error
    return StepError(f"{call.subject} raised {type(error).__name__}: {error}")


def _failure(job: Job, error: StepError) -> Fail:
    is_handler = isinstance(job.step.action, actions.Handler)
    usual = Code.ENGINE_HANDLER_FAILED if is_handler else Code.ENGINE_ADAPTER_FAILED
    details = {} if why_unstorable(error.details) else error.details
    code = job.redactor.text(well_formed(str(error.code or usual)))
    hidden = job.redacted(Diagnostic(code, well_formed(str(error.message)), details=details))
    hidden = replace(hidden, message=hidden.message[:MAX_TOOL_RESULT_CHARS])
    report, wait = (job.work, job.fence, job.actor), error.retry_after or 0
    return Fail(*report, hidden, error.retryable, wait, error.may_have_acted)
