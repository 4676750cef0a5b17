"""Performs agent steps, which share one client for each model and one set of tool servers."""

from collections.abc import Mapping, Sequence
from functools import partial

from realm_compiler.program.named_checks import checks_of
from realm_runtime.interpreter.commands import Command, Hold
from realm_runtime.interpreter.events import RequestQueued, Work
from realm_runtime.programs.checks import Checks
from realm_runtime.programs.commands import require_sandbox
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.agent.asking import Attached
from realm_runtime.workers.agent.budget import Queued
from realm_runtime.workers.agent.loop import Conversation
from realm_runtime.workers.agent.requests import Requests, Shared
from realm_runtime.workers.agent.sharing import SharedStarts
from realm_runtime.workers.agent.transcript import Transcript
from realm_runtime.workers.job import Job
from realm_runtime.workers.workspaces import Toolbox, Workspaces


class AgentWorker:
    def __init__(
        self, models: Mapping[str | None, Model], workspaces: Workspaces, shared: Shared
    ) -> None:
        self._models, self._workspaces, self._shared = models, workspaces, shared
        self._starts = SharedStarts()
        self._unrecorded: dict[Work, Transcript] = {}
        """Conversations that wait for a person, and that the record could not give back."""

    async def perform(self, job: Job) -> Sequence[Command]:
        await self._workspaces.require_pinned(job)
        self._shared.providers.require(self._models[job.step.model])
        toolbox = await self._workspaces.tools(job)
        async with self._workspaces.working_on(job):
            try:
                return await self._converse(job, toolbox)
            except Queued:
                return [RequestQueued(**job.key)]

    async def _converse(self, job: Job, toolbox: Toolbox) -> Sequence[Command]:
        options, model = self._shared.options, self._models[job.step.model]
        await toolbox.servers.start(job.step.server_ids)  # They start while the SDK is imported.
        provider = await self._shared.providers.of(model)
        checks = await checks_for(job, self._workspaces)
        attached = await Attached.of(job, self._workspaces.project)
        is_element = job.work.element is not None or job.plan.scopes(job.work.step)
        start = await job.ledger.read(partial(self._starts.of, job)) if is_element else None
        requests = Requests(job, model, provider, self._shared, start)
        kept = self._unrecorded.pop(job.work, None)
        conversation = Conversation(job, requests, toolbox, options, checks, attached, kept)
        ending = await conversation.finish()
        if not options.record_model_text and any(isinstance(each, Hold) for each in ending):
            self._unrecorded[job.work] = conversation.said
        return ending


async def checks_for(job: Job, workspaces: Workspaces) -> Checks:
    """Before anything is paid for an answer that could not be checked."""
    steps = checks_of(job.plan, job.step)
    checks = [(s, await workspaces.invocation(job, s)) for s in steps if s.check]
    for _, check in checks:
        check.require_program()
        if check.confinement and not job.step.sandbox_of_tools:
            await require_sandbox(check.confinement)
    return checks
