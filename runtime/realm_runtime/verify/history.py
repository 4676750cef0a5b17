"""This module checks that a log tells a story that its plan allows, as anyone can rehash one."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from realm_compiler.program.actions import Map
from realm_compiler.program.named_checks import checks_of
from realm_compiler.schemas import with_defaults
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import Json
from realm_runtime.codes import OF_CALLS, Code
from realm_runtime.interpreter import commands as do
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.consequences import consequence
from realm_runtime.interpreter.decisions import decide
from realm_runtime.interpreter.gates import completed_or_held
from realm_runtime.interpreter.legality import objection
from realm_runtime.interpreter.maps import input_of, passed_through
from realm_runtime.interpreter.prompts import gap_in_prompt
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState
from realm_runtime.validation import (
    check_reported_output,
    judge_event,
    judge_form,
    judge_input,
    judge_output,
)
from realm_runtime.verify.notes import why_not_called, why_not_noted

_OF_ITS_INPUT = (Code.PROMPT_TOO_LARGE, Code.ATTACHMENT_REFUSED, Code.STEP_DECLINED, *OF_CALLS)
UNFIT_OUTPUT = "its output does not fit the step's schema"
UNFIT_INPUT = "its input does not fit the step's schema"
OTHER_OUTPUT = "its output is not the one that the step passes on"
OTHER_MESSAGE = "its gate has another message than the plan gives"
HAS_GAP = "the step lacked a value that it needs"
# Wording is left out, so that a later version may word the same decision differently.
_DECISIVE = (
    *("step", "index", "fence", "actor", "kind", "cause", "aborts", "start_over"),
    *("output", "defaulted", "indexes", "reopened", "phase", "arm"),
    *("gate_id", "message", "expires_at", "choice", "note", "data", "args", "settled_by_operator"),
    "key",
)


def why_impossible(run: RunState, entry: ev.Entry) -> str | None:
    """Return why this entry cannot come next, or None if it can."""
    if why := why_malformed(run, entry):
        return why
    if forced := consequence(run, entry.at):
        # Which keys other runs had taken is not on this run's record.
        if isinstance(forced, ev.KeysTaken) and isinstance(entry.event, ev.KeysTaken):
            is_among = entry.event.keys.items() <= forced.keys.items()
            return None if is_among and is_same(entry.event, forced) else "its list has no such key"
        return (
            None if is_same(entry.event, forced) else f"the plan calls for {describe(forced)} here"
        )
    return why_not_allowed(run, entry)


def why_malformed(run: RunState, entry: ev.Entry) -> str | None:
    if name := mistyped_field(entry.event):
        return f"its '{name}' is not of the right type"
    if entry.at < run.last.at or entry.version - run.last.version not in (0, 1):
        return "it is dated or numbered out of order"
    return None


def mistyped_field(event: ev.Event) -> str | None:
    """Name a field whose value lacks the type that the event's class declares, if there is one."""
    kind: type = type(event)
    for name, adapter in _field_types(kind).items():
        try:
            adapter.validate_python(getattr(event, name), strict=True)
        except ValidationError:
            return name
    return None


@cache
def _field_types(kind: type) -> dict[str, TypeAdapter[Any]]:
    return {name: TypeAdapter(hint) for name, hint in get_type_hints(kind).items()}


