"""Performs agent steps, which share one client for each model and one set of tool servers."""

import asyncio
from collections.abc import Mapping, Sequence

from realm_runtime.interpreter.commands import Command, Hold
from realm_runtime.interpreter.events import Work
from realm_runtime.models import ModelChoice, check_choice
from realm_runtime.models.conversation import Provider
from realm_runtime.programs.commands import Invocation
from realm_runtime.system.threads import loaded
from realm_runtime.workers.agent.budget import Budget
from realm_runtime.workers.agent.loop import Conversation
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.agent.requests import Requests
from realm_runtime.workers.agent.transcript import Transcript
from realm_runtime.workers.homes import Homes
from realm_runtime.workers.job import Job


class AgentWorker:
    def __init__(
        self,
        options: AgentOptions,
        models: Mapping[str | None, ModelChoice],
        homes: Homes,
        environ: Mapping[str, str],
    ) -> None:
        self._options = options
        self._models = models
        self._homes = homes
        self._environ = environ
        self._budget = Budget(options)
        self._providers: dict[ModelChoice, Provider] = {}
        self._unrecorded: dict[Work, Transcript] = {}
        """Conversations that wait for a person, and that the record could not give back."""
        self._opening = asyncio.Lock()

    async def perform(self, job: Job) -> Sequence[Command]:
        options, model = self._options, self._models[job.step.model]
        # Opened at first need: a run that reaches no agent step needs no key.
        async with self._opening:
            if model not in self._providers:
                self._providers[model] = await loaded(check_choice(model, self._environ))
        check = await self._check_of(job)
        servers = await self._homes.servers(job)
        requests = Requests(job, self._providers[model], model, self._budget, options.llm_timeout)
        conversation = Conversation(
            job, requests, servers, options, check, self._unrecorded.pop(job.work, None)
        )
        ending = await conversation.finish()
        if not options.record_model_text and any(isinstance(each, Hold) for each in ending):
            self._unrecorded[job.work] = conversation.said
        return ending

    async def _check_of(self, job: Job) -> Invocation | None:
        """Before anything is paid for an answer that could not be checked."""
        if not job.step.check:
            return None
        check = await self._homes.invocation(job, job.step.check)
        check.require_program()
        return check

    async def aclose(self) -> None:
        for provider in self._providers.values():
            await provider.aclose()
