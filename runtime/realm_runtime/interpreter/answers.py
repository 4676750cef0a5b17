"""An agent's answer: accepted, or refused until the step's patience is exhausted."""

from collections.abc import Sequence
from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import traces
from realm_runtime.interpreter.commands import Answer, Trace
from realm_runtime.interpreter.events import Work, key_of
from realm_runtime.interpreter.gates import can_answer_fill_gap, completed_or_held
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.state import RunState


def answered(run: RunState, command: Answer, at: int) -> Sequence[ev.Event] | Diagnostic:
    if isinstance(events := _judged(run, command, at), Diagnostic):
        return events
    return [*(ev.Warned(warning=each.to_json()) for each in command.verdict.blocked), *events]


def _judged(run: RunState, command: Answer, at: int) -> Sequence[ev.Event] | Diagnostic:
    work, verdict, actor = command.work, command.verdict, command.actor
    key, refusal = key_of(work, command.fence), verdict.refusal
    done = ev.StepCompleted(
        **key,
        output=verdict.answer,
        actor=actor,
        debug=verdict.debug,
        warnings=verdict.warnings,
        check=verdict.check,
    )
    if out_of_turn := why_no_answer_now(run, work, command.fence):
        return out_of_turn
    if refusal is None:
        if run.plan.steps[work.step].check and not (verdict.check and verdict.check["passed"]):
            return Diagnostic(Code.CHECK_FAILED, f"The answer to step '{work}' was not checked.")
        noted = [ev.TraceAppended(**key, entries=list(verdict.trace))] if verdict.trace else []
        held = completed_or_held(run, done, at)
        if not isinstance(held, Diagnostic):
            return [*noted, held]
        if can_answer_fill_gap(run, work):
            return held
        return [*noted, ev.StepFailed(**key, error=held.to_json(), actor=actor)]
    if "errors" not in refusal.details or refusal.code == Code.VALIDATION_TRACE_SCHEMA:
        return refusal
    refused = ev.AnswerRefused(
        **key,
        code=refusal.code,
        keys=[name[:200] for name in verdict.answer],
        violations=refusal.details["errors"],
        actor=actor,
        check=verdict.check,
        trace=list(verdict.trace) or None,
    )
    patience = run.plan.steps[work.step].validation_exhaustion
    if run.rejections[work] + 1 < patience.threshold:
        return [refused]
    if patience.mode == "fail":
        error = _exhausted(run, work)
        return [refused, ev.StepFailed(**key, error=error.to_json(), actor=actor)]
    warning = f"Step '{work}' took its default output after {patience.threshold} refused answers."
    default = replace(
        done, output=thaw(patience.default_output), defaulted=True, warnings=[warning], check=None
    )
    held = completed_or_held(run, default, at)
    if isinstance(held, Diagnostic):
        return [refused, ev.StepFailed(**key, error=held.to_json(), actor=actor)]
    return [refused, held]


def declined(reason: str, by: str) -> Diagnostic:
    message, hint = f"The {by} declined: {reason}", "Mend what it names, then resume the run."
    return Diagnostic(Code.STEP_DECLINED, message, hint, details={"reason": reason})


def why_no_answer_now(run: RunState, work: Work, fence: int | None = None) -> Diagnostic | None:
    return objection(run, ev.Produced(**key_of(work, fence), output={})) or _takes_no_answer(
        run, work
    )


def refusal_as_recorded(run: RunState, work: Work, refusal: Diagnostic) -> Diagnostic | None:
    """What to tell the one whose answer was just refused. None if the step took its default."""
    threshold = run.plan.steps[work.step].validation_exhaustion.threshold
    counts = {"rejections": run.rejections[work], "threshold": threshold}
    refusal = replace(refusal, step=str(work), details={**refusal.details, **counts})
    if work in run.ready:
        return refusal
    if work not in run.settled or run.settled[work].status != "failed":
        return None
    exhausted = _exhausted(run, work)
    message = f"{exhausted.message}\n{refusal.message}"
    return replace(refusal, code=exhausted.code, message=message, hint=exhausted.hint)


def traced(run: RunState, command: Trace) -> Sequence[ev.Event] | Diagnostic:
    appended = ev.TraceAppended(**key_of(command.work), entries=command.entries)
    if out_of_turn := objection(run, appended) or _takes_no_answer(run, command.work):
        return replace(out_of_turn, code=Code.STATE_STEP_NOT_ELIGIBLE)
    if full := traces.overflow([*run.traces.get(command.work, ()), *command.entries]):
        return full
    return [appended] if command.entries else []


def _takes_no_answer(run: RunState, work: Work) -> Diagnostic | None:
    if run.plan.steps[work.step].execution == "agent":
        return None
    message = f"Step '{work}' takes no answer: Realm runs it by itself."
    return Diagnostic(Code.STATE_STEP_NOT_ELIGIBLE, message, "Advance the run.", step=str(work))


def _exhausted(run: RunState, work: Work) -> Diagnostic:
    step = run.plan.steps[work.step]
    threshold, judge = step.validation_exhaustion.threshold, "check" if step.check else "schema"
    hint = f"Make the prompt and the {judge} agree."
    if step.check and step.check.protect:
        hint += " If the run itself changes a file under 'protect', leave that out with '!'."
    return Diagnostic(
        Code.VALIDATION_EXHAUSTED,
        f"{threshold} answers to step '{work}' were refused by its {judge}.",
        hint,
        details={"rejections": threshold, "threshold": threshold},
    )
