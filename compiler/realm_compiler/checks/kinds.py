"""The keys that a step needs, and those that need another."""

from collections.abc import Iterator
from typing import Any

from realm_compiler.analysis.certainty import NEEDS_A_FAILURE
from realm_compiler.declarations.parts import DeclaredStep, Part
from realm_compiler.declarations.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath
from realm_grammar.documents.steps import ACTION_KEYS, CALL_KEYS, STEP_KEYS

_REQUIRED = {"guard": ("abort_unless",), "finalizer": ("on_outcome",)}
_NEEDS = {key: use.needs for key, use in STEP_KEYS.items() if use.needs}
_NEVER_BLANK = (
    "prompt_file",
    *CALL_KEYS,
    "check",
    "sandbox",
    "wait",
    "wait_for",
    "undo",
    "gate",
    "confirm",
)
"""With no value, each would count as absent, and the step would pass without doing its work."""


def without_effect(part: Part[Any], keys: KeyPath, message: str, hint: str) -> Diagnostic:
    return part.fault(Code.KEY_WITHOUT_EFFECT, part.place(*keys, on_key=True), message, hint)


def check_step_keys(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        required = () if step.is_undo else _REQUIRED.get(step.fields.execution, ())
        if step.fields.execution == "finalizer" and not (step.acts or step.damaged):
            hint = "Give it one of http, command, tool, write, handler and uses_service."
            yield step.fault(Code.MISSING_KEY, step.place(on_key=True), "it calls nothing", hint)
        for key in required:
            if step.lacks(key):
                yield step.missing(key, because=f"a {step.fields.execution} needs it")
        for key in _NEVER_BLANK:
            if key in step.fields.model_fields_set and step.lacks(key) and key not in required:
                hint = "Give it a value, or remove it."
                yield without_effect(step, (key,), f"'{key}' has no value", hint)
        for key, needed in _NEEDS.items():
            if getattr(step.fields, key) is not None and step.lacks(needed):
                message = f"'{key}' has no effect without '{needed}'"
                yield without_effect(step, (key,), message, f"Add '{needed}', or remove '{key}'.")
        waits = step.fields.depends_on or "depends_on" in step.damaged
        if step.fields.trigger_rule in NEEDS_A_FAILURE and not waits:
            message = "'trigger_rule' has no effect without 'depends_on', so the step runs at once"
            hint = "Add 'depends_on', with the steps whose failure it waits for."
            yield without_effect(step, ("trigger_rule",), message, hint)
        elif step.optional and step.fields.trigger_rule and not workflow.counted(step.name):
            yield from _check_rule_has_steps(step)
        yield from _check_one_action(step)
        yield from _check_input_is_used(step)
        if workflow.origin == "human":
            yield from _check_prompt(step)


def _check_prompt(step: DeclaredStep) -> Iterator[Diagnostic]:
    fields = step.fields
    if "prompt" in fields.model_fields_set and not (fields.prompt or "").strip():
        key = "prompt_file" if fields.prompt_file else "prompt"
        hint = f"Write the request there, or remove '{key}' to use the step's description."
        place = step.place(key, on_key=True)
        yield step.fault(Code.INVALID_VALUE, place, "the prompt is empty", hint)
    elif fields.execution == "agent" and not step.damaged:
        requests = (fields.description, fields.prompt, fields.prompt_file, fields.instructions)
        if not any(text and text.strip() for text in requests):
            message = "it has no 'prompt' and no 'description'"
            hint = "Say in 'description' or in 'prompt' what the agent is to do."
            yield step.fault(Code.INVALID_VALUE, step.place("description"), message, hint)


def _check_input_is_used(step: DeclaredStep) -> Iterator[Diagnostic]:
    fields = step.fields
    if step.damaged:
        return
    if fields.input_map and not step.acts and step.lacks("input_schema"):
        message = "'input_map' has no effect, as the step calls nothing: it is not the output"
        hint = "To make it the output, write 'output_map'. Or add a 'handler', 'tool' or service."
        yield without_effect(step, ("input_map",), message, hint)
    if fields.encoding and not (fields.read or fields.attachments):
        message = "'encoding' has no effect without 'read' or 'attachments'"
        hint = "Remove it. For a file that is written, put it under 'write'."
        yield without_effect(step, ("encoding",), message, hint)
    if (
        fields.config
        and fields.execution != "agent"
        and not (fields.handler or fields.uses_service)
    ):
        message = "'config' has no effect without a 'handler' or 'uses_service'"
        hint = "Add one, or remove 'config'. A tool takes an 'input_map', and a command 'env'."
        yield without_effect(step, ("config",), message, hint)


def _check_rule_has_steps(step: DeclaredStep) -> Iterator[Diagnostic]:
    """If it counted all that is read, any document that the step prints would satisfy it."""
    if step.fields.trigger_rule != "all_success":
        message = f"'{step.fields.trigger_rule}' needs 'depends_on'"
        hint = "List there the steps that the rule is about."
        yield step.fault(Code.MISSING_KEY, step.place("trigger_rule"), message, hint)


def _check_one_action(step: DeclaredStep) -> Iterator[Diagnostic]:
    given = [key for key in ACTION_KEYS if getattr(step.fields, key) is not None]
    if step.fields.command is not None or step.data_settings:
        given += (key for key in ("input_map", "input_schema") if getattr(step.fields, key))
    if step.fields.wait is not None or step.fields.wait_for:
        own = ("timeout_seconds",) if step.fields.wait_for else ("for_each", "output_schema")
        idle = (*own, "input_map", "input_schema", "retry")
        given += [key for key in idle if getattr(step.fields, key)]
        if step.is_gated:
            given.append(step.gate_key)
    if len(given) > 1:
        message = f"'{given[1]}' is not allowed beside '{given[0]}'"
        place = step.place(given[1], on_key=True)
        hint = "Make two steps of it."
        hint = "Write 'timeout' under 'wait_for'." if given[1] == "timeout_seconds" else hint
        yield step.fault(Code.KEY_NOT_ALLOWED, place, message, hint)