def why_not_allowed(run: RunState, entry: ev.Entry) -> str | None:
    """Return why an event that no rule calls for cannot come next, or None if it can."""
    event, last = entry.event, run.last
    if _is_abandoning(last.event) and not _is_abandoning(event) and not run.ending:
        return "claims were cancelled, so the run must be abandoned here"
    if isinstance(event, ev.WorkEvent) and run.plan.as_planned(event.step) not in run.plan.steps:
        return f"the plan has no step '{event.step}'"
    if refusal := objection(run, event):
        return refusal.message.rstrip(".")
    if isinstance(event, ev.RunTimedOut):
        return None if run.is_late(entry.at) else "its time had not run out"
    if isinstance(event, ev.Produced | ev.AnswerRefused) and (why := _why_not_checked(run, event)):
        return why
    if isinstance(event, ev.Produced | ev.StepFailed) and event.settled_by_operator:
        return _why_not_settled(run, event, entry.at)
    if isinstance(event, ev.Produced) and event.actor and event.work in run.awaited:
        given = judge_event(run.plan.steps[event.step], event.output.get("data"))
        return None if given == event.output else UNFIT_OUTPUT
    if isinstance(event, ev.Produced | ev.StepFailed) and event.work in run.waits:
        is_over = _gives(run, do.Expire(event.work), event, entry.at)
        return None if is_over else "its time had not come"
    if isinstance(event, ev.StepFailed) and not (event.actor or event.fence):
        return None if _has_gap(run, event.work, entry.at) else "nothing it needs was missing"
    if isinstance(event, ev.GateAnswered) and judge_form(
        event.step, run.open_gates[event.work].settings, event.choice, event.data
    ):
        return "its data does not fit the choice's form"
    if isinstance(event, ev.Produced):
        return _why_not_produced(run, event, entry.at)
    if isinstance(event, ev.CallHeld):
        earlier = run.conversations.get(event.work)
        is_due = earlier and not why_not_called(run.plan.steps[event.step], event, earlier)
        return None if is_due and _can_be_commanded(run, entry) else "no call was to be held"
    if isinstance(event, ev.Note):
        return why_not_noted(run, event)
    if _can_be_reported(run, event) or _can_be_commanded(run, entry):
        return None
    return "nothing in the plan can cause it here"


def describe(event: ev.Event) -> str:
    name = next(name for name, kind in ev.EVENT_TYPES.items() if type(event) is kind)
    return f"{name} of '{event.work}'" if isinstance(event, ev.WorkEvent) else name


def is_same(event: ev.Event, other: ev.Event, but: str = "") -> bool:
    return _gist(event, but) == _gist(other, but)


def _has_gap(run: RunState, work: ev.Work, at: int) -> bool:
    return run.plan.steps[work.step].execution == "agent" and bool(gap_in_prompt(run, work, at))


def _gist(event: ev.Event, but: str = "") -> tuple[type, str]:
    return type(event), _exactly([getattr(event, name, None) for name in _DECISIVE if name != but])


def _exactly(value: Json) -> str:
    """Return text to compare, since Python takes `true` for 1."""
    return json.dumps(value, sort_keys=True)


def _is_abandoning(event: ev.Event) -> bool:
    if isinstance(event, ev.RunEnded):
        return event.phase == "abandoned"
    return isinstance(event, ev.ClaimReleased) and event.cause == "cancelled"


def _is_exhausted(run: RunState, work: ev.Work) -> bool:
    return run.rejections[work] >= run.plan.steps[work.step].validation_exhaustion.threshold


def _why_not_checked(run: RunState, event: ev.Produced | ev.AnswerRefused) -> str | None:
    step, verdict = run.plan.steps[event.step], event.check
    is_taken = isinstance(event, ev.Produced) and not event.defaulted
    if verdict is None:
        return "the answer was never put to the step's check" if step.check and is_taken else None
    judges = [step] if is_taken else checks_of(run.plan, step)
    outcomes = {verdict["exit_code"] in each.check.ok_exit_codes for each in judges if each.check}
    if verdict["passed"] == is_taken and is_taken in outcomes:
        return None
    return "the verdict of its check does not agree with it"


def _why_not_settled(run: RunState, event: ev.Produced | ev.StepFailed, at: int) -> str | None:
    output, failure = (event.output, None) if isinstance(event, ev.Produced) else (None, "failed")
    if check_reported_output(run.plan.steps[event.step], output, failure):
        return UNFIT_OUTPUT
    if event.actor and _gives(run, do.Settle(event.work, event.actor, output, failure), event, at):
        return None
    return "no operator could settle it here"


