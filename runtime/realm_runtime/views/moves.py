"""The ways on from where a run stands. None is offered that must fail as the last try did."""

import os
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import Literal, TypeAlias

from realm_compiler.program.actions import Command
from realm_compiler.program.reads import reads
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.limits import MAX_GATES_SHOWN
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.batches import Batch
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.gates import is_question
from realm_runtime.interpreter.progress import Settlement
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.views.holds import Hold, holds

MoveKind: TypeAlias = Literal[
    "drive", "advance", "respond", "settle", "reclaim", "restart", "resume", "drain", "abandon",
    "retry", "event", "rerun",
]  # fmt: skip

_GO_ON = "To continue it"
_REPEATS = "Whatever it has already done is done again."


@dataclass(frozen=True, slots=True)
class NextMove:
    kind: MoveKind
    purpose: str
    words: tuple[str, ...]
    """The command after `realm`. A word in capitals is for the operator to fill in."""
    step: str | None = None
    warning: str | None = None

    @property
    def command(self) -> str:
        return shlex.join(["realm", *self.words])

    def to_json(self) -> JsonObject:
        fields = {"kind": self.kind, "purpose": self.purpose, "command": self.command}
        return fields | {k: v for k, v in (("step", self.step), ("warning", self.warning)) if v}


def next_moves(
    run: RunState, live_fences: Collection[int], reasons: Sequence[Diagnostic] = ()
) -> list[NextMove]:
    """What needs a person's decision comes first. `reasons` stopped the call that asks."""
    if run.revised:
        return []
    in_doubt = interrupted(run, live_fences)
    moves = [move for work in in_doubt for move in after_doubt(run, work)]
    if run.start.is_eval:  # Only its eval has the mocks to drive it with.
        return [] if run.ending else [abandon(run)]
    moves += (move for undo in run.not_undone for move in after_undo(run, undo))
    if run.ending:
        owed = [drain(run)] if run.finalizers else []
        if run.unwanted_batches:
            return [*moves, *owed, cancel_batches(run)]
        return moves if run.claims else [*moves, *owed, *after_end(run)]
    stopped = {work: found for work in run.stops if (found := after_stop(run, work))}
    # Each stop at a limit names another higher one, and one of them is enough.
    moves += {(m.purpose, m.step): m for found in stopped.values() for m in found}.values()
    moves += (_unlimited(run) for reason in reasons if reason.code == Code.MODEL_UNPRICED)
    moves += (move for batch in run.batches.values() for move in after_batch(run, batch))
    moves += (respond(run, name) for name in run.open_gates)
    moves += (move for hold in holds(run) for move in after_hold(run, hold))
    dead_ends = run.dead_ends()
    moves += (_as_failed(run, work) for work in dead_ends)
    if dead_ends and not run.open_gates:
        moves.append(abandon(run))
    free = [
        work
        for work in (*run.due, *run.ready, *run.claims)
        if not (work in stopped or work in in_doubt)
    ]
    if free and not any(move.kind == "drive" for move in moves):
        is_held = not (run.ready or run.due) and all(
            c.fence in live_fences for c in run.claims.values()
        )
        moves.append(go_on(run, free, "If no other process finishes it" if is_held else _GO_ON))
    elif (run.queued or run.batched) and not any(move.kind == "drive" for move in moves):
        moves.append(take_results(run))
    elif not moves and run.awaited:
        moves += (_send(run, work) for work in islice(run.awaited, MAX_GATES_SHOWN))
    elif not moves and (alarm := run.next_alarm):
        purpose = f"To continue it from {clock.to_text(alarm[0])}"
        moves.append(_drive(run, purpose) if run.last_drive else go_on(run, [], purpose))
    return list(dict.fromkeys(moves))


def interrupted(run: RunState, live_fences: Collection[int]) -> list[Work]:
    """Work whose driver is gone, and that is not run again unasked."""
    return [
        work
        for work, claim in run.claims.items()
        if claim.fence not in live_fences and not is_repeatable(run.plan.steps[work.step])
    ]


