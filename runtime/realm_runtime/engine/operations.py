"""What a person or an assistant may do to a run. Each decides inside the write that acts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from realm_compiler.program.actions import Command
from realm_compiler.program.named_checks import checks_of
from realm_compiler.schemas import first_blank, with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json, JsonObject, thaw
from realm_runtime.codes import OF_CALLS, Code
from realm_runtime.engine.engine import Engine
from realm_runtime.engine.heartbeat import heartbeat
from realm_runtime.engine.pinning import check_settings
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import marks, traces
from realm_runtime.interpreter.answers import declined, refusal_as_recorded, why_no_answer_now
from realm_runtime.interpreter.edit import Edit
from realm_runtime.interpreter.events import (
    Actor,
    ClaimReleased,
    RunDismissed,
    StepFailed,
    Warned,
    Work,
    key_of,
)
from realm_runtime.interpreter.prompts import Prompt, prompt_for
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.work import find_work
from realm_runtime.programs.checks import checked, unless
from realm_runtime.programs.commands import Invocation
from realm_runtime.programs.outputs import as_printed
from realm_runtime.projects.protected import site_of
from realm_runtime.redaction import Redactor, Tally
from realm_runtime.system import clock
from realm_runtime.system.threads import run_to_end
from realm_runtime.validation import (
    check_reported_output,
    exposure,
    judge_answer,
    judge_form,
    reason_of,
)
from realm_runtime.views import RunView
from realm_runtime.views.gates import Closing, closing_of

DISMISSED = "It has been seen to."


@dataclass(frozen=True, slots=True)
class Receipt:
    """What became of an answer to a gate."""

    view: RunView
    gate_id: str
    step: str | None
    """None if the run has no such gate."""
    refusal: RealmError | None
    closed_a_gate: bool
    """By the answer, or by an expiry that it met. What follows from that is now due."""
    outcome: Literal["recorded", "repeated", "expired", "closed", "refused"]
    """The same answer was there already, or was the expiry's. Or the gate had another."""
    closing: Closing | None = None
    """Of the gate, if it is closed now."""


def submit(
    engine: Engine,
    run_id: str,
    actor: Actor,
    step: str,
    answer: Json,
    trace: Sequence[JsonObject] = (),
) -> RunView:
    """Answer an agent step. A refusal by its schema is recorded, and then raised."""
    trace = traces.cleaned(trace)
    with engine.read(engine.resolve(run_id)) as run:
        work = find_work(run.plan, step)
        secrets, noted = engine.redactor_for(run), list(run.traces.get(work, ()))
        altered = hidden_in_prompt(run, work, secrets)
    trace = secrets.value(trace)
    settings = run.plan.steps[work.step]
    verdict = judge_answer(settings, answer, secrets, trace, noted)
    if not verdict.refusal and (blank := first_blank(answer)):
        verdict = _unfilled(work, verdict.answer, blank, secrets)
    fence = None
    if settings.check and not verdict.refusal:
        verdict, fence = _checked_under_a_claim(engine, run.run_id, work, actor, verdict)
    if verdict.refusal:
        verdict = replace(verdict, trace=traces.numbered(trace))
    if verdict.hidden:
        hidden = marks.hidden(work.step, "its check's output", verdict.hidden)
        altered.append(Warned(warning=hidden.to_json()))
    view = _do(
        engine,
        run_id,
        lambda edit: [*_returned(edit, work, fence), do.Answer(work, verdict, actor), *altered],
    )
    if verdict.refusal:
        with engine.read(view.run_id) as run:
            if refusal := refusal_as_recorded(run, work, verdict.refusal):
                raise RealmError(refusal)
    for event in (entry.event for entry in view.written):
        if isinstance(event, StepFailed) and event.work == work:
            raise RealmError(replace(Diagnostic.from_json(event.error), step=step))
    return view