def _why_not_produced(run: RunState, event: ev.Produced, at: int) -> str | None:
    step = run.plan.steps[event.step]
    is_reviewed = step.gate is not None and not step.asks_first
    if isinstance(event, ev.GateOpened) != is_reviewed:
        return "the step passes its gate unasked" if is_reviewed else "the step has no gate"
    if event.defaulted or _is_exhausted(run, event.work):
        patience = step.validation_exhaustion
        is_due = patience.mode == "default" and _is_exhausted(run, event.work)
        if not (is_due and event.defaulted):
            return "no default was due" if event.defaulted else "the step had no tries left"
        if _exactly(event.output) != _exactly(patience.default_output):
            return "its output is not the step's default"
    elif why := _why_not_output(run, event):
        return why
    done = ev.StepCompleted(
        **ev.key_of(event.work, event.fence),
        output=event.output,
        actor=event.actor,
        defaulted=event.defaulted,
    )
    expected = completed_or_held(run, done, at)
    if isinstance(expected, Diagnostic):
        return HAS_GAP
    if not is_same(expected, event, but="message"):
        return "its gate has another id or deadline than the plan gives"
    if not is_same(expected, event):
        return OTHER_MESSAGE
    return HAS_GAP if _has_gap(run, event.work, at) else None


def _why_not_output(run: RunState, event: ev.Produced) -> str | None:
    step, work, output = run.plan.steps[event.step], event.work, event.output
    as_answer = judge_input(step, output, "") if step.execution == "agent" else None
    if not isinstance(output, dict) or as_answer or judge_output(step, output, ""):
        return UNFIT_OUTPUT
    if step.execution == "agent":
        return None
    if event.fence is None:
        return "the step was never claimed"
    try:
        given = input_of(run, work) if step.action.takes_input else {}
        made = None if step.acts else passed_through(run, work)
    except RealmError:
        return HAS_GAP
    if judge_input(step, given, ""):
        return UNFIT_INPUT
    # Earlier releases filled in defaults only for the params of a used workflow.
    if not step.acts and _exactly(output) not in map(
        _exactly, (made, with_defaults(step.output_schema, made))
    ):
        return OTHER_OUTPUT
    if step.program and output.get("exit_code") not in step.program.ok_exit_codes:
        return "its exit code is not one that the step accepts"
    last = run.conversations.get(work, [None])[-1]
    has_result = isinstance(last, ev.ToolReturned) and last.error is None
    if step.tool_labels and not (has_result or isinstance(last, ev.Reused)):
        return "its tool gave no result"
    return None


def _can_be_reported(run: RunState, event: ev.Event) -> bool:
    """Say whether a driver or an assistant, whose word is taken, can have reported this event."""
    if isinstance(event, ev.Inherited | ev.RedoDecided):
        is_fit = not isinstance(event, ev.Inherited) or (
            not run.inherited
            and all(each.keys() == {"step", "tool", "args"} for each in event.doubts)
        )
        return run.start.reuses is not None and is_fit
    if isinstance(event, ev.RunDismissed):
        return run.is_finished
    if not isinstance(event, ev.WorkEvent):
        of_batches = isinstance(event, ev.BatchOpened | ev.BatchChanged | ev.QueueReleased)
        return of_batches or isinstance(
            event, ev.DriveStarted | ev.Warned | ev.Pinned | ev.CallReported
        )
    step, is_claimed = run.plan.steps[event.step], event.fence is not None
    is_agent = step.execution == "agent"
    if _is_exhausted(run, event.work):
        can_fail = step.validation_exhaustion.mode == "fail" or step.gate is not None
        return isinstance(event, ev.StepFailed) and can_fail
    match event:
        case ev.ClaimReleased(cause="stopped" | "unable"):
            return is_claimed
        case ev.ClaimReleased(cause="returned"):
            return is_claimed and is_agent
        case ev.RequestQueued():
            return is_claimed and is_agent and event.work in run.conversations
        case ev.Interrupted():
            return is_claimed and not is_repeatable(step)
        case ev.AnswerRefused():
            has_judge = step.answer_schema is not None or event.check is not None
            return is_agent and (has_judge or event.code == Code.VALIDATION_VALUE_INVALID)
        case ev.TraceAppended():
            return is_agent
        case ev.AttemptFailed() if step.retry and not is_agent:
            return is_claimed and run.failed_attempts[event.work] + 1 < step.retry.max_attempts
        case ev.StepFailed(error={"code": Code.GATE_MESSAGE_UNRESOLVABLE}):
            return step.gate is not None and (is_claimed or is_agent)
        case ev.StepFailed(error={"code": code}) if is_agent and code in _OF_ITS_INPUT:
            return is_claimed
        case ev.StepFailed(error={"details": {"kind": "rejected"}}) if is_agent:
            return is_claimed and bool(run.elements_of(event.work))
        case ev.StepFailed() if is_agent:
            # A model at a dead end stops the drive, unless the step goes on past a failed element.
            return is_claimed and run.plan.goes_on_without(event.work)
        case ev.StepFailed():
            mapping = step.action.mapping if isinstance(step.action, Map) else None
            checked = (step.input_schema, step.output_schema, step.arguments, mapping)
            return is_claimed and (step.acts or any(each is not None for each in checked))
        case ev.StepBlocked(error={"code": Code.REDO_NEEDED}):
            return is_claimed and run.inherited is not None
        case ev.StepBlocked() if not is_agent:
            return is_claimed and step.gate is not None
    return False


