"""The ways on from where a run stands. None is offered that must fail as the last try did."""

import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState, Settlement

MoveKind: TypeAlias = Literal[
    "drive", "advance", "respond", "settle", "reclaim", "restart", "resume", "drain", "abandon"
]

_INCURABLE = (
    *(Code.VALIDATION_INPUT_SCHEMA, Code.INPUT_TOO_LARGE, Code.PROMPT_TOO_LARGE),
    *(Code.FOR_EACH_NOT_A_LIST, Code.FOR_EACH_TOO_MANY, Code.GUARD_RESOLUTION_ERROR),
    *(Code.GATE_MESSAGE_UNRESOLVABLE, Code.REDACTED_ARGUMENT),
)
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


def next_moves(run: RunState, live_fences: Collection[int]) -> list[NextMove]:
    """What needs a person's decision comes first, and then what goes on with the rest."""
    moves = [move for work in interrupted(run, live_fences) for move in after_doubt(run, work)]
    if run.ending:
        if run.claims:
            return moves
        if run.finalizers:
            moves.append(_move(run, "drain", "To run the finalizers that it owes", "--force"))
        return moves + list(_after_failure(run))
    stopped = {work: found for work in run.stops if (found := after_stop(run, work))}
    moves += dict.fromkeys(move for found in stopped.values() for move in found)
    moves += (respond(run, name) for name in run.open_gates)
    for work in run.blocked:
        moves.append(_as_failed(run, work))
    if run.blocked and not run.open_gates:
        moves.append(_move(run, "abandon", "To end the run without its finalizers"))
    if not any(move.kind == "drive" for move in moves):
        in_doubt = interrupted(run, live_fences)
        free = [*run.ready, *(work for work in run.claims if work not in in_doubt)]
        if kinds := {run.plan.steps[work.step].execution for work in free if work not in stopped}:
            is_held = not run.ready and all(c.fence in live_fences for c in run.claims.values())
            purpose = "If no other driver finishes it" if is_held else "To continue it"
            moves.append(
                drive(run, purpose) if "agent" in kinds else _move(run, "advance", purpose)
            )
    return moves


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


def after_stop(run: RunState, work: Work) -> list[NextMove]:
    """Nothing if it is enough to mend the cause outside, and to continue as before."""
    error = run.stops[work].error or {}
    details, alias = error.get("details", {}), run.plan.steps[work.step].model
    if error["code"] == Code.BUDGET_EXHAUSTED:
        flag = "--" + details.get("limit", "max_cost").replace("_", "-")
        higher = flag, details.get("higher", "USD")
        return [drive(run, "To continue it with a higher limit", *higher)]
    if error["code"] == Code.MODEL_UNPRICED:
        warning = "Nothing then limits what it spends."
        return [drive(run, "To continue it with no limit", "--no-limits", warning=warning)]
    if details.get("kind") == "context_full":
        model = ("--model-alias", f"{alias}=PROVIDER:NAME") if alias else ("--model", "NAME")
        moves = [drive(run, "To continue it with a model that has a larger window", *model)]
    elif error["code"] == Code.CONVERSATION_LOST:
        moves = []
    else:
        return []
    if run.effects[work]:
        purpose, warning = f"To start '{work}' over", "Its tool calls may be made again."
        moves += [_as_done(run, work), _move(run, "restart", purpose, work=work, warning=warning)]
    return [*moves, _as_failed(run, work)]


def drive(run: RunState, purpose: str, *flags: str, warning: str | None = None) -> NextMove:
    return NextMove("drive", purpose, ("agent", "--run-id", run.run_id, *flags), warning=warning)


def respond(run: RunState, step: str, choice: str = "CHOICE") -> NextMove:
    gate_id = run.open_gates[step].opened.gate_id
    words = ("run", "respond", run.run_id, "--gate", gate_id, "--choice", choice)
    return NextMove("respond", f"To answer the gate at '{step}'", words, step)


def _after_failure(run: RunState) -> Iterator[NextMove]:
    if run.phase != "failed" or run.halt or not (culprit := run.culprit()):
        return
    causes = _causes(run, culprit)
    if any(_is_incurable(run, end) for end in causes):
        return
    in_doubt = [end.event.work for end in causes if end.may_have_acted]
    yield from (_as_done(run, work) for work in in_doubt)
    names = ", ".join(f"'{work}'" for work in in_doubt)
    purpose = f"If {names} did not take effect, try again" if in_doubt else "To try again"
    words = ("run", "resume", run.run_id, "--from", culprit)
    yield NextMove("resume", purpose, words, culprit, _REPEATS if in_doubt else None)


def _causes(run: RunState, culprit: str) -> list[Settlement]:
    """The failures that a resume would take up: the step's own, its elements' or its members'."""

    def is_part(work: Work) -> bool:
        round = run.plan.steps[work.step].round
        return culprit in (work.step, round and round.group)

    return [end for work, end in run.settled.items() if end.status == "failed" and is_part(work)]


def _is_incurable(run: RunState, end: Settlement) -> bool:
    assert isinstance(end.event, ev.StepFailed)
    step, code = run.plan.steps[end.event.step], end.event.error["code"]
    if end.event.index is not None and step.on_item_failure == "continue":
        return False
    return code in _INCURABLE or (
        code == Code.VALIDATION_OUTPUT_SCHEMA and step.execution == "auto" and not step.acts
    )


def _as_done(run: RunState, work: Work) -> NextMove:
    purpose = f"If '{work}' took effect, give its output"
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
    words = ("run", kind, run.run_id, *step, *flags)
    return NextMove(kind, purpose, words, str(work) if work else None, warning)