def _checked_under_a_claim(
    engine: Engine, run_id: str, work: Work, actor: Actor, verdict: do.Verdict
) -> tuple[do.Verdict, int]:
    """The claim shows everyone that the step is in progress, and keeps a second answer out."""
    with engine.edit(run_id) as edit:
        fence = take(edit, work, actor)
    try:
        with heartbeat(engine, run_id, lambda: [fence]):
            return _checked(engine, run_id, work, verdict, fence), fence
    except BaseException as error:
        with engine.edit(run_id) as edit:
            for returned in _returned(edit, work, fence):
                edit.do(returned)
            if isinstance(error, RealmError) and error.code in OF_CALLS:
                # No other answer would fare better.
                edit.do(do.Fail(work, take(edit, work, actor), actor, error.diagnostic))
        raise


def _returned(edit: Edit, work: Work, fence: int | None) -> list[ClaimReleased]:
    is_held = fence is not None and edit.run.holds(work, fence) and fence in edit.own_fences
    return [ClaimReleased(**key_of(work, fence), cause="returned")] if is_held else []


def _unfilled(work: Work, answer: JsonObject, blank: str, secrets: Redactor) -> do.Verdict:
    fault = f"still holds the placeholder {blank}"
    refusal = Diagnostic(
        Code.VALIDATION_VALUE_INVALID,
        f"The answer to step '{work}' {fault}.",
        "Do the step, and put what you found in the place of each placeholder.",
        details={"errors": [{"instancePath": "", "keyword": "placeholder", "message": fault}]},
    )
    return do.Verdict(secrets.outline(answer), refusal=secrets.diagnostic(refusal))


def decline(engine: Engine, run_id: str, actor: Actor, step: str, reason: str) -> RunView:
    """Fail an agent step, on the word of whoever was to answer it."""
    view = engine.view(engine.resolve(run_id))
    work, error = (
        find_work(view.plan, step),
        declined(reason_of(reason, view.redactor), "assistant"),
    )

    with engine.edit(view.run_id) as edit:
        edit.do(do.Fail(work, take(edit, work, actor), actor, error))
    return engine.view(view.run_id, edit.entries)


def take(edit: Edit, work: Work, actor: Actor) -> int:
    """Claim an agent step for whoever answers it from outside. Gives the claim's fence."""
    edit.catch_up_with_time()
    if out_of_turn := why_no_answer_now(edit.run, work):
        raise RealmError(out_of_turn)
    return edit.do(do.Take(work, actor))[0].seq


def _checked(
    engine: Engine, run_id: str, work: Work, verdict: do.Verdict, fence: int | None = None
) -> do.Verdict:
    with engine.read(run_id) as run:
        step, project = run.plan.steps[work.step], engine.project_of(run)
        secrets = engine.redactor_for(run, project)
        site = site_of(project, run.plan, run.plan.path_of(work.step))
        checks = [
            (each, Invocation.of(each, run, work, site))
            for each in checks_of(run.plan, step)
            if each.check
        ]
    while pins := check_settings(engine, run_id, project):
        with engine.edit(run_id) as edit:
            edit.do(pins[0])

    def objection() -> Diagnostic | None:
        with engine.read(run_id) as run:
            is_taken = work in run.claims and not run.holds(work, fence or 0)
            is_over = fence is not None and (run.ending or work in run.settled or is_taken)
            return why_no_answer_now(run, work) if is_over else None

    try:
        return run_to_end(unless(objection, checked(verdict, checks, secrets)))
    except RealmError as error:
        raise RealmError(replace(secrets.diagnostic(error.diagnostic), step=str(work))) from None


def append_trace(
    engine: Engine, run_id: str, step: str, entries: Sequence[JsonObject]
) -> JsonObject:
    """Returns how much of the step's room for notes is used."""
    with engine.edit(engine.resolve(run_id)) as edit:
        work = find_work(edit.run.plan, step)
        edit.do(do.Trace(work, engine.redactor_for(edit.run).value(traces.cleaned(entries))))
        return traces.usage(edit.run.traces.get(work, ())) | traces.LIMITS


