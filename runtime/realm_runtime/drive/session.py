"""One drive of one run: opens what its workers need, and closes it on every way out."""

from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial

from realm_compiler.files.origin import Origin
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.drive.courier import Courier
from realm_runtime.drive.driver import Driver
from realm_runtime.drive.lookahead import check_ahead
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.telemetry import traced
from realm_runtime.engine import Engine, with_retries
from realm_runtime.engine.protecting import record_protected
from realm_runtime.engine.reuse import ledger_of_run
from realm_runtime.interpreter.commands import Revise
from realm_runtime.interpreter.events import Actor, DriveStarted
from realm_runtime.interpreter.state import RunState
from realm_runtime.projects import Project
from realm_runtime.redaction import Redactor
from realm_runtime.reuse.rules import RulesCache
from realm_runtime.system.threads import in_thread
from realm_runtime.views import RunView
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.auto.worker import AutoWorker
from realm_runtime.workers.job import Worker
from realm_runtime.workers.ledger import Ledger
from realm_runtime.workers.workspaces import Workspaces


async def drive(
    engine: Engine,
    run_id: str,
    actor: Actor,
    options: DriveOptions,
    stand_ins: Callable[[Workspaces], Mapping[str, Worker]] | None = None,
    *,
    is_live: bool = False,
    courier: Courier | None = None,
) -> RunView:
    """The view's `reasons` are what the drive could not do.

    Beside `stand_ins`, project code gets its secrets only if it `is_live`.
    """
    ledger = Ledger(engine, run_id, options.observer)

    def look(run: RunState) -> tuple[RunState, Project, Redactor, bool, AgentOptions | None]:
        project = engine.project_of(run)
        agent = options.agent and _as_remembered(run, options.agent)
        has_other_code = engine.projects.has_other_code(project)
        return run, project, engine.redactor_for(run, project), has_other_code, agent

    run, project, redactor, has_other_code, agent = await ledger.read(look)
    plan, start, is_open, earlier = run.plan, run.start, not run.ending, run.last_drive
    if start.is_eval and not stand_ins:
        message = "This run is an eval's. Continued here, it would really do what its case mocks."
        raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "Abandon it."))

    reasons: list[Diagnostic] = []
    async with AsyncExitStack() as stack:
        if courier and (start.notifies or project.manifest.notify):
            origin = Origin.from_json(start.origin)
            await stack.enter_async_context(courier.attending(run_id, origin, reasons))
        tracing = traced(engine.environ, run_id, plan.id, options.observer)
        ledger = Ledger(engine, run_id, await stack.enter_async_context(tracing))
        is_tested = bool(stand_ins) and not is_live
        workspaces = Workspaces(
            project, options.on_server_stderr, has_other_code, is_tested=is_tested
        )
        stack.push_async_callback(workspaces.aclose)
        side = None
        if agent or run.batches or run.queued:
            from realm_runtime.drive.agent_side import AgentSide

            stack.push_async_callback((side := AgentSide(ledger, workspaces)).aclose)
        if is_open:
            with suppress(RealmError):  # A difference stops only the work that acts.
                await workspaces.pin_settings(ledger)
        workers: dict[str, Worker] = dict.fromkeys(("auto", "finalizer"), AutoWorker(workspaces))
        reuse = RulesCache(has_other_code) if start.reuses and is_open else None
        if reuse:
            await in_thread(lambda: with_retries(partial(_adopt_ledger, engine, run_id, actor)))
        if side and agent and is_open:
            agent = replace(agent, model=replace(agent.model, batch=False)) if stand_ins else agent
            await side.choose_models(plan, agent)
            began = DriveStarted(
                model=agent.model.to_json(),
                aliases=dict(agent.aliases) or None,
                limits=agent.limits or None,
                withholds_text=not agent.record_model_text,
                max_output_tokens=agent.max_output_tokens,
                is_unlimited=not agent.keep_limits,
                actor=actor,
            )
            if began != earlier:
                await ledger.write(lambda edit: edit.run.ending or edit.do(began))
            if not stand_ins:
                await check_ahead(plan, ledger, workspaces)
            workers["agent"] = await side.worker(plan, start, agent, options.budget)
            if reuse:
                reuse.models = {alias: model.mark for alias, model in side.models.items()}
        workers |= stand_ins(workspaces) if stand_ins else {}
        if reuse and "agent" in workers:
            from realm_runtime.workers.agent.reusing import ReusingAgent

            workers["agent"] = ReusingAgent(workers["agent"], workspaces, runs_checks=not stand_ins)
        attend = partial(side.attend_batches, options.wait_at_gates) if side else None
        reasons += await Driver(ledger, actor, workers, options, redactor, reuse, attend).drive()
        if side:
            reasons += map(redactor.diagnostic, await side.cancel_unwanted_batches())
        if plan.protecting:  # An assistant may answer next.
            await in_thread(lambda: with_retries(partial(record_protected, engine, run_id)))
    return await in_thread(lambda: with_retries(lambda: engine.view(run_id, (), reasons)))


def _adopt_ledger(engine: Engine, run_id: str, actor: Actor) -> None:
    """A run that an earlier release began gets it now, and its source can then act no more."""
    with engine.read(run_id) as run:
        plan, start, has_one = run.plan, run.start, run.inherited
    if has_one or not start.reuses:
        return
    link = Revise(run_id, f"Run {run_id} took over its work.", actor, is_reuse=True)
    with suppress(RealmError), engine.edit(start.reuses) as edit:
        edit.do(link)
    inherited = ledger_of_run(engine, start.reuses).to_event(plan, start.reruns_from)
    with engine.edit(run_id) as edit:
        if edit.run.inherited is None:
            edit.do(inherited)


def _as_remembered(run: RunState, agent: AgentOptions) -> AgentOptions:
    """A run keeps its limits. A new one replaces its own kind, and the one that stopped the run."""
    kept = dict(run.last_drive.limits or {}) if run.last_drive and agent.keep_limits else {}
    if agent.limits.items() - kept.items():
        for stop in run.stops.values():
            kept.pop((stop.error or {}).get("details", {}).get("limit"), None)
    if run.last_drive is None:
        return agent
    if run.batched and not agent.record_model_text:
        message = "The run's batch was paid for, and its replies cannot be taken off the record."
        hint = "Continue it without --no-record-model-text, or abandon it."
        raise RealmError(Diagnostic(Code.BATCH_UNSUPPORTED, message, hint))
    if agent.model.batch is None:
        agent = replace(agent, model=replace(agent.model, batch=run.last_drive.model.get("batch")))
    kept["max_output_tokens"] = run.last_drive.max_output_tokens
    agent = agent.following(kept, run.last_drive.withholds_text)
    return replace(agent, keep_limits=False) if run.last_drive.is_unlimited else agent
