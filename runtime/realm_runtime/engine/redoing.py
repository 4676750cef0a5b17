"""Doing work again: retrying a run, and a person's word on the effects that wait for one."""

from collections.abc import Sequence

from realm_compiler.program.names import is_named
from realm_runtime.engine.engine import Engine
from realm_runtime.engine.reuse import Reuse, inheritance, refused, require_known
from realm_runtime.interpreter.events import Actor, RedoDecided
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.rules import Rules


def retry(engine: Engine, actor: Actor, reuse: Reuse) -> str:
    """Starts a run of the same plan and params in its place, and gives the id."""
    with engine.read(reuse.run_id) as run:
        plan, origin, params = run.plan, engine.project_of(run).origin, run.start.params
    return engine.start(plan, origin, params, actor, heir=inheritance(engine, reuse, plan)).run_id


def decide(
    engine: Engine, run_id: str, actor: Actor, redo: Sequence[str], keep: Sequence[str]
) -> str:
    """Gives the run that goes on. A settled step never runs again, so that takes a new one."""
    with engine.edit(engine.resolve(run_id)) as edit:
        run = edit.run
        require_known(run.plan, redo, keep)
        rules, waiting = Rules(run), run.awaiting_redo()
        if not (outdated := _outdated(rules, redo)):
            _require_undecided(run, redo)
            edit.do(RedoDecided(redo=[*redo], keep=[*keep], actor=actor))
            # An agent step that is kept needs no model, and there may be none.
            for work in waiting:
                if run.plan.steps[work.step].execution == "agent" and (old := rules.kept(work)):
                    rules.claim_and_take_over(edit, work, actor, old)
            return run.run_id
        kept = {*run.keep, *keep} - {*redo}
    again = Reuse(
        run.run_id, None, [*redo, *outdated], sorted(kept), run.start.is_retry, continues=True
    )
    return retry(engine, actor, again)


def _outdated(rules: Rules, names: Sequence[str]) -> list[str]:
    """Of those that are named, the ones that were taken over and that an effect waits for."""
    waiting = (w for w in rules.run.awaiting_redo() if rules.run.blocked[w]["details"]["is_stale"])
    lists = {id(each): each for work in waiting for each in rules.outdated_before(work)}
    found = dict.fromkeys(work for each in lists.values() for work in each)
    return [str(work) for work in found if is_named(work, names)]


def _require_undecided(run: RunState, redo: Sequence[str]) -> None:
    done = {str(work) for work in run.settled}.intersection(redo)
    if run.revised:
        raise refused(f"Run '{run.run_id}' has ended.", f"Go on with run '{run.revised.run_id}'.")
    if done or run.ending or not run.inherited:
        message = f"Nothing in run '{run.run_id}' waits for that."
        raise refused(message, f"Give it to a new run: realm run retry {run.run_id}")
