"""Calls a step's tools for an assistant, by the path that a model's calls take."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import Self, TypeVar

from anyio.from_thread import start_blocking_portal

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.drive.runtime import Runtime
from realm_runtime.engine.heartbeat import heartbeat
from realm_runtime.engine.operations import hidden_in_prompt, take
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.commands import Hold
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.work import find_work
from realm_runtime.models.conversation import ToolCall
from realm_runtime.redaction import Redactor
from realm_runtime.reuse.rules import RulesCache
from realm_runtime.tools import ServerFault
from realm_runtime.tools.spec import ToolSpec
from realm_runtime.views import RunView, ToolUse
from realm_runtime.views.attempts import calls_in
from realm_runtime.workers.agent.calls import Begun, Calls, is_out_of_calls
from realm_runtime.workers.job import Job, Waits
from realm_runtime.workers.ledger import Ledger
from realm_runtime.workers.workspaces import Toolbox, Workspaces

Result = TypeVar("Result")

_MOST_RUNS = 8
"""Whose tool servers stay open between calls, as a server may keep a state."""


class StepTools:
    """Its methods block, and any thread may call them. The servers live on a loop of its own."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._stack = runtime, ExitStack()
        self._workspaces: dict[str, Workspaces] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def __enter__(self) -> Self:
        self._portal = self._stack.enter_context(start_blocking_portal())
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._stack:
            self._portal.call(self._close, list(self._workspaces))
            self._portal.call(self._portal.stop, True)

    def offered(self, run: RunView, step: str, actor: ev.Actor) -> list[ToolSpec]:
        async def listed(job: Job, toolbox: Toolbox) -> list[ToolSpec]:
            return list((await Calls(job, toolbox, job.ledger.do, _never).tools()).values())

        return self._portal.call(self._holding, run, step, actor, listed)

    def call(
        self, run: RunView, step: str, actor: ev.Actor, tool: str, arguments: JsonObject
    ) -> tuple[ToolUse, str] | None:
        """The call as it is recorded, and its result as text. None if it waits for a person."""
        if why := why_unstorable(arguments):
            message = f"The arguments cannot be used: {why}."
            raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, "Send plain JSON."))
        return self._portal.call(self._holding, run, step, actor, partial(_call, tool, arguments))

    def release(self, run_id: str) -> None:
        """Stop the servers of a run that has ended."""
        if run_id in self._workspaces:
            self._portal.call(self._close, [run_id])

    async def _holding(
        self,
        run: RunView,
        step: str,
        actor: ev.Actor,
        use: Callable[[Job, Toolbox], Awaitable[Result]],
    ) -> Result:
        """The step is claimed only meanwhile, as nobody knows whether an assistant comes back."""
        work, engine = find_work(run.plan, step), self._runtime
        if not run.plan.steps[work.step].tools or run.start.is_eval:
            message = f"Step '{work}' has no tools that Realm calls for you."
            raise RealmError(Diagnostic(Code.CALL_REFUSED, message, "Answer it with execute_step."))
        ledger = Ledger(engine, run.run_id, lambda *_: None)
        async with self._locks[run.run_id]:
            engine.refuse_if_draining()
            fence = await ledger.write(partial(_take, work, actor, run.redactor))
            job = Job(
                ledger,
                run.plan,
                work,
                fence,
                actor,
                run.redactor,
                bool,
                RulesCache() if run.inherited else None,
            )
            try:
                with heartbeat(engine, run.run_id, lambda: [fence]):
                    workspaces = await self._workspaces_of(job)
                    async with workspaces.working_on(job):
                        return await use(job, await workspaces.tools(job))
            except Waits as waits:
                await ledger.do(ev.StepBlocked(**job.key, error=waits.diagnostic.to_json()))
                raise
            finally:
                await ledger.write(partial(_give_back, job))

    async def _workspaces_of(self, job: Job) -> Workspaces:
        run_id, project = job.ledger.run_id, await job.ledger.read(self._runtime.project_of)
        workspaces = self._workspaces.pop(run_id, None) or Workspaces(project, lambda *_: None)
        await workspaces.require_pinned(job)
        self._workspaces[run_id] = workspaces
        oldest = list(self._workspaces)[:-_MOST_RUNS]
        await self._close([each for each in oldest if not self._locks[each].locked()])
        return workspaces

    async def _close(self, run_ids: list[str]) -> None:
        for workspaces in [
            self._workspaces.pop(each) for each in run_ids if each in self._workspaces
        ]:
            await workspaces.aclose()


