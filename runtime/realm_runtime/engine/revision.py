"""A change of course: a run of an assistant's new plan takes the place of its run of the old."""

from collections.abc import Iterator

from realm_compiler.files.origin import Origin
from realm_compiler.program.plan import Plan
from realm_compiler.program.reads import reads
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.engine.engine import Engine
from realm_runtime.interpreter.commands import Revise
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import Actor, StepFailed, Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.ledger import Ledger, Result, ledger_of
from realm_runtime.reuse.rules import Rules
from realm_runtime.validation import reason_of
from realm_runtime.views import RunView

MAX_REVISIONS = 50
_OF_A_LIST = (Code.FOR_EACH_NOT_A_LIST, Code.FOR_EACH_TOO_MANY)


def revise(engine: Engine, run_id: str, actor: Actor, plan: Plan, reason: str) -> RunView:
    """One write ends the old run and starts the new one, whose view is returned."""
    from realm_compiler.review.revisions import changes_between

    old = engine.view(engine.resolve(run_id))
    reason, earlier = reason_of(reason, old.redactor), old.start.revisions or []
    if len(earlier) >= MAX_REVISIONS:
        message = f"The plan has been revised {MAX_REVISIONS} times, which is the limit."
        raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "Tell the user."))
    plan, project = engine.projects.bound(plan, Origin.from_json(old.start.origin), old.plan)
    states = {step.name: step.state for step in old.steps}
    changes = [
        change | ({"state": states[change["step"]]} if change.get("step") in states else {})
        for change in changes_between(old.plan, plan)
    ]
    revisions = [*earlier, {"run_id": old.run_id, "reason": reason, "changes": changes}]
    with engine.read(old.run_id) as run:
        pins = run.pinned_settings
    new = engine.begin(
        plan,
        project,
        pins,
        params=old.start.params,
        actor=actor,
        reuses=old.run_id,
        revisions=revisions,
    )
    with engine.edit(old.run_id) as edit:
        edit.do(Revise(new.run.run_id, reason, actor))
        ledger = ledger_of(edit.run, Ledger.from_event(edit.run.inherited))
        new.do(ledger.to_event(plan))
        _keep_answers(new, set(_without_their_list(edit.run, plan)))
        engine.add(new.run)
    engine.register(plan, project.origin)
    return engine.view(new.run.run_id, new.entries)


def kept_steps(new: RunView) -> list[str]:
    """A step with `for_each` goes by its own name if all its elements were kept."""
    whole = new.names_of("completed")
    kept = (note.work for note in new.reused)
    return list(dict.fromkeys(work.step if work.step in whole else str(work) for work in kept))


def done_before(new: RunView) -> list[str]:
    """The steps that an earlier run completed, and that are asked again."""
    results = Ledger.from_event(new.inherited).results.values()
    done = {each.step for each in results} - set(new.names_of("completed"))
    return [
        step.name for step in new.plan.step_list if step.name in done and not step.required_check
    ]


def _keep_answers(new: Edit, unusable: set[str | None]) -> None:
    """Any step of an assistant's can act, so one is kept only if all before it are."""
    rules, seen = Rules(new.run), set[Work]()
    while fresh := [work for work in new.run.ready if work not in seen]:
        seen.update(fresh)
        for work in (work for work in fresh if work.step not in unusable):
            if isinstance(old := rules.match(work), Result) and old.actor:
                rules.claim_and_take_over(new, work, old.actor, old)


def _without_their_list(old: RunState, plan: Plan) -> Iterator[str | None]:
    """Steps whose answers failed a `for_each`, and would fail it again."""
    for work, end in old.settled.items():
        if isinstance(end.event, StepFailed) and end.event.error["code"] in _OF_A_LIST:
            path = old.plan.steps[work.step].for_each
            for step in (each for each in plan.step_list if each.for_each == path):
                yield from (read.name for read in reads(plan, step) if read.where == "for_each")
