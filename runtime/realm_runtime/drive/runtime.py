"""The engine that surfaces open: it can also load projects, and so check and advance runs."""

import asyncio
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from realm_compiler.origin import Origin
from realm_compiler.plan import Plan, Step
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.session import drive
from realm_runtime.engine import Engine
from realm_runtime.interpreter.events import Actor
from realm_runtime.models import check_choice
from realm_runtime.projects import Project, Projects
from realm_runtime.store.opening import store_in_memory
from realm_runtime.views import RunView
from realm_runtime.workers.agent.aliases import bound_models
from realm_runtime.workers.agent.options import AgentOptions

Result = TypeVar("Result")


class Runtime(Engine):
    projects: Projects

    def __init__(
        self,
        environ: Mapping[str, str],
        project: Path | None = None,
        extensions_module: Path | None = None,
        *,
        is_worker: bool = False,
        in_memory: bool = False,
    ) -> None:
        """A worker looks for code in `project`, and not where a run was started."""
        super().__init__(
            environ,
            Projects(environ, project, extensions_module),
            store=store_in_memory() if in_memory else None,
            local_project=project if is_worker else None,
        )

    def preflight(
        self,
        plan: Plan,
        origin: Origin,
        agent: AgentOptions | None = None,
        *,
        is_unattended: bool = False,
    ) -> Project:
        """Raises what a run is sure to meet at once, before there is a run.

        Where nobody watches, the models of later steps are checked too.
        """
        project = self.projects.load(plan, origin)
        if agent:
            models = bound_models(plan, agent, lambda: project.models)
            steps = (step for step in plan.step_list if step.execution == "agent")
            for alias in {s.model: None for s in steps if is_unattended or _is_first(plan, s)}:
                check_choice(models[alias], self.environ)
        return project

    async def drive(self, run_id: str, actor: Actor, options: DriveOptions) -> RunView:
        return await drive(self, self.projects, run_id, actor, options)

    def advance(self, view: RunView, actor: Actor) -> RunView:
        """After a call has moved a run: do what needs no model, and what time has made due."""
        if not (view.owed or view.claims or view.gates):
            return view
        written = list(view.written)
        options = DriveOptions(observer=lambda _run, entries: written.extend(entries))
        reasons = run_to_end(self.drive(view.run_id, actor, options)).reasons
        return self.view(view.run_id, written, reasons)


def run_to_end(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine from plain code, even where a loop is running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, coroutine).result()
    return asyncio.run(coroutine)


def _is_first(plan: Plan, step: Step) -> bool:
    entry = plan.steps[step.round.entry] if step.round else step
    is_later_round = bool(step.round and step.round.number > 1)
    return not (step.when or entry.when or is_later_round or plan.written_dependencies(step.name))