def respond(
    engine: Engine,
    run_id: str,
    actor: Actor,
    gate: str | None,
    choice: str,
    note: str | None,
    data: Json = None,
) -> Receipt:
    """`gate` is an id or a step. With None, just one must be open."""
    with engine.read(engine.resolve(run_id)) as run:
        gate_id, secrets = _gate_meant(run, gate), engine.redactor_for(run)
        asked = run.gates.get(gate_id)
    step = str(asked.opened.work) if asked else None
    if asked and choice in asked.settings.choices:
        data = {} if data is None and choice in asked.settings.data_schemas else data
        data = with_defaults(asked.settings.data_schemas.get(choice), data)
        if unfit := judge_form(str(step), asked.settings, choice, data):
            refused = RealmError(secrets.diagnostic(unfit))
            return Receipt(engine.view(run.run_id), gate_id, step, refused, False, "refused")
    tally = Tally(secrets)
    note, data = tally.hide(note), tally.hide(thaw(data))
    with engine.edit(run.run_id) as edit:
        run, asked = edit.run, edit.run.gates.get(gate_id)
        was_answered, were_open = asked and asked.answer, set(run.open_gates)
        response = do.Respond(gate_id, choice, actor, note, data)
        refusal = _carry_out(edit, [*_hidden(step, "its answer", tally), response])
        closed_a_gate = not were_open.issubset(run.open_gates)
        closing = closing_of(run, asked) if asked else None
    view = engine.view(run.run_id, edit.entries)
    receipt = partial(Receipt, view, gate_id, step, refusal, closed_a_gate, closing=closing)
    if refusal or not closing:
        return receipt("closed" if closing else "refused")
    if closing.actor is None:
        return receipt("expired")
    return receipt("repeated" if was_answered else "recorded")


def _gate_meant(run: RunState, gate: str | None) -> str:
    if gate in run.gates:
        return gate
    ids = {str(each.opened.work): gate_id for gate_id, each in run.gates.items()}
    if gate is None and len(candidates := run.open_gates or ids) == 1:
        gate = str(next(iter(candidates)))
    return ids.get(gate or "", gate or "")


def settle(
    engine: Engine, run_id: str, actor: Actor, step: str, output: Json, failure: str | None
) -> RunView:
    """Take an operator's word on work that was interrupted, stopped, or failed in doubt."""
    view = engine.view(engine.resolve(run_id))
    work = find_work(view.plan, step)
    action = view.plan.steps[work.step].action
    if isinstance(action, Command) and isinstance(output, dict):
        output = as_printed(action.program, output)
    if refusal := check_reported_output(view.plan.steps[work.step], output, failure):
        raise RealmError(view.redactor.diagnostic(refusal))
    tally, is_answer = Tally(view.redactor), view.plan.steps[work.step].execution == "agent"
    output = thaw(output) if is_answer else tally.hide(thaw(output))
    verdict = do.Verdict(output)
    if view.plan.steps[work.step].check and failure is None:
        with engine.read(view.run_id) as run:
            if work not in run.begun and (out_of_turn := why_no_answer_now(run, work)):
                raise RealmError(out_of_turn)
        verdict = _checked(engine, view.run_id, work, verdict)
        if verdict.refusal:
            raise RealmError(verdict.refusal)
    exposed = exposure(view.redactor, output, f"The word on step '{work}'")
    failure = failure and view.redactor.text(failure)  # Later steps can read it.

    def commands(edit: Edit) -> Iterable[do.Command]:
        end = edit.run.settled.get(work)
        if (
            end
            and end.may_have_acted
            and edit.run.halt
            and not isinstance(edit.run.halt, StepFailed)
        ):
            message = f"Step '{work}' was cut off, and its run cannot go on."
            hint = f"Settle it in the run that this starts: realm run retry {edit.run.run_id}"
            raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, hint))
        if end and end.may_have_acted and edit.run.phase == "failed" and failure is None:
            yield do.Resume(work.step, actor, to_settle=work)
        yield from _hidden(work.step, "the output that was given", tally)
        yield do.Settle(work, actor, verdict.answer, failure, verdict.check)
        if exposed:
            yield Warned(warning=exposed.to_json())

    return _do(engine, run_id, commands)


def _hidden(step: str | None, where: str, tally: Tally) -> list[Warned]:
    return [Warned(warning=marks.hidden(step, where, tally.names).to_json())] if tally.names else []


