"""Waits: opening a gate in place of completing a step, answering it, and what time ends."""

import hashlib
from collections.abc import Sequence
from dataclasses import fields
from itertools import islice
from typing import cast

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.expressions import MISSING, lookup
from realm_grammar.limits import MAX_GATES_SHOWN
from realm_grammar.templates import RenderLimit, parse_template, render, uses
from realm_grammar.values import Json, JsonObject, why_unstorable
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.commands import Hold, Respond
from realm_runtime.interpreter.maps import input_of
from realm_runtime.interpreter.progress import Gate
from realm_runtime.interpreter.scope import Visible, element_of, moment
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.tool_rules import repeats_doubt
from realm_runtime.interpreter.waits import over

_LONGEST_NOTE_BYTES = 2**20


def completed_or_held(run: RunState, done: ev.StepCompleted, at: int) -> ev.Produced | Diagnostic:
    step = run.plan.steps[done.step]
    if step.gate is None or step.gate.before:
        return done
    question = _question(run, done.work, step.gate.message or step.prompt, done.output, at)
    if isinstance(question, Diagnostic):
        return question
    own = {field.name: getattr(done, field.name) for field in fields(done)}
    return ev.GateOpened(**own, **question)


def asked_first(run: RunState, work: ev.Work, at: int) -> ev.StepHeld | ev.StepReady:
    """After a resume, an approval holds only for the very question that it answered."""
    if earlier := run.confirmed.get(work):
        again, asked = _holding(run, work, earlier.opened_at), cast(ev.StepHeld, earlier.opened)
        if (again.args, again.message) == (asked.args, asked.message):
            return ev.StepReady(**ev.key_of(work))
    return _holding(run, work, at)


def _holding(run: RunState, work: ev.Work, at: int) -> ev.StepHeld:
    """Nobody is asked about a call that could not be made. Raises RealmError."""
    step = run.plan.steps[work.step]
    assert step.gate
    is_auto = step.execution == "auto"
    args = input_of(run, work, at=at) if is_auto else {}
    text = step.gate.message or (step.prompt if is_auto else None)
    if not args and (element := element_of(run, work)):
        args = {"item": element["item"]}
    question = _question(run, work, text, None, at)
    if isinstance(question, Diagnostic):
        raise RealmError(question)
    return ev.StepHeld(**ev.key_of(work), args=args, **question)


def _question(
    run: RunState, work: ev.Work, text: str | None, output: Json, at: int
) -> JsonObject | Diagnostic:
    """The fields that every event which opens a step's gate has."""
    gate, problems = run.plan.steps[work.step].gate, tuple[str, ...]()
    formats = None
    try:
        if text is not None:
            rendered = render(text, Visible(run, work, output), now=moment(at))
            text, problems = rendered.text, rendered.problems
            formats = list(map(list, rendered.formats)) or None
    except RenderLimit as limit:
        problems = (str(limit),)
    if problems:
        return Diagnostic(
            Code.GATE_MESSAGE_UNRESOLVABLE,
            f"The gate of step '{work}' stays shut, as its message has a gap: {problems[0]}.",
            "Give that expression a 'default', or make the schema require the value.",
            step=work.step,
        )
    expires_at = at + gate.timeout_seconds * 1000 if gate and gate.timeout_seconds else None
    return {"gate_id": _gate_id(run), "message": text, "expires_at": expires_at, "formats": formats}


def held(run: RunState, command: Hold) -> ev.CallHeld:
    return ev.CallHeld(
        **ev.key_of(command.work, command.fence),
        gate_id=_gate_id(run),
        call_id=command.call_id,
        tool=command.tool,
        args=command.args,
        is_repeat=repeats_doubt(run, command.work, command.tool, command.args),
    )


def can_answer_fill_gap(run: RunState, work: ev.Work) -> bool:
    """Whether a gate's message reads its step's own answer, and lacks nothing else."""
    step, data = run.plan.steps[work.step], Visible(run, work)
    own = ("context", "resources", run.plan.own_name(work.step))
    read = list(uses(parse_template((step.gate and step.gate.message) or "")))
    others = [use for use in read if use.path.segments[:3] != own]
    return len(others) < len(read) and not any(
        use.always_needed and lookup(data, use.path.segments) is MISSING for use in others
    )


def is_question(run: RunState, gate: Gate) -> bool:
    tool = getattr(gate.opened, "tool", "")
    return run.plan.steps[gate.opened.step].is_question(tool)