def _take(work: ev.Work, actor: ev.Actor, secrets: Redactor, edit: Edit) -> int:
    altered = hidden_in_prompt(edit.run, work, secrets)
    fence = take(edit, work, actor)
    for warning in altered:
        edit.do(warning)
    return fence


async def _call(
    label: str, arguments: JsonObject, job: Job, toolbox: Toolbox
) -> tuple[ToolUse, str] | None:
    noted: list[ev.Note] = []

    async def note(*notes: ev.Note | ev.Warned) -> None:
        noted.extend(each for each in notes if isinstance(each, ev.Note))
        await job.ledger.do(*notes)

    calls = Calls(job, toolbox, note, _never)
    names = {tool.label: name for name, tool in (await calls.tools()).items()}
    asked = ToolCall(uuid.uuid4().hex, names.get(label, label[:200]), arguments)
    outcome = await calls.begin(await job.ledger.write(partial(_admitted, job, label, asked)))
    if isinstance(outcome, Hold):
        await job.ledger.do(outcome)
        return None
    if isinstance(outcome, Begun):
        try:
            await calls.finish([outcome])
        except ServerFault as fault:
            if fault.sent and not outcome.call.tool.read_only:
                raise RealmError(_in_doubt(label, fault.diagnostic)) from None
            raise
    return calls_in(noted)[-1], getattr(noted[-1], "text", "")


def _in_doubt(label: str, why: Diagnostic) -> Diagnostic:
    message = f"The call of '{label}' was sent, and may have taken effect.\n{why.message}"
    hint = "Do not send it again until you or the user know that it did not."
    return Diagnostic(Code.INTERRUPTED, message, hint)


def _admitted(job: Job, label: str, asked: ToolCall, edit: Edit) -> ToolCall:
    """Raises RealmError at the step's limit."""
    earlier = edit.run.conversations.get(job.work, [])
    withdrawn = sum(isinstance(note, ev.CallWithdrawn) and note.sent for note in earlier)
    if is_out_of_calls(job.step, [call.tool for call in calls_in(earlier)], -withdrawn):
        message = f"Step '{job.work}' has made all the tool calls that it may."
        hint = "Answer it with what you have, or call decline_step."
        raise RealmError(Diagnostic(Code.CALL_REFUSED, message, hint))
    if earlier and not getattr(earlier[0], "withheld", False):
        message = f"A model under `realm agent` has begun step '{job.work}'."
        hint = f"To drop that: realm run restart {edit.run.run_id} --step '{job.work}'"
        raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, hint))
    if not earlier:
        edit.do(ev.Prompted(**job.key, system="", prompt="", withheld=True))
    return _as_answered(edit.run, job, label, asked)


def _as_answered(run: RunState, job: Job, label: str, asked: ToolCall) -> ToolCall:
    """A repeat of the call that a person has answered is that call."""
    gate, rule = run.held_calls.get(job.work), job.step.rule_for(label)
    if not (gate and isinstance(held := gate.opened, ev.CallHeld) and not gate.is_spent):
        return asked
    bound = dict.fromkeys(rule.bind if rule else ())
    is_it = held.tool == label and held.args | bound == asked.arguments | bound
    return ToolCall(held.call_id, asked.name, held.args) if is_it else asked


def _give_back(job: Job, edit: Edit) -> None:
    for note in job.last_notes:
        edit.do(note)
    if edit.run.holds(job.work, job.fence):
        edit.do(ev.ClaimReleased(**job.key, cause="returned"))


def _never(_image: object) -> bool:
    return False
