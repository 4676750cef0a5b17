"""Performs agent steps, which share one client for each model and one set of tool servers."""

import asyncio
from collections.abc import Mapping, Sequence

from realm_compiler.program.named_checks import checks_of
from realm_runtime.interpreter.commands import Command, Hold
from realm_runtime.interpreter.events import Work
from realm_runtime.models import ModelChoice
from realm_runtime.models.conversation import Provider
from realm_runtime.programs.checks import Checks
from realm_runtime.programs.commands import require_sandbox
from realm_runtime.system.threads import loaded
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.agent.asking import Attached
from realm_runtime.workers.agent.budget import Budget
from realm_runtime.workers.agent.loop import Conversation
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.agent.requests import Requests
from realm_runtime.workers.agent.transcript import Transcript
from realm_runtime.workers.job import Job
from realm_runtime.workers.workspaces import Workspaces


class AgentWorker:
    def __init__(
        self,
        options: AgentOptions,
        models: Mapping[str | None, Model],
        workspaces: Workspaces,
        budget: Budget,
    ) -> None:
        self._options = options
        self._models = models
        self._workspaces = workspaces
        self._variables = workspaces.project.variables
        self._budget = budget
        self._providers: dict[ModelChoice, Provider] = {}
        self._unrecorded: dict[Work, Transcript] = {}
        """Conversations that wait for a person, and that the record could not give back."""
        self._opening = asyncio.Lock()

    async def perform(self, job: Job) -> Sequence[Command]:
        await self._workspaces.require_pinned(job)
        options, model = self._options, self._models[job.step.model]
        provider, toolbox = await self._provider(model), await self._workspaces.tools(job)
        checks = await checks_for(job, self._workspaces)
        attached = await Attached.of(job, self._workspaces.project)
        requests = Requests(
            job, model, provider, self._provider, self._budget, options, self._variables
        )
        kept = self._unrecorded.pop(job.work, None)
        conversation = Conversation(job, requests, toolbox, options, checks, attached, kept)
        async with self._workspaces.working_on(job):
            ending = await conversation.finish()
        if not options.record_model_text and any(isinstance(each, Hold) for each in ending):
            self._unrecorded[job.work] = conversation.said
        return ending

    async def _provider(self, model: Model) -> Provider:
        """Opened at first need: a run that reaches no agent step needs no key."""
        key = model.choice
        async with self._opening:
            if key not in self._providers:
                self._providers[key] = await loaded(model.opener(self._variables))
        return self._providers[key]

    async def aclose(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()


async def checks_for(job: Job, workspaces: Workspaces) -> Checks:
    """Before anything is paid for an answer that could not be checked."""
    steps = checks_of(job.plan, job.step)
    checks = [(s, await workspaces.invocation(job, s)) for s in steps if s.check]
    for _, check in checks:
        check.require_program()
        if check.confinement and not job.step.sandbox_of_tools:
            await require_sandbox(check.confinement)
    return checks