def is_overdue(gate: Gate, at: int) -> bool:
    return gate.expires_at is not None and at >= gate.expires_at


def expired(run: RunState, work: ev.Work, at: int) -> Sequence[ev.Event]:
    gate, until, key = run.open_gates.get(work), run.waits.get(work), ev.key_of(work)
    if until is None or at < until:
        return []
    if not gate:
        return [over(run, work)]
    settings = gate.settings
    if settings.on_expiry == "settle_default" and settings.default_choice is not None:
        return [ev.GateAnswered(**key, gate_id=gate.opened.gate_id, choice=settings.default_choice)]
    reason = f"nobody answered its gate within {settings.timeout_seconds} seconds"
    return [ev.StepSkipped(**key, kind="gate_expired", reason=reason, aborts=True)]


def responded(run: RunState, command: Respond) -> Sequence[ev.Event] | Diagnostic:
    """Expiry is enacted first, by its own command. The same answer again changes nothing."""
    gate = run.gates.get(command.gate_id)
    if gate is None:
        first = islice(run.open_gates.items(), MAX_GATES_SHOWN)
        listed = ", ".join(f"{g.opened.gate_id} ('{name}')" for name, g in first)
        if (others := len(run.open_gates) - MAX_GATES_SHOWN) > 0:
            listed += f", and {others:,} more"
        hint = f"Its open gates: {listed}." if listed else "It has no open gate."
        return Diagnostic(
            Code.STATE_BLOCKED, f"The run has no gate '{command.gate_id[:200]}'.", hint
        )
    work, settings, name = gate.opened.work, gate.settings, str(gate.opened.work)
    if run.open_gates.get(work) is not gate:
        return _late(run, gate, command)
    if command.choice not in settings.choices:
        message = f"'{command.choice[:200]}' is not a choice of the gate of step '{name}'."
        hint = f"Choose one of: {', '.join(settings.choices)}."
        return Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, hint, step=name)
    if why := why_unstorable(command.note, _LONGEST_NOTE_BYTES):
        return Diagnostic(Code.VALIDATION_VALUE_INVALID, f"The note cannot be used: {why}.")
    if is_question(run, gate) and command.choice == "approve" and not (command.note or "").strip():
        message = f"Step '{name}' has asked a question, and the answer is empty."
        hint = "Give the answer as the note. To give none, choose 'reject'."
        return Diagnostic(Code.VALIDATION_INPUT_SCHEMA, message, hint, step=name)
    if isinstance(gate.opened, ev.CallHeld):
        return [
            ev.CallAnswered(
                **ev.key_of(work),
                gate_id=command.gate_id,
                choice=command.choice,
                actor=command.actor,
                note=command.note or None,
            )
        ]
    return [
        ev.GateAnswered(
            **ev.key_of(work),
            gate_id=command.gate_id,
            choice=command.choice,
            note=command.note or None,
            actor=command.actor,
            data=command.data,
        )
    ]


def _late(run: RunState, gate: Gate, command: Respond) -> Sequence[ev.Event] | Diagnostic:
    name, settlement = str(gate.opened.work), run.settled.get(gate.opened.work)
    match gate.answer or (settlement and settlement.event):
        case ev.CallAnswered(note=note) if is_question(run, gate) and note != command.note:
            what = "has had another answer"
        case (
            ev.GateAnswered(choice=command.choice, data=command.data)
            | ev.CallAnswered(choice=command.choice)
        ):
            return []
        case ev.GateAnswered(choice=recorded, actor=None):
            what = f"expired, and took its default '{recorded}'"
        case ev.GateAnswered(choice=recorded) | ev.CallAnswered(choice=recorded):
            what = f"was already answered with '{recorded}'"
        case ev.StepSkipped(kind="gate_expired"):
            what = "expired, and aborted the run"
        case _:
            what = "was closed when the run ended"
    message = f"The gate of step '{name}' {what}. This answer was not recorded."
    hint = f"Go on with run '{run.revised.run_id}'." if run.revised else "Read the run's state."
    return Diagnostic(Code.STATE_BLOCKED, message, hint, step=name)


def _gate_id(run: RunState) -> str:
    """In the form of a UUID, and made from the log, so that deciding needs no randomness."""
    digits = hashlib.sha256(f"{run.run_id}/{run.last.seq}".encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:32]}"