def after_doubt(run: RunState, work: Work) -> list[NextMove]:
    purpose = f"If '{work}' did not take effect, run it again"
    again = _move(run, "reclaim", purpose, "--force", work=work, warning=_REPEATS)
    return [_as_done(run, work), again, _as_failed(run, work)]


def after_undo(run: RunState, undo: Work) -> list[NextMove]:
    """Once it is owed again, `drain` or the run's owner makes it."""
    step, end = run.step_of(undo), run.settled.get(undo)
    read = (it.name for it in reads(run.plan, run.plan.steps[undo.step]) if it.source == "output")
    if run.settled[step].output is None and step.step in read:
        purpose = f"The undo needs the output of '{step}'. Once you have seen to it by hand"
        return [_move(run, "drain", purpose, "--void", str(undo))]
    purpose = f"If '{step}' took effect, undo it"
    if end:
        purpose = f"If '{step}' is still to be undone, try again"
    nothing = _move(run, "drain", f"If nothing of '{step}' is left to undo", "--void", str(undo))
    return [_move(run, "restart", purpose, work=undo), nothing]


def after_batch(run: RunState, batch: Batch) -> list[NextMove]:
    if not (batch.is_lost and batch.untaken):
        return []
    purpose = f"If the provider has no such batch, let all its {batch.untaken:,} requests go again"
    warning = "If it has, they are paid for twice. So its most still counts against the limit."
    again = _move(run, "restart", purpose, work=run.works_in(batch)[0], warning=warning)
    return [_drive(run, "To look for the batch again"), again]


def take_results(run: RunState) -> NextMove:
    return _drive(run, "To take the results once they are in" if run.batched else _GO_ON)


def cancel_batches(run: RunState) -> NextMove:
    return _move(run, "abandon" if run.phase == "abandoned" else "advance", "To cancel its batch")


def _send(run: RunState, work: Work) -> NextMove:
    name, key = run.awaited[work]
    words = ("event", "send", name, f"--key={key}", "--data", "JSON", "--run-id", run.run_id)
    purpose = f"To send the event that '{work}' waits for"
    return NextMove("event", purpose, (*words, *env_file_flags(run.start)), str(work))


def after_hold(run: RunState, hold: Hold) -> list[NextMove]:
    """The way on that repeats nothing comes first."""
    details, first, names = hold.why.details, hold.works[0], "', '".join(hold.names)
    if details["is_stale"]:
        keep, redo = f"If the result of '{names}' still holds", f"To run '{names}' again first"
    else:
        keep, redo = f"To go on with the earlier result of '{names}'", f"To do '{names}' now"
    keeping, redoing = ([w for name in hold.names for w in (f, name)] for f in ("--keep", "--redo"))
    again = _drive(run, redo, *redoing, warning=_REPEATS)
    if details["can_keep"]:
        return [_drive(run, keep, *keeping), again]
    return [_as_done(run, first), again, _as_failed(run, first)]


def after_stop(run: RunState, work: Work) -> list[NextMove]:
    """Nothing if it is enough to mend the cause outside, and to continue as before."""
    error = run.stops[work].error or {}
    details, alias = error.get("details", {}), run.plan.steps[work.step].model
    if error["code"] == Code.BUDGET_EXHAUSTED:
        flag = "--" + details.get("limit", "max_cost").replace("_", "-")
        higher = flag, details.get("higher", "USD")
        return [_drive(run, "To continue it with a higher limit", *higher)]
    if error["code"] == Code.PROJECT_NOT_HERE:
        move = go_on(run, [work], "To continue it where the project is now")
        return [replace(move, words=(*move.words, "--project", "FOLDER"))]
    if error["code"] == Code.PROJECT_CHANGED:
        as_before = go_on(run, [work], "To continue it once that is as it was")
        accepting = (*as_before.words, "--accept-changes")
        return [as_before, replace(as_before, purpose="To go on with the change", words=accepting)]
    if error["code"] == Code.MODEL_UNPRICED:
        return [_unlimited(run)]
    if details.get("kind") == "cut_off" and "higher" in details:
        higher = "--max-output-tokens", details["higher"]
        return [_drive(run, "To continue it with a higher max_output_tokens", *higher)]
    first = next(iter(run.conversations.get(work, ())), None)
    if error["code"] == Code.RUN_RESTORED and not run.effects[work]:
        moves = [_as_done(run, work), _move(run, "restart", f"To let '{work}' act", work=work)]
    elif error["code"] == Code.RUN_RESTORED or (
        run.effects[work] and getattr(first, "withheld", 0)
    ):
        moves = []
    elif error["code"] == Code.ATTACHMENT_CHANGED:
        moves = [_drive(run, "To continue it once the file is as it was")]
        if not run.effects[work]:
            moves.append(_move(run, "restart", f"To start '{work}' over with the file", work=work))
    elif details.get("kind") == "context_full":
        model = ("--model-alias", f"{alias}=PROVIDER:NAME") if alias else ("--model", "NAME")
        moves = [_drive(run, "To continue it with a model that has a larger window", *model)]
    elif run.effects[work] and details.get("kind") in ("no_answer", "validation_rejected"):
        moves = [_drive(run, "To ask the model again")]
    else:
        return []
    if run.effects[work]:
        purpose, warning = f"To start '{work}' over", "Its tool calls may be made again."
        moves += [_as_done(run, work), _move(run, "restart", purpose, work=work, warning=warning)]
    return [*moves, _as_failed(run, work)]


