"""A gate's settings fit together, and its answer can stop something."""

import re
from collections.abc import Iterator
from typing import Any

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import address_of
from realm_compiler.declared import DeclaredStep, Part
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.steps import GateDocument
from realm_grammar.expressions import paths_in
from realm_grammar.input_maps import PathLeaf
from realm_grammar.keyed_paths import paths_of
from realm_grammar.spelling import nearest
from realm_grammar.templates import Template, uses

_ANSWER_TOOL = re.compile(r"submit_human_response|present_question")
_NEGATED = re.compile(r"(?i)\b(never|not|don't)\b[^.\n]*$")


def check_gates(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        if step.is_gated:
            yield from _check_settings(step, step.fields.gate or GateDocument())
            if step.acts:
                key = next(
                    k
                    for k in ("handler", "uses_service", "tool", "command")
                    if getattr(step.fields, k)
                )
                message = f"its '{key}' acts before the gate's question is asked"
                hint = "Move the action to a later step, with a 'when' that tests the choice."
                yield step.warning(Code.GATE_AFTER_EFFECT, (key,), message, hint)
            yield from _check_tools_only_read(workflow, step)
        elif step.fields.gate is not None and "trust" not in step.damaged:
            message = "'gate' has no effect, so nobody is asked"
            yield step.warning(
                Code.DEAD_GATE_CONFIG, ("gate",), message, "Add 'trust: human_confirmed'."
            )


def _check_tools_only_read(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    asked = {rule.tool for rule in step.tool_rules.values() if rule.ask is True}
    for label in step.tool_labels if step.fields.tools else ():
        if not (label in asked or ((tool := workflow.pinned(label)) and tool.read_only)):
            message = f"its model may call '{label}' before the gate's question is asked"
            hint = (
                "Move tools that act to a later step, with a 'when' that tests the choice. "
                "'realm lock' records which tools are read-only."
            )
            yield step.warning(Code.GATE_AFTER_EFFECT, ("tools",), message, hint)
            return


def _check_settings(step: DeclaredStep, gate: GateDocument) -> Iterator[Diagnostic]:
    def dead(key: str, why: str, hint: str) -> Diagnostic:
        return step.warning(
            Code.DEAD_GATE_CONFIG, ("gate", key), f"'{key}' has no effect {why}", hint
        )

    for choice in gate.resolution_messages or ():
        if step.choices and choice not in step.choices:
            yield step.fault(
                Code.DEAD_GATE_CONFIG,
                step.place("gate", "resolution_messages", choice, on_key=True),
                f"the message for '{choice}' is never shown, as the gate has no such choice",
                f"Use one of {', '.join(step.choices)}.",
                nearest(choice, step.choices),
                "warn",
            )
    if step.damaged & {"gate.on_expiry", "gate.default_choice"}:
        return
    if gate.on_expiry == "settle_default" and gate.default_choice is None:
        yield step.missing("gate", "default_choice", because="'settle_default' needs it")
    elif gate.on_expiry != "settle_default" and gate.default_choice is not None:
        yield dead(
            "default_choice", "without 'on_expiry: settle_default'", "Add that, or remove it."
        )
    elif gate.default_choice is not None and gate.default_choice not in (
        step.choices or [gate.default_choice]
    ):
        yield step.fault(
            Code.INVALID_VALUE,
            step.place("gate", "default_choice"),
            f"'default_choice' is '{gate.default_choice}', which the gate does not offer",
            f"Use one of {', '.join(step.choices)}.",
            nearest(gate.default_choice, step.choices),
        )
    if "gate.timeout_seconds" in step.damaged:
        return
    if gate.on_expiry and gate.timeout_seconds is None:
        yield dead("on_expiry", "without 'timeout_seconds'", "Add the gate's 'timeout_seconds'.")
    if gate.timeout_seconds and (gate.reminder_seconds or 0) >= gate.timeout_seconds:
        yield dead("reminder_seconds", "when the gate expires first", "Remind sooner.")


def check_choices_matter(workflow: Analysed) -> Iterator[Diagnostic]:
    gates = [step for step in workflow.steps.values() if step.is_gated and len(step.choices) > 1]
    if not gates or workflow.order is None or not workflow.all_steps_known or workflow.lost_steps:
        return
    tested, passed_on = _choices_read(workflow)
    # A faulty condition anywhere after a gate may be the missing test.
    in_doubt: set[str] = set()
    for name in reversed(workflow.order):
        if name in in_doubt or workflow.has_faulty_conditions(name):
            in_doubt.update(workflow.dag.dependencies[name])
    for gate in gates:
        later = [
            n
            for n in workflow.dag.dependents[gate.name]
            if n != gate.parent or workflow.steps[n].repeat or workflow.dag.dependents[n]
        ]
        # A choice among alternatives, none of which is a refusal, may simply be data.
        matters = gate.name in tested or (gate.name in passed_on and "reject" not in gate.choices)
        if later and not matters and gate.name not in in_doubt:
            refusal = "reject" if "reject" in gate.choices else gate.choices[-1]
            consent = next(choice for choice in gate.choices if choice != refusal)
            yield gate.warning(
                Code.GATE_CHOICE_UNTESTED,
                ("trust",),
                f"no later step tests this gate's choice, so '{refusal}' stops nothing",
                f"In '{later[0]}', add: when: \"{gate.name}.choice == '{consent}'\"",
            )


def _choices_read(workflow: Analysed) -> tuple[set[str | None], set[str | None]]:
    """The gates whose choice a condition reads, and those whose choice is read as data."""

    def gate_of(address: tuple[str, ...], reader: DeclaredStep) -> str | None:
        group = workflow.repeat_around(reader) if address[0] == "previous" else None
        type = workflow.outputs.of(workflow.step_named(address[0], reader))
        type = workflow.outputs.by_name(workflow.steps[group]) if group else type
        for segment in (*address[1:], "choice"):
            if type.choice_of or segment not in type.added:
                break
            type = type.added[segment].type
        return type.choice_of

    tested, as_data = set(), set()
    for step in workflow.steps.values():
        trees = (condition.tree for condition in workflow.conditions[step.name])
        tested |= {gate_of(p.segments, step) for t in trees for p in paths_in(t) if p.segments[1:]}
        templates = (each for each in step.templates.values() if isinstance(each, Template))
        paths = [use.path for each in templates for use in uses(each)]
        paths += (p for x in step.map_leaves if isinstance(x, PathLeaf) for p in paths_of(x.text))
        as_data |= {gate_of(address_of(path), step) for path in paths}
    return tested, as_data


def check_answer_tool_is_not_named(workflow: Analysed) -> Iterator[Diagnostic]:
    rules = workflow.fields.protocol.rules if workflow.fields.protocol else None
    texts: list[tuple[Part[Any], KeyPath, str | None]] = [
        (workflow, ("protocol", "rules", n), rule) for n, rule in enumerate(rules or ())
    ]
    texts += [
        (s, ("instructions",), s.fields.instructions) for s in workflow.steps.values() if s.is_gated
    ]
    for part, keys, text in texts:
        found = _ANSWER_TOOL.search(text or "")
        if found and not _NEGATED.search(found.string[: found.start()][-80:]):
            yield part.fault(
                Code.AUTHOR_TEXT_NAMES_ANSWER_TOOL,
                part.place(*keys, offsets=found.span()),
                f"'{keys[0]}' tells the agent to use '{found[0]}', which it may not have",
                "Tell it to show the question to the user. The server decides who may answer.",
                severity="warn",
            )