def _can_be_commanded(run: RunState, entry: ev.Entry) -> bool:
    """The interpreter itself is asked whether a command gives this event."""
    return any(_gives(run, command, entry.event, entry.at) for command in _causes(run, entry))


def _gives(run: RunState, command: do.Command, event: ev.Event, at: int) -> bool:
    events = decide(run, command, at)
    return not isinstance(events, Diagnostic) and [*map(_gist, events[:1])] == [_gist(event)]


def _causes(run: RunState, entry: ev.Entry) -> Iterator[do.Command]:
    match event := entry.event:
        case ev.StepClaimed():
            yield do.Take(event.work, event.actor)
        case ev.ClaimReleased(cause="lapsed") if event.work in run.claims:
            yield do.Lapse(event.work)
        case ev.ClaimReleased(cause="reclaimed") if event.actor:
            yield do.Reclaim(event.work, event.actor)
        case ev.ClaimReleased(cause="cancelled"):
            yield do.Abandon("", run.start.actor, "reused")
        case ev.RunEnded() if event.actor:
            yield do.Abandon(event.reason, event.actor, event.arm)
        case ev.RunRevised():
            yield do.Revise(event.run_id, event.reason, event.actor, event.is_reuse)
        case ev.RunResumed():
            unsettled = (work.step for work in run.scheduled if not run.status(work.step))
            unfinished = (*run.steps_that_are("failed"), *unsettled)
            yield from (do.Resume(name, event.actor) for name in unfinished)
            in_doubt = (work for work, end in run.settled.items() if end.may_have_acted)
            yield from (do.Resume(work.step, event.actor, work) for work in in_doubt)
        case ev.StartedOver():
            yield do.Restart(event.work, event.actor)
        case ev.GateAnswered(actor=None) | ev.StepSkipped(kind="gate_expired"):
            yield do.Expire(event.work)
        case ev.GateAnswered() if event.actor and not decide(run, do.Expire(event.work), entry.at):
            yield do.Respond(event.gate_id, event.choice, event.actor, event.note, event.data)
        case ev.CallHeld() if event.fence and (claim := run.claims.get(event.work)):
            yield do.Hold(
                event.work, event.fence, claim.actor, event.call_id, event.tool, event.args
            )
        case ev.CallAnswered():
            yield do.Respond(event.gate_id, event.choice, event.actor, event.note)
        case ev.StepSkipped(kind="finalizer_voided") if event.actor:
            yield do.Void(event.work, event.actor)
        case ev.StepSkipped() if event.actor and event.fence and run.plan.steps[event.step].acts:
            yield do.AbortRun(event.work, event.fence, event.actor, event.reason)