def go_on(run: RunState, works: Iterable[Work], purpose: str = _GO_ON) -> NextMove:
    steps = (run.plan.steps[work.step] for work in works if work not in run.due)
    needs_model = any(step.execution == "agent" for step in steps)
    if needs_model and not run.last_drive and run.start.origin.get("server"):
        purpose = "Tell its assistant to go on. Or, to continue it with a model of your own"
    return _drive(run, purpose) if needs_model else _move(run, "advance", purpose)


def drain(run: RunState) -> NextMove:
    return _move(run, "drain", "To run its pending finalizers", "--force")


def abandon(run: RunState) -> NextMove:
    return _move(run, "abandon", "To end the run without its finalizers")


def respond(run: RunState, work: Work, choice: str = "CHOICE") -> NextMove:
    gate, step = run.open_gates[work], str(work)
    gate_id = gate.opened.gate_id
    data = ("--data", "JSON") if choice in gate.settings.data_schemas else ()
    data = ("--note", "ANSWER") if is_question(run, gate) and choice != "reject" else data
    words = (
        "run",
        "respond",
        run.run_id,
        "--gate",
        gate_id,
        "--choice",
        choice,
        *data,
        *env_file_flags(run.start),
    )
    return NextMove("respond", f"To answer the gate at '{step}'", words, step)


def after_end(run: RunState) -> Iterator[NextMove]:
    if run.phase == "abandoned":
        yield from _after_abandonment(run)
    yield from _after_failure(run)
    if run.is_finished and (purpose := _why_retry(run)):
        yield _move(run, "retry", purpose)


def _why_retry(run: RunState) -> str | None:
    if run.phase == "failed" and run.has_begun_to_undo:
        return "To do it again in a new run"
    if isinstance(run.halt, ev.RunTimedOut):
        return "To do the rest in a new run"
    failed = (work for work, end in run.settled.items() if end.status == "failed")
    if run.phase == "completed" and any(work.element is not None for work in failed):
        return "To try the failed elements again"
    return None


def _after_abandonment(run: RunState) -> Iterator[NextMove]:
    """A step that its precondition blocked would be blocked again."""
    blocked = (it.event for it in run.entries if isinstance(it.event, ev.StepBlocked))
    if run.has_begun_to_undo or any(
        each.error["code"] != Code.REDO_NEEDED and each.work not in run.settled for each in blocked
    ):
        return
    top = (it for it in run.plan.step_list if run.plan.outermost(it.name) == it.name)
    unsettled = (it.name for it in top if not (it.is_finalizer or run.status(it.name)))
    if name := run.culprit() or next(unsettled, None):
        warning = _REPEATS if any(end.may_have_acted for end in _causes(run, name)) else None
        resume = _move(run, "resume", "To take it up again", "--from", name, warning=warning)
        yield replace(resume, step=name)


