"""The Python API's handle on a store."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import BaseModel

from realm.awaiting import awaitable
from realm.reading import Reader
from realm.results import Run
from realm.workflows import Workflow, validate
from realm_compiler.discovery import find_workflows
from realm_compiler.files.origin import Origin
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.dispatch import temporal_dispatcher
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.runtime import Runtime
from realm_runtime.engine import (
    Idempotency,
    Queue,
    operations,
    pinning,
    receiving,
    redoing,
    with_retries,
)
from realm_runtime.engine.receiving import SentEvent
from realm_runtime.engine.reuse import Reuse, inheritance, params_as_given
from realm_runtime.projects import Extensions, Projects
from realm_runtime.projects.objects import as_json
from realm_runtime.projects.variables import read_dotenv
from realm_runtime.system import ENV_FILE, settings
from realm_runtime.system.assistants import assistant_in
from realm_runtime.system.threads import in_thread, run_to_end
from realm_runtime.views import Actor, RunView
from realm_runtime.workers.agent.options import AgentOptions

AnyPath: TypeAlias = str | os.PathLike[str]
Params: TypeAlias = JsonObject | BaseModel


class Realm(Reader):
    """Starts, moves and reads runs. Wherever a run's id is taken, a unique prefix is enough.

    Every refusal is raised as a RealmError. With `advance`, a call goes on to run the auto steps
    that become ready.
    """

    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        project: AnyPath | None = None,
        extensions_module: AnyPath | None = None,
        channel: str = "python",
        env_file: AnyPath | None = None,
        handlers: Mapping[str, object] | None = None,
        adapters: Mapping[str, object] | None = None,
    ) -> None:
        """`home` defaults to $REALM_HOME, then ~/.realm. `channel` is named on the record."""
        variables = dict(os.environ if environ is None else environ)
        if env_file is not None:
            path = Path(env_file).absolute()
            variables |= {**read_dotenv(path, is_strict=True), ENV_FILE: str(path)}
        if home is not None:
            variables["REALM_HOME"] = os.fspath(home)
        self.actor = settings.actor(variables, channel)
        objects = {"handlers": handlers or {}, "adapters": adapters or {}}
        super().__init__(
            Runtime(projects_from(variables, project, extensions_module, objects=objects))
        )

    @classmethod
    def over(cls, runtime: Runtime, channel: str) -> Self:
        """For Realm's own surfaces, which open the runtime themselves."""
        store = cls.__new__(cls)
        store.runtime, store.actor = runtime, settings.actor(runtime.environ, channel)
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close_async()

    def close(self) -> None:
        self.runtime.close()

    def register(self, workflow: Workflow, *, replace: bool = False) -> None:
        """Store a workflow under its id. To take an id from another project, `replace` it."""
        workflow.require_sound()
        self.runtime.register(workflow.plan, workflow.origin, replace_other=replace)

    def forget(self, workflow: "Workflow | str", key: str | None = None) -> tuple[int, bool]:
        """Clear a workflow's `once_by` keys and its `last_run`, or only this key.

        Returns how many keys were cleared, and whether a last run was.
        """
        if isinstance(workflow, Workflow):
            return self.runtime.forget(workflow.plan.id, workflow.origin, key, is_sure=True)
        return self.runtime.forget(workflow, self.runtime.projects.here(), key, is_sure=False)

    def unregister(self, workflow_id: str) -> None:
        """Its runs stay readable, and open ones can still finish."""
        self.runtime.registry.remove(workflow_id)

    def load_project(self, workflow: Workflow) -> Extensions:
        """Load a workflow's code and secrets now, to learn of their faults before a run exists."""
        return self.runtime.preflight(workflow.plan, workflow.origin)

    def start(
        self,
        workflow: Workflow | str,
        params: Params | None = None,
        *,
        idempotency_key: str | None = None,
        advance: bool = True,
        reuse: str | None = None,
        from_step: str | None = None,
        redo: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> Run:
        """Start a run of a workflow or a registered id, or return the run that has the key."""
        source = self._source(reuse, from_step, redo, keep)
        return self._start(workflow, params, idempotency_key, source, advance=advance)

    def run(
        self,
        workflow: Workflow | str,
        params: Params | None = None,
        agent: AgentOptions | None = None,
        *,
        idempotency_key: str | None = None,
        concurrency: int = 4,
        reuse: str | None = None,
        from_step: str | None = None,
        redo: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> Run:
        """Start a run and drive it, until it ends or must wait."""
        found = self._found(workflow, idempotency_key)
        self.runtime.preflight(found.plan, found.origin, agent)
        source = self._source(reuse, from_step, redo, keep)
        begun = self._start(found, params, idempotency_key, source)
        view = run_to_end(
            self.runtime.drive(begun.run_id, self.actor, DriveOptions(agent, concurrency))
        )
        return Run.of(view, begun.warnings, begun.deduped)

    def preview(
        self,
        workflow: Workflow | str,
        reuse: str,
        agent: AgentOptions,
        *,
        params: Params | None = None,
        from_step: str | None = None,
        redo: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> dict[str, str]:
        """What `run` with `reuse` would do of each step. Nothing is spent or stored."""
        found = self._found(workflow)
        source = Reuse(self.runtime.resolve(reuse), from_step, _names(redo), _names(keep))
        given = self._params(params, source)
        from realm_runtime.drive.preview import preview

        return preview(self.runtime, found.plan, found.origin, given, self.actor, source, agent)

    def dispatch(
        self,
        workflow: Workflow | str,
        params: Params | None = None,
        *,
        idempotency_key: str | None = None,
        reuse: str | None = None,
        from_step: str | None = None,
        redo: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> Run:
        """Start a run and execute nothing. If Temporal is configured, the workers take it."""
        source = self._source(reuse, from_step, redo, keep)
        start = partial(self._start, workflow, params, idempotency_key, source)
        if (dispatcher := temporal_dispatcher(self.runtime)) is None:
            return start()

        async def hand_over() -> Run:
            await dispatcher.require_ready()
            run: Run = await in_thread(partial(start, dispatcher.queue))
            with suppress(RealmError):  # It is stored, so a worker's sweep finds it.
                await dispatcher.wake(run.run_id)
            return run

        return run_to_end(hand_over())

    def retry(
        self,
        run_id: str,
        agent: AgentOptions | None = None,
        *,
        concurrency: int = 4,
        redo: Sequence[str] = (),
        keep: Sequence[str] = (),
    ) -> Run:
        """Do what a run failed to do, in a new run of its plan that takes over the rest."""
        source = Reuse(self.runtime.resolve(run_id), None, _names(redo), _names(keep), True)
        new = redoing.retry(self.runtime, self.actor, source)
        return self.drive(new, agent, concurrency=concurrency)

    def decide(self, run_id: str, *, redo: Sequence[str] = (), keep: Sequence[str] = ()) -> Run:
        """Free the effects that wait under reuse. Drive the run that this returns."""
        going_on = redoing.decide(self.runtime, run_id, self.actor, _names(redo), _names(keep))
        return self.state(going_on)

    def accept_changes(self, run_id: str) -> None:
        """Let a run go on with the variables and the code that this process finds."""
        pinning.accept_changes(self.runtime, run_id, self.actor)

    def submit(self, run_id: str, step: str, answer: Params, *, advance: bool = True) -> Run:
        """Answer an agent step."""
        return self._after(
            operations.submit(self.runtime, run_id, self.actor, step, as_json(answer)), advance
        )

    def respond(
        self,
        run_id: str,
        gate: str | None,
        choice: str,
        *,
        note: str | None = None,
        data: JsonObject | None = None,
        by: str | None = None,
        advance: bool = True,
    ) -> Run:
        """Answer a gate, named by its id or its step. With None, just one must be open."""
        receipt = operations.respond(
            self.runtime, run_id, self.answering_as(by), gate, choice, note, data
        )
        if receipt.refusal:
            raise receipt.refusal
        return self._after(receipt.view, advance)

    def send_event(
        self,
        name: str,
        key: str | int,
        data: Json = None,
        *,
        workflow: Workflow | str | None = None,
        run_id: str | None = None,
        event_id: str | None = None,
        advance: bool = True,
    ) -> SentEvent:
        """Store an event for the run that waits for it, now or within seven days.

        `workflow` says whose it is if several have the name. With `run_id`, no other run takes it.
        """
        runtime, once = self.runtime, Idempotency(event_id) if event_id else None
        if run_id:
            start = (view := self.view(run_id)).start
            meant = [receiving.Addressee(view.plan, Origin.from_json(start.origin), view.run_id)]
        elif isinstance(workflow, Workflow):
            meant = [
                receiving.Addressee(workflow.plan, runtime.projects.of(workflow.origin).origin)
            ]
        else:
            meant = receiving.addressees(runtime, name, workflow, self._workflows_here())
        to, given = (
            receiving.one_of(runtime, meant, name, key),
            {} if data is None else as_json(data),
        )
        sent = with_retries(
            lambda: receiving.receive(runtime, to, name, key, given, self.actor, once)
        )
        if sent.run_id:  # A late event may be the first to find that the wait has run out.
            self._after(runtime.view(sent.run_id), advance)
        if sent.status == "late" and advance:
            runtime.courier.flush(to.origin)
        return sent

    def _workflows_here(self) -> Iterator[receiving.Addressee]:
        """An event may come before its workflow has ever run."""
        projects = self.runtime.projects
        root = projects.here().project
        may_wait = r"\b(wait_for|uses)\b"  # Compiling the others would take far longer.
        for file in find_workflows(Path(root), lambda _: None, may_wait) if root else ():
            if plan := validate(file).plan:
                yield receiving.Addressee(plan, projects.of(Origin.of_file(file)).origin)

    def drive(self, run_id: str, agent: AgentOptions | None = None, *, concurrency: int = 4) -> Run:
        """Do all the work that can be done: auto steps and, given `agent`, agent steps."""
        return run_to_end(self.drive_async(run_id, DriveOptions(agent, concurrency)))

    async def drive_async(
        self, run_id: str, options: DriveOptions | AgentOptions | None = None
    ) -> Run:
        """`drive` for a running event loop. Cancelling it leaves the run open."""
        options = options if isinstance(options, DriveOptions) else DriveOptions(options)
        run_id = await in_thread(lambda: self.runtime.resolve(run_id))
        return Run.of(await self.runtime.drive(run_id, self.actor, options))

    def abandon(self, run_id: str, reason: str = "Abandoned on request.") -> Run:
        """End an open run without its finalizers, and cancel its batches."""
        return Run.of(self.runtime.abandon(run_id, self.actor, reason))

    def dismiss(self, run_id: str, reason: str = operations.DISMISSED) -> Run:
        """Record that an ended run has been seen to, so that it no longer needs attention."""
        return Run.of(operations.dismiss(self.runtime, run_id, self.actor, reason))

    def resume(self, run_id: str, from_step: str) -> Run:
        """Reopen a failed or abandoned run. Completed steps are kept, and nothing is executed."""
        return Run.of(operations.resume(self.runtime, run_id, self.actor, from_step))

    def reclaim(self, run_id: str, step: str, *, claimed_at: str | None = None) -> Run:
        """Free a step's claim, whatever its holder has done. `claimed_at` says which claim."""
        return Run.of(operations.reclaim(self.runtime, run_id, self.actor, step, claimed_at))

    def settle(
        self,
        run_id: str,
        step: str,
        output: JsonObject | None = None,
        *,
        failed: str | None = None,
        by: str | None = None,
    ) -> Run:
        """Record what became of an interrupted or stopped step: its output, or why it failed."""
        actor = self.acting_as(by)
        return Run.of(operations.settle(self.runtime, run_id, actor, step, output, failed))

    def restart(self, run_id: str, step: str) -> Run:
        """Drop a stopped agent step's conversation, or owe an undo that was not made again."""
        return Run.of(operations.restart(self.runtime, run_id, self.actor, step))

    def void_finalizer(self, run_id: str, step: str) -> Run:
        return Run.of(operations.void(self.runtime, run_id, self.actor, step))

    def purge(self, run_id: str, *, dry_run: bool = False, forget_key: bool = False) -> str:
        """Delete an ended run for good, and return its whole id. Its key stays used by default."""
        run_id = self.runtime.resolve(run_id)
        self.runtime.purge(run_id, dry_run=dry_run, forget_key=forget_key)
        return run_id

    def answering_as(self, name: str | None) -> Actor:
        """An answer from an assistant's shell must not read like a person's."""
        actor = self.acting_as(name)
        assistant = assistant_in(self.runtime.environ)
        return {**actor, "assistant": assistant} if assistant else actor

    def acting_as(self, name: str | None) -> Actor:
        return settings.actor(self.runtime.environ, self.actor["channel"], name)

    def _start(
        self,
        workflow: Workflow | str,
        params: Params | None,
        key: str | None,
        source: Reuse | None,
        queue: Queue | None = None,
        advance: bool = False,
    ) -> Run:
        found = self._found(workflow, key)
        if advance:
            self.load_project(found)
        given, once = self._params(params, source), Idempotency(key) if key else None
        heir = inheritance(self.runtime, source, found.plan) if source else None
        started = self.runtime.start(
            found.plan, found.origin, given, self.actor, once, queue=queue, heir=heir
        )
        view = self.runtime.view(started.run_id)
        view = self.runtime.advance(view, self.actor) if advance else view
        return Run.of(view, started.warnings, started.deduped)

    def _source(
        self, reuse: str | None, from_step: str | None, redo: Sequence[str], keep: Sequence[str]
    ) -> Reuse | None:
        if reuse is not None:
            return Reuse(self.runtime.resolve(reuse), from_step, _names(redo), _names(keep))
        if from_step is not None or redo or keep:
            message = "from_step, redo and keep need a run to reuse."
            raise RealmError(Diagnostic(Code.REUSE_REFUSED, message))
        return None

    def _found(self, workflow: Workflow | str, key: str | None = None) -> Workflow:
        found = self.workflow(workflow) if isinstance(workflow, str) else workflow
        if isinstance(workflow, str) and self.runtime.projects.given:
            found.require_meant_in(self.runtime.projects.here())
        return found.checked_for([key], self.run_with_key)

    def _params(self, given: Params | None, source: Reuse | None) -> Json:
        if given is not None:
            return as_json(given)
        return params_as_given(self.view(source.run_id).start) if source else {}

    def _after(self, view: RunView, advance: bool) -> Run:
        return Run.of(self.runtime.advance(view, self.actor, is_answer=True) if advance else view)

    close_async = awaitable(close)
    register_async = awaitable(register)
    forget_async = awaitable(forget)
    unregister_async = awaitable(unregister)
    load_project_async = awaitable(load_project)
    start_async = awaitable(start)
    run_async = awaitable(run)
    preview_async = awaitable(preview)
    dispatch_async = awaitable(dispatch)
    retry_async = awaitable(retry)
    decide_async = awaitable(decide)
    accept_changes_async = awaitable(accept_changes)
    submit_async = awaitable(submit)
    respond_async = awaitable(respond)
    send_event_async = awaitable(send_event)
    abandon_async = awaitable(abandon)
    dismiss_async = awaitable(dismiss)
    resume_async = awaitable(resume)
    reclaim_async = awaitable(reclaim)
    settle_async = awaitable(settle)
    restart_async = awaitable(restart)
    void_finalizer_async = awaitable(void_finalizer)
    purge_async = awaitable(purge)


def projects_from(
    environ: Mapping[str, str], project: AnyPath | None, module: AnyPath | None, **more: Any
) -> Projects:
    """Nothing below this looks at the process's environment or at its folder."""
    here = None
    with suppress(FileNotFoundError):  # The folder of an old release may have been deleted.
        here = Path.cwd()
    folder, file = (Path(path).absolute() if path else None for path in (project, module))
    return Projects(dict(environ), folder, file, current_folder=here, **more)


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
