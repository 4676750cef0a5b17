"""The engine that surfaces open: it can also load projects, and so check and advance runs."""

import threading

from realm_compiler.files.origin import Origin
from realm_compiler.program.names import join_of
from realm_compiler.program.plan import Plan, Step
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.drive.courier import Courier, services_of
from realm_runtime.drive.options import DriveOptions
from realm_runtime.engine import Engine, operations
from realm_runtime.engine.protecting import record_protected
from realm_runtime.interpreter.events import Actor
from realm_runtime.projects import Extensions, Projects
from realm_runtime.projects.values import Placeholders
from realm_runtime.store.opening import store_in_memory
from realm_runtime.system import clock
from realm_runtime.system.threads import run_to_end
from realm_runtime.views import RunView
from realm_runtime.workers.agent.options import AgentOptions


class Runtime(Engine):
    def __init__(self, projects: Projects, *, in_memory: bool = False) -> None:
        super().__init__(projects, store=store_in_memory() if in_memory else None)
        self.draining = threading.Event()
        """Once it is set, `advance` lets work in flight finish and takes no more."""
        self.courier = Courier(self)

    def refuse_if_draining(self) -> None:
        if self.draining.is_set():
            message, hint = "Realm is stopping, so this was not done.", "Try again once it is back."
            raise RealmError(Diagnostic(Code.DRIVE_INTERRUPTED, message, hint))

    def preflight(
        self,
        plan: Plan,
        origin: Origin,
        agent: AgentOptions | None = None,
        *,
        is_unattended: bool = False,
        placeholders: Placeholders = False,
    ) -> Extensions:
        """Raises what a run is sure to meet at once, before there is a run.

        Where nobody watches, the models of later steps are checked too.
        """
        project = self.projects.of(origin)
        tested = project.without_dotenv() if placeholders == "always" else project
        loaded, *_ = [
            self.projects.load(plan, tested, path, placeholders=placeholders) for path in plan.parts
        ]
        if not placeholders:
            services_of(project)
        if agent:
            from realm_runtime.workers.agent.aliases import bound_models

            models = bound_models(plan, agent, project.models)
            steps = (step for step in plan.step_list if step.execution == "agent")
            for alias in {s.model: None for s in steps if is_unattended or _is_first(plan, s)}:
                for model in (models[alias], *models[alias].fallbacks):
                    model.opener(project.variables)
        return loaded

    async def drive(self, run_id: str, actor: Actor, options: DriveOptions) -> RunView:
        # A command that only reads runs never loads the workers.
        from realm_runtime.drive.session import drive

        return await drive(self, run_id, actor, options, courier=self.courier)

    def abandon(self, run_id: str, actor: Actor, reason: str) -> RunView:
        """The view's `reasons` say why a batch of the run could not be cancelled."""
        view = operations.abandon(self, run_id, actor, reason)
        if not view.has_unwanted_batches:
            return view
        return view.stopped_by(*run_to_end(self.drive(view.run_id, actor, DriveOptions())).reasons)

    def advance(self, view: RunView, actor: Actor, *, is_answer: bool = False) -> RunView:
        """After a call has moved a run: do what needs no model, and what time has made due.

        After an answer to a run that a listener or a worker owns, the owner goes on.
        """
        if is_answer and self.outbox.owner(view.run_id):
            return view
        if view.plan.protecting and not view.owed:
            record_protected(self, view.run_id)
        is_due = view.awaits_events or (view.wake_at and view.wake_at <= clock.now())
        if not (view.owed or view.claims or is_due or view.has_unwanted_batches):
            if view.written and view.phase != "running":
                self.courier.flush(Origin.from_json(view.start.origin))
            return view
        written = list(view.written)
        options = DriveOptions(
            observer=lambda _run, entries: written.extend(entries), is_draining=self.draining.is_set
        )
        reasons = run_to_end(self.drive(view.run_id, actor, options)).reasons
        return self.view(view.run_id, written, reasons)


def _is_first(plan: Plan, step: Step) -> bool:
    """Whether it is sure to run before any other step."""
    scopes = plan.scopes(step.name)
    entries = [plan.steps[join_of(scope.group, 0)] for scope in scopes]
    is_later_round = any((scope.round or 1) > 1 for scope in scopes)
    waits = (plan.steps[name] for each in (step, *entries) for name in each.depends_on)
    is_held = any(each.when for each in (step, *entries)) or not all(
        each.is_scaffolding for each in waits
    )
    return not (is_later_round or is_held)