def _after_failure(run: RunState) -> Iterator[NextMove]:
    if run.phase != "failed" or run.halt or not (culprit := run.culprit()):
        return
    if run.has_begun_to_undo or run.owes_undos:
        return
    causes = _causes(run, culprit)
    in_doubt = [end.event.work for end in causes if end.may_have_acted]
    ran = [step.name for step in run.plan.step_list if step.on_outcome and run.status(step.name)]
    warning = f"These finalizers have run, and are not undone: {', '.join(ran)}." if ran else None
    for work, end in run.settled.items():
        can_resume = (
            run.status(work.step) == "failed"
            and not run.is_sealed(work)
            and not run.plan.steps[work.step].is_finalizer
        )
        if end.may_have_acted and can_resume:
            yield replace(_as_done(run, work), warning=warning)
    if any(_is_incurable(run, end) for end in causes):
        return
    names = ", ".join(f"'{work}'" for work in in_doubt)
    top = (name for name in run.steps_that_are("failed") if run.plan.outermost(name) == name)
    is_alone = not any(
        name != culprit and name not in ran and run.unrecovered_failure(name) for name in top
    )
    purpose = (
        "To try again" if is_alone else f"To try '{culprit}' again, before the others that failed"
    )
    purpose = f"If {names} did not take effect, try again" if in_doubt else purpose
    words = ("run", "resume", run.run_id, "--from", culprit, *env_file_flags(run.start))
    yield NextMove("resume", purpose, words, culprit, _REPEATS if in_doubt else None)


def _causes(run: RunState, culprit: str) -> list[Settlement]:
    """The failures that a resume would take up: the step's own, its elements' or its members'."""

    failed = (work for work, end in run.settled.items() if end.status == "failed")
    parts = (work for work in failed if run.plan.outermost(work.step) == culprit)
    return [run.settled[work] for work in parts if not run.is_sealed(work)]


def _is_incurable(run: RunState, end: Settlement) -> bool:
    assert isinstance(end.event, ev.StepFailed)
    step, code = run.plan.steps[end.event.step], end.event.error["code"]
    if run.plan.goes_on_without(end.event.work):
        return False
    if step.preconditions and end.event.settled_by_operator and end.event.work not in run.begun:
        return True  # It was blocked, and will be again.
    later = dropwhile(lambda work: work != end.event.work, run.settled)
    if any(run.plan.is_ancestor(work.step, of=step.name) for work in later):
        return False  # A resume has changed what it reads.
    return Is.INCURABLE in classes_of(code) or (
        code == Code.VALIDATION_OUTPUT_SCHEMA and step.execution == "auto" and not step.acts
    )


def _drive(run: RunState, purpose: str, *flags: str, warning: str | None = None) -> NextMove:
    words = ("agent", "--run-id", run.run_id, *flags, *env_file_flags(run.start))
    return NextMove("drive", purpose, words, warning=warning)


def env_file_flags(start: ev.RunStarted) -> list[str]:
    """For a command that goes on with the run. The files may also say where the store is."""
    files = filter(os.path.isfile, start.origin.get("env_files", ()))
    return [word for file in files for word in ("--env-file", file)]


def _unlimited(run: RunState) -> NextMove:
    warning = "Nothing then limits what it spends."
    return _drive(run, "To continue it with no limit", "--no-limits", warning=warning)


def _as_done(run: RunState, work: Work) -> NextMove:
    purpose = f"If '{work}' took effect, give its output"
    if isinstance(run.plan.steps[work.step].action, Command):
        purpose += " (exit_code and stdout)"
    return _move(run, "settle", purpose, "--output", "JSON", work=work)


def _as_failed(run: RunState, work: Work) -> NextMove:
    return _move(run, "settle", f"To fail '{work}' and go on", "--failed", "REASON", work=work)


def _move(
    run: RunState,
    kind: MoveKind,
    purpose: str,
    *flags: str,
    work: Work | None = None,
    warning: str | None = None,
) -> NextMove:
    step = ("--step", str(work)) if work else ()
    words = ("run", kind, run.run_id, *step, *flags, *env_file_flags(run.start))
    return NextMove(kind, purpose, words, str(work) if work else None, warning)
