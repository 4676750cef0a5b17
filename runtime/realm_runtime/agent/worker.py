"""Performs agent steps, sharing one model client and one set of tool servers among them."""

from collections.abc import Mapping, Sequence

from realm_runtime.agent.budget import Budget, require_price
from realm_runtime.agent.conversation import Provider
from realm_runtime.agent.loop import Conversation
from realm_runtime.agent.models import open_provider
from realm_runtime.agent.options import AgentOptions
from realm_runtime.agent.requests import Requests
from realm_runtime.agent.tools import ToolServers
from realm_runtime.drive.job import Job
from realm_runtime.interpreter.commands import Command


class AgentWorker:
    def __init__(
        self, options: AgentOptions, servers: ToolServers, environ: Mapping[str, str]
    ) -> None:
        self._options = options
        self._servers = servers
        self._environ = environ
        self._budget = Budget(options)
        self._provider: Provider | None = None

    async def perform(self, job: Job) -> Sequence[Command]:
        # Opened at first need: a run that reaches no agent step needs no key.
        self._provider = self._provider or open_provider(self._options.model, self._environ)
        require_price(self._options, self._options.model)
        tools = await self._servers.specs(str(job.work), job.step.tools)
        options = self._options
        requests = Requests(job, self._provider, options.model, self._budget, options.llm_timeout)
        return await Conversation(job, requests, self._servers, tools, self._options).finish()

    async def aclose(self) -> None:
        if self._provider:
            await self._provider.aclose()
