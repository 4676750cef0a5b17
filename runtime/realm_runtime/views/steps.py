"""Where each step and element of a run stands."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from realm_compiler.program.reads import reads
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.values import Json, JsonObject
from realm_runtime.interpreter.events import (
    Actor,
    CallHeld,
    GateAnswered,
    Produced,
    StepFailed,
    StepSkipped,
    ToolCalled,
    Work,
)
from realm_runtime.interpreter.maps import input_of
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState
from realm_runtime.views.hints import why_blocked
from realm_runtime.views.moves import NextMove, after_doubt

State: TypeAlias = Literal[
    "pending", "ready", "running", "interrupted", "waiting", "sleeping", "blocked", "unreached",
    "stopped", "batched", "completed", "failed", "skipped",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class StepView:
    """A step, or one element of a step with `for_each`."""

    work: Work
    state: State
    output: Json = None
    defaulted: bool = False
    error: Diagnostic | None = None
    """Why it failed, has stopped or is blocked."""
    may_have_acted: bool = False
    skip: StepSkipped | None = None
    choice: str | None = None
    """This is the answer to its gate."""
    is_refused: bool = False
    """That was a refusal. Of an element of a group: one inside it was."""
    is_undone: bool = False
    was_begun: bool = False
    """It has not settled, though a driver has taken it before."""

    @property
    def name(self) -> str:
        return str(self.work)

    @property
    def is_element(self) -> bool:
        return self.work.element is not None


@dataclass(frozen=True, slots=True)
class ClaimView:
    work: Work
    holder: Actor
    since: int
    is_stale: bool
    """Its driver is gone."""
    decisions: list[NextMove]
    """Of a stale claim whose call may have acted: what an operator can say of it."""


def claims(run: RunState, live_fences: Collection[int]) -> list[ClaimView]:
    views = []
    for work, claim in run.claims.items():
        is_stale = claim.fence not in live_fences
        in_doubt = is_stale and not is_repeatable(run.plan.steps[work.step])
        decisions = after_doubt(run, work) if in_doubt else []
        views.append(ClaimView(work, claim.actor, claim.since, is_stale, decisions))
    return views


def settled(run: RunState) -> list[StepView]:
    return [_ended(run, w) for w in run.settled if not run.plan.steps[w.step].is_scaffolding]


def other_failures(run: RunState) -> list[StepView]:
    reason, steps = run.ending.reason if run.ending else "", run.plan.steps
    failed = (name for name in run.steps_that_are("failed") if name in steps)
    own = (_ended(run, Work(it)) for it in failed if not (steps[it].is_join or steps[it].undoes))
    return [
        each
        for each in own
        if each.error and not (f"'{each.name}'" in reason and each.error.message in reason)
    ]


def every_step(run: RunState, live_fences: Collection[int]) -> list[StepView]:
    under_way: dict[Work, State] = dict.fromkeys(run.ready, "ready")
    for work in (work for work in run.stops if work in run.ready):
        del under_way[work]  # The last of a step's elements gives the step its state.
        under_way[work] = "stopped"
    for claim in sorted(claims(run, live_fences), key=lambda claim: claim.is_stale):
        under_way[claim.work] = "interrupted" if claim.is_stale else "running"
    under_way |= {Work(work.step): state for work, state in under_way.items()}
    under_way |= {work: _kind_of_wait(run, work) for work in run.waits}
    under_way |= {Work(w.step): under_way[w] for w in run.waits if Work(w.step) not in under_way}
    for work in run.blocked:
        under_way[work] = "blocked"
        under_way.setdefault(Work(work.step), "blocked")
    under_way |= dict.fromkeys(run.cut_off if run.ending else (), "interrupted")
    under_way |= {Work(w.step): "interrupted" for w in run.cut_off if run.ending}
    for work, state in list(under_way.items()):
        for scope in run.plan.scopes(work.step):
            for around in (Work(scope.group, scope.element), Work(scope.group)):
                under_way.setdefault(around, state)

    def view(work: Work) -> StepView:
        if work in run.settled:
            return _ended(run, work)
        if work in run.blocked:
            return StepView(work, "blocked", error=why_blocked(run, work))
        if work in run.ready and (stop := run.stops.get(work)) and stop.error:
            return StepView(work, "stopped", error=Diagnostic.from_json(stop.error))
        is_to_come = not run.ending or work in run.finalizers
        state = under_way.get(work, "pending" if is_to_come else "unreached")
        return StepView(work, state, was_begun=work in run.begun)

    def with_undo(work: Work) -> Iterator[Work]:
        yield work
        if (undo := run.plan.undo_of(work)) and (undo in run.settled or undo in run.finalizers):
            yield undo

    def with_parts(names: Iterable[str]) -> Iterator[Work]:
        for name in (name for name in names if not run.plan.steps[name].is_scaffolding):
            yield from with_undo(Work(name))
            for element in elements.get(name, ()):
                yield from with_undo(element)
                if run.plan.steps[name].is_join:
                    yield from with_parts(run.plan.scheduled(element))

    elements: dict[str, list[Work]] = {}
    for work in sorted(
        {w for w in (*under_way, *run.settled, *run.begun) if w.element is not None}
    ):
        elements.setdefault(work.step, []).append(work)
    return list(map(view, with_parts(run.plan.scheduled())))


def _kind_of_wait(run: RunState, work: Work) -> State:
    if work in run.open_gates or work in run.awaited:
        return "waiting"
    return "batched" if work in run.batched or work in run.queued else "sleeping"


def given_to(run: RunState, work: Work) -> JsonObject:
    """Give what a step that has no result was called with."""
    called = [note for note in run.conversations.get(work, ()) if isinstance(note, ToolCalled)]
    if called:
        return {"tool": called[-1].tool, "arguments": called[-1].args}
    is_agent = run.plan.steps[work.step].execution == "agent"
    return {} if is_agent else input_of(run, work, "show", run.first_claimed_at.get(work))


def answers_of(run: RunState, actor: Actor, reader: Work) -> dict[str, Json]:
    read = (each.name for each in reads(run.plan, run.plan.steps[reader.step]) if each.name)
    answers = {}
    for work in (reader, *map(Work, read)):
        fan_out = run.fan_outs.get(work.step) if work.element is None else None
        parts = [Work(work.step, index) for index in fan_out.indexes] if fan_out else [work]
        if parts and all(_author(run, part) == actor for part in reversed(parts)):
            gate, end = run.open_gates.get(work), run.settled.get(work)
            answers[str(work)] = (
                end.output if end else gate and getattr(gate.opened, "output", None)
            )
    return answers


def answered_call(run: RunState, work: Work) -> JsonObject | None:
    gate = run.held_calls.get(work)
    if not (gate and gate.answer and isinstance(call := gate.opened, CallHeld)) or gate.is_spent:
        return None
    decided = {"choice": gate.answer.choice, "note": gate.answer.note}
    return {"tool": call.tool, "arguments": call.args, **decided}


def _author(run: RunState, work: Work) -> Actor | None:
    gate, end = run.open_gates.get(work), run.settled.get(work)
    event = end.event if end else gate and gate.opened
    event = run.gates[event.gate_id].opened if isinstance(event, GateAnswered) else event
    is_answer = isinstance(event, Produced) and run.plan.steps[work.step].execution == "agent"
    return getattr(event, "actor", None) if is_answer else None


def _ended(run: RunState, work: Work) -> StepView:
    end = run.settled[work]
    view = StepView(work, end.status, end.output, end.defaulted, None, end.may_have_acted)
    if work in run.undone:
        view = replace(view, is_undone=True)
    if isinstance(end.event, StepFailed):
        return replace(view, error=replace(Diagnostic.from_json(end.event.error), step=str(work)))
    if isinstance(end.event, GateAnswered):
        return replace(view, choice=end.event.choice, is_refused=end.is_refused)
    if work.element is not None and end.has_output and end.setbacks.refusals:
        return replace(view, is_refused=True)
    return replace(view, skip=end.event) if isinstance(end.event, StepSkipped) else view
