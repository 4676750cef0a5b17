"""The part of a drive that deals with models. A drive that has none never loads it."""

from collections.abc import Mapping
from functools import partial

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json
from realm_runtime.engine import Engine
from realm_runtime.interpreter.events import RunStarted
from realm_runtime.projects import Project
from realm_runtime.projects.unset import unset_in
from realm_runtime.system.threads import loaded
from realm_runtime.workers.agent.aliases import Model, bound_models, needs_project
from realm_runtime.workers.agent.batching import BatchSender
from realm_runtime.workers.agent.budget import Budget
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.agent.providers import Providers
from realm_runtime.workers.agent.requests import Shared
from realm_runtime.workers.agent.worker import AgentWorker
from realm_runtime.workers.ledger import Ledger
from realm_runtime.workers.workspaces import Workspaces


class AgentSide:
    """Until it has a worker, it only times batches out and cancels them."""

    def __init__(self, ledger: Ledger, workspaces: Workspaces) -> None:
        self._engine, self._workspaces = ledger.engine, workspaces
        self._providers = Providers(workspaces.project.variables)
        self._batches = BatchSender(ledger, self._providers)
        self._budget: Budget | None = None
        self.models: Mapping[str | None, Model] = {}

    async def choose_models(self, plan: Plan, agent: AgentOptions) -> None:
        """Raises RealmError."""
        aliases = _aliases(self._workspaces.project, plan, agent)
        self.models = await loaded(partial(bound_models, plan, agent, aliases))

    async def worker(
        self, plan: Plan, start: RunStarted, agent: AgentOptions, shared_budget: Budget | None
    ) -> AgentWorker:
        self._budget = budget = Budget(agent.limits_for(plan.limits), shared_budget)
        if start.continues:
            await loaded(partial(_count_earlier, self._engine, start, budget))
        shared = Shared(agent, self._providers, budget, self._batches)
        return AgentWorker(self.models, self._workspaces, shared)

    async def attend_batches(self, is_waiting: bool) -> bool:
        is_waiting = is_waiting and self._budget is not None
        return await self._batches.attend(self._budget, is_waiting=is_waiting)

    async def cancel_unwanted_batches(self) -> list[Diagnostic]:
        return await self._batches.cancel_unwanted()

    async def aclose(self) -> None:
        await self._providers.aclose()


def _count_earlier(engine: Engine, start: RunStarted, budget: Budget) -> None:
    while start.continues and start.reuses and engine.has_run(start.reuses):
        with engine.read(start.reuses) as run:
            budget.follow(run)
            start = run.start


def _aliases(project: Project, plan: Plan, agent: AgentOptions) -> Mapping[str, Json]:
    """A faulty realm.yaml stops only the steps that need it."""
    faults = [
        fault
        for fault in (*project.faults, *unset_in(project, plan, False))
        if fault.severity == "error"
    ]
    if faults and agent.model.provider != "script" and needs_project(plan, agent):
        raise RealmError(*map(project.shown, faults))
    return {} if project.faults else project.models
