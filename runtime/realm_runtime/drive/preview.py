"""What a run would take over from another, found by driving it in memory."""

from collections import ChainMap
from contextlib import closing, suppress
from dataclasses import replace

from realm_compiler.origin import Origin
from realm_compiler.plan import Plan
from realm_grammar.diagnostics import RealmError
from realm_grammar.values import JsonObject
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.runtime import Runtime
from realm_runtime.drive.session import drive
from realm_runtime.engine import Engine
from realm_runtime.engine.operations import respond
from realm_runtime.engine.reuse import Reuse
from realm_runtime.interpreter.events import Actor, Work
from realm_runtime.store.opening import store_in_memory
from realm_runtime.system.threads import run_to_end
from realm_runtime.views import RunView
from realm_runtime.workers.agent.options import AgentOptions
from realm_runtime.workers.reuse.source import costs_or_acts, sources_of

REUSED = "reused"


def preview(
    runtime: Runtime,
    plan: Plan,
    origin: Origin,
    params: JsonObject,
    actor: Actor,
    reuse: Reuse,
    agent: AgentOptions,
) -> dict[str, str]:
    """REUSED for each step and element, or else why not. Gates get their earlier answers."""
    with runtime.read(reuse.run_id) as run:
        reuse.require_sound(run, plan, runtime.live_fences(reuse.run_id))
    sources, options = sources_of(runtime, reuse.run_id), DriveOptions(agent, skip_waits=True)
    answers = ChainMap(*(source.answers for source in sources))
    with closing(Engine(runtime.environ, runtime.projects, store=store_in_memory())) as engine:
        run_id = engine.start(plan, origin, params, actor, reuse=replace(reuse, run_id="")).run_id
        while True:
            view = run_to_end(
                drive(engine, runtime.projects, run_id, actor, options, preview_of=sources)
            )
            for gate in view.gates:
                if said := answers.get(Work.parse(gate.name)):
                    with suppress(RealmError):
                        respond(engine, run_id, actor, gate.name, said.choice, said.note, said.data)
            if engine.view(run_id).version == view.version:
                return _verdicts(view)


def _verdicts(view: RunView) -> dict[str, str]:
    why_not = {stop.step: stop.message for stop in view.stops}
    reused = {str(note.work): note for note in view.reused}
    verdicts = {}
    for each in view.steps:
        step = view.plan.steps[each.work.step]
        if step.execution == "join" or (
            step.for_each and not each.is_element and each.state != "pending"
        ):
            continue
        if each.name in reused:
            verdict = REUSED + ": its effect is not done again" * reused[each.name].is_effect
        elif each.name in why_not:
            verdict = f"runs: {why_not[each.name]}"
        elif each.state == "skipped":
            verdict = "skipped"
        elif each.state == "completed" or not (costs_or_acts(step) or step.acts):
            verdict = "runs: it costs nothing"
        else:
            verdict = "not known until the steps before it have run"
        verdicts[each.name] = verdict + "; its gate is asked again" * bool(step.gate)
    return verdicts
