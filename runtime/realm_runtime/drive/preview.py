"""What a run would take over from another, found by driving it in memory."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject
from realm_runtime.codes import Code
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.runtime import Runtime
from realm_runtime.drive.session import drive
from realm_runtime.engine import Engine
from realm_runtime.engine.operations import respond
from realm_runtime.engine.reuse import Reuse, inheritance
from realm_runtime.interpreter.commands import Command, Finish
from realm_runtime.interpreter.events import Actor, GateAnswered, Work
from realm_runtime.reuse.ledger import can_have_effect
from realm_runtime.reuse.rules import Rules
from realm_runtime.store.opening import store_in_memory
from realm_runtime.system.threads import run_to_end
from realm_runtime.views import RunView
from realm_runtime.views.steps import StepView
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.auto.worker import AutoWorker
from realm_runtime.workers.job import Job, Unable, Worker
from realm_runtime.workers.workspaces import Workspaces

_AGAIN = "runs: it only reads, or is idempotent"


def preview(
    runtime: Runtime,
    plan: Plan,
    origin: Origin,
    params: JsonObject,
    actor: Actor,
    reuse: Reuse,
    agent: AgentOptions,
) -> dict[str, str]:
    """What becomes of each step and element, if gates and reads give what they gave before."""
    heir = replace(inheritance(runtime, reuse, plan), ends=None)
    with runtime.read(reuse.run_id) as run:
        answers = {str(gate.opened.work): gate.answer for gate in run.gates.values()}
        outputs = {work: end.output for work, end in run.settled.items() if end.has_output}

    def workers(workspaces: Workspaces) -> dict[str, Worker]:
        return dict.fromkeys(("auto", "finalizer", "agent"), _Pretending(workspaces, outputs))

    options = DriveOptions(agent, skip_waits=True)
    with closing(Engine(runtime.projects, store=store_in_memory())) as engine:
        run_id = engine.start(plan, origin, params, actor, heir=heir).run_id
        go_on = partial(drive, engine, run_id, actor, options, workers)
        while True:
            view = run_to_end(go_on())
            for gate in view.gates:
                said, settings = answers.get(gate.name), gate.settings
                usual = min(settings.choices, key=settings.refuses)
                given = (said.choice, said.note, said.data) if type(said) is GateAnswered else ()
                with suppress(RealmError):
                    respond(engine, run_id, actor, gate.name, *given or (usual, None, None))
            if engine.view(run_id).version == view.version:
                with engine.read(run_id) as run:
                    return _verdicts(view, Rules(run))


class _Pretending(AutoWorker):
    def __init__(self, workspaces: Workspaces, outputs: Mapping[Work, Json]) -> None:
        super().__init__(workspaces)
        self._outputs = outputs

    async def perform(self, job: Job) -> Sequence[Command]:
        step, reuse = job.step, job.reuse
        if not (step.acts or step.execution == "agent"):
            return await super().perform(job)
        if step.is_finalizer or not reuse:
            raise Unable(Diagnostic(Code.NOT_REUSED, "a finalizer always runs"))
        why, has_acted = await job.ledger.read(
            lambda run: (reuse(run).match(job.work), reuse(run).has_effect_of(job.work.step))
        )
        is_read = step.acts and (not can_have_effect(step) or (step.tool_labels and not has_acted))
        if is_read and job.work in self._outputs:
            return [Finish(job.work, job.fence, job.actor, self._outputs[job.work])]
        raise Unable(Diagnostic(Code.NOT_REUSED, why if isinstance(why, str) else "it has changed"))


def _verdicts(view: RunView, rules: Rules) -> dict[str, str]:
    known = {stop.step: f"runs: {stop.message}" for stop in view.reasons}
    known |= {str(work): _waits(why) for work, why in view.blocked.items()}
    for note in view.reused:
        said = "reused: its effect is not done again" if note.is_effect else "reused"
        known[str(note.work)] = said
    verdicts = {}
    for each in view.steps:
        step = view.plan.steps[each.work.step]
        is_sum = step.for_each and not each.is_element and each.state != "pending"
        if not (step.is_join or is_sum):
            verdict = known.get(each.name) or _otherwise(each, rules)
            verdicts[each.name] = verdict + ("; its gate is asked again" if step.gate else "")
    return verdicts


def _waits(why: Diagnostic) -> str:
    if why.code != Code.REDO_NEEDED:
        return f"blocked: {why.message}"
    flags = "--redo or --keep" if why.details["can_keep"] else "--redo"
    return f"waits for {flags} {why.details['step']}: {why.message}"


def _would_repeat(work: Work, rules: Rules) -> bool:
    scopes = rules.run.plan.scopes(work.step)
    is_listed = all(
        s.element is not None or not rules.run.plan.steps[s.group].for_each for s in scopes
    )
    return not is_listed or rules.repeat(work, "") is not None


def _otherwise(view: StepView, rules: Rules) -> str:
    step = rules.run.plan.steps[view.work.step]
    if view.state in ("skipped", "failed"):
        return view.state
    if not (step.acts or step.execution == "agent"):
        return "runs: it costs nothing"
    if view.state == "completed":
        return _AGAIN
    is_unlisted = step.for_each and view.work.element is None
    if rules.has_effect_of(step.name) and (is_unlisted or _would_repeat(view.work, rules)):
        return f"waits for --redo {view.work.step}, unless its input stays the same"
    held = None if step.tool_labels else rules.stale(view.work)
    return _waits(held) if held else "not known until the steps before it have run"