def resume(engine: Engine, run_id: str, actor: Actor, step: str) -> RunView:
    return _do(engine, run_id, lambda edit: [do.Resume(find_work(edit.run.plan, step).step, actor)])


def restart(engine: Engine, run_id: str, actor: Actor, step: str) -> RunView:
    return _do(engine, run_id, lambda edit: [do.Restart(find_work(edit.run.plan, step), actor)])


def reclaim(
    engine: Engine, run_id: str, actor: Actor, step: str, claimed_at: str | None = None
) -> RunView:
    """With `claimed_at`, only the claim that was taken at that time is freed."""
    with engine.edit(engine.resolve(run_id)) as edit:
        work = find_work(edit.run.plan, step)
        claim = edit.run.claims.get(work)
        if claim and claimed_at not in (None, since := clock.to_text(claim.since)):
            message = (
                f"Step '{work}' was claimed at {since}, which is not the claim that you named."
            )
            raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, message, "Look at it again."))
        edit.do(do.Reclaim(work, actor))
    return engine.view(edit.run.run_id, edit.entries)


def void(engine: Engine, run_id: str, actor: Actor, finalizer: str) -> RunView:
    def commands(edit: Edit) -> Iterable[do.Command]:
        claim = edit.run.claims.get(work := Work.parse(finalizer))
        if claim and claim.fence in edit.live_fences:
            message, hint = f"The finalizer '{finalizer}' is running.", "Let it finish."
            raise RealmError(Diagnostic(Code.STATE_STEP_ALREADY_CLAIMED, message, hint))
        yield do.Void(work, actor)

    return _do(engine, run_id, commands)


def abandon(engine: Engine, run_id: str, actor: Actor, reason: str) -> RunView:
    return _do(engine, run_id, lambda _: [do.Abandon(reason, actor, "abandon_requested")])


def dismiss(engine: Engine, run_id: str, actor: Actor, reason: str) -> RunView:
    reason = reason_of(reason, engine.view(engine.resolve(run_id)).redactor)
    return _do(engine, run_id, lambda _: [RunDismissed(reason=reason, actor=actor)])


def sweep(engine: Engine, run_id: str, actor: Actor, idle_since: str) -> RunView:
    """Abandon a run, unless it has moved after that time or is being worked on."""

    def commands(edit: Edit) -> Iterable[do.Command]:
        if edit.live_fences or edit.run.waits or edit.run.last.at > clock.from_text(idle_since):
            raise RealmError(Diagnostic(Code.STATE_TRANSITION_DENIED, "It is no longer idle."))
        yield do.Abandon(f"Idle since {idle_since}.", actor, "cleanup_sweep")

    return _do(engine, run_id, commands)


def _do(engine: Engine, run_id: str, commands: Callable[[Edit], Iterable[do.Command]]) -> RunView:
    with engine.edit(engine.resolve(run_id)) as edit:
        refusal = _carry_out(edit, list(commands(edit)))
    if refusal:
        raise refusal
    return engine.view(edit.run.run_id, edit.entries)


def _carry_out(edit: Edit, commands: Sequence[do.Command]) -> RealmError | None:
    """All of them or none. An expiry that they meet is kept even if they are refused."""
    edit.catch_up_with_time()
    due = len(edit.entries)
    try:
        for command in commands:
            edit.do(command)
    except RealmError as refusal:
        if len(edit.entries) > due:
            raise
        return refusal
    return None


def hidden_in_prompt(run: RunState, work: Work, secrets: Redactor) -> list[Warned]:
    """Whoever takes up ready work was shown its prompt, and may copy a mark from it."""
    step = run.plan.steps[work.step]
    if run.plan.origin == "agent" or step.execution != "agent" or work not in run.ready:
        return []
    names = secrets.names_in(
        [run.plan.workflow_of(work.step).profiles.get(step.agent_profile), step.instructions]
    )
    if isinstance(prompt := prompt_for(run, work, run.last.at, secrets), Prompt):
        names += (name for each in prompt.warnings for name in each.details.get("variables", ()))
    warning = marks.hidden(work.step, "its prompt", set(names))
    return [Warned(warning=warning.to_json())] if names else []
