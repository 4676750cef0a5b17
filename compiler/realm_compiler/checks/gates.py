"""A gate's settings fit together, and it is asked before the act that it is about."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.checks.kinds import without_effect
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.schemas.types import Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Change, Diagnostic, RemoveKey, RenameKey, SetValue
from realm_grammar.documents.steps import GateDocument
from realm_grammar.spelling import nearest
from realm_grammar.templates import Template, uses
from realm_grammar.vocabulary import EDIT, SHELL


def check_gates(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        if not (gate := step.gate):
            continue
        yield from _check_choices_exist(step, gate)
        yield from _check_expiry(step, gate)
        if step.gate_key == "confirm":
            yield from _check_confirm(step, gate)
        elif not (getattr(gate, "after", False) or "gate" in step.damaged):
            yield from _check_nothing_was_done(workflow, step)


def _check_nothing_was_done(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    def only_reads(label: str) -> bool:
        return workflow.pins.is_pending or bool((tool := workflow.pinned(label)) and tool.read_only)

    fields, key = step.fields, step.gate_key
    can_act = fields.sandbox and (fields.sandbox.write or fields.sandbox.network)
    asked = {tool for tool in step.built_in if not (can_act and tool in (SHELL, EDIT))}
    asked |= {rule.tool for rule in step.tool_rules.values() if rule.ask is True}
    meant = (
        each for it in step.tool_labels if it not in asked for each in workflow.pins.meant_by(it)
    )
    acting = [label for label in meant if not (label in asked or only_reads(label))]
    method = str((fields.config or {}).get("method", "GET")).upper()
    writes = fields.uses_service and (fields.service_method or "fetch", method) != ("fetch", "GET")
    what = (
        (acting and f"it may call '{acting[0]}'")
        or (writes and "its service is called")
        or (fields.handler and "its handler runs")
        or (fields.command and "its command runs")
        or (fields.write and "its file is written")
        or (step.has_unsafe_request and "its request is sent")
    )
    if not what:
        return
    instead = "'confirm' in place of 'gate'" if key == "gate" else "'confirm: true' in its place"
    hint = (
        f"To ask first, write {instead}. To review what was done, write 'after: true' under 'gate'."
    )
    if acting:
        hint += " 'realm lock' records which tools only read."
    place, message = step.place(key, on_key=True), f"{what} before its gate is asked"
    yield step.fault(Code.GATE_AFTER_EFFECT, place, message, hint).fixed_by(*_as_confirm(step))


def _as_confirm(step: DeclaredStep) -> Iterator[Change]:
    """Nothing if the person is to see the step's result, as the author then means a review."""
    own = ("context", "resources", step.name.rpartition(".")[2])
    templates = (each for each in step.templates.values() if isinstance(each, Template))
    paths = (use.path.segments for each in templates for use in uses(each))
    shows_result = any(path[:3] == own or path[0] == own[2] for path in paths)
    if shows_result or step.fields.display or step.fields.execution == "agent":
        return
    if step.fields.trust:
        yield RemoveKey(step.place("trust"))
    is_written = step.gate_key == "gate"
    yield (
        RenameKey(step.place("gate"), "confirm")
        if is_written
        else SetValue(step.place("confirm"), True)
    )


def _check_confirm(step: DeclaredStep, gate: GateDocument) -> Iterator[Diagnostic]:
    if step.fields.gate is not None:
        message, place = "'gate' is not allowed beside 'confirm'", step.place("gate", on_key=True)
        yield step.fault(Code.KEY_NOT_ALLOWED, place, message, "Move it to a step after this one.")
    for key in step.output_schema_keys:
        if "choice" in Type.of(step.sound_schema(key)).names:
            message = "the person's choice would take the place of its own field 'choice'"
            place = step.place(key, on_key=True)
            yield step.fault(Code.KEY_NOT_ALLOWED, place, message, "Give the field another name.")
    for choice in gate.data_schemas or ():
        if choice in step.choices and choice not in step.refusals:
            yield step.fault(
                Code.KEY_NOT_ALLOWED,
                step.place("confirm", "data_schemas", choice, on_key=True),
                f"the form of '{choice}' could not change what the step does",
                "Ask with 'gate' in a step before this one, and read its 'data' here.",
            )


def _check_choices_exist(step: DeclaredStep, gate: GateDocument) -> Iterator[Diagnostic]:
    key = step.gate_key
    named = {step.place(key, "refusals", n): each for n, each in enumerate(gate.refusals or ())}
    for choice in gate.resolution_messages or ():
        named[step.place(key, "resolution_messages", choice, on_key=True)] = choice
    if gate.default_choice is not None:
        named[step.place(key, "default_choice")] = gate.default_choice
    for place, choice in named.items():
        if step.choices and choice not in step.choices:
            yield step.fault(
                Code.INVALID_VALUE,
                place,
                f"'{place.path[len(step.path) + 1]}' has '{choice}', which the gate does not offer",
                f"Use one of {', '.join(step.choices)}.",
                nearest(choice, step.choices),
            )


def _check_expiry(step: DeclaredStep, gate: GateDocument) -> Iterator[Diagnostic]:
    key = step.gate_key

    def ignored(name: str, why: str, hint: str) -> Diagnostic:
        return without_effect(step, (key, name), f"'{name}' has no effect {why}", hint)

    if gate.on_expiry == "settle_default" and gate.default_choice is None:
        yield step.missing(key, "default_choice", because="'settle_default' needs it")
    elif gate.on_expiry != "settle_default" and gate.default_choice is not None:
        why = "without 'on_expiry: settle_default'"
        yield ignored("default_choice", why, "Add that, or remove it.")
    if gate.on_expiry and gate.timeout_seconds is None:
        yield ignored("on_expiry", "without 'timeout_seconds'", "Add the gate's 'timeout_seconds'.")
    if gate.timeout_seconds and (gate.reminder_seconds or 0) >= gate.timeout_seconds:
        yield ignored("reminder_seconds", "when the gate expires first", "Remind sooner.")
