"""The keys that a step needs, and those that need another."""

from collections.abc import Iterator

from realm_compiler.analysis.certainty import NEEDS_A_FAILURE
from realm_compiler.declared import DeclaredStep
from realm_compiler.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.documents.steps import STEP_KEYS

_REQUIRED = {"guard": ("abort_unless",), "finalizer": ("handler", "on_outcome")}
_ACTIONS = ("uses_service", "handler", "tool", "command", "output_map", "wait")
_NEEDS = {key: use.needs for key, use in STEP_KEYS.items() if use.needs}


def check_step_keys(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        for key in _REQUIRED.get(step.fields.execution, ()):
            if step.lacks(key):
                yield step.missing(key, because=f"a {step.fields.execution} needs it")
        for key, needed in _NEEDS.items():
            if getattr(step.fields, key) is not None and step.lacks(needed):
                message, hint = f"'{key}' has no effect without '{needed}'", f"Add '{needed}'."
                yield step.warning(Code.KEY_WITHOUT_EFFECT, (key,), message, hint)
        waits = step.fields.depends_on or "depends_on" in step.damaged
        if step.fields.trigger_rule in NEEDS_A_FAILURE and not waits:
            message = "'trigger_rule' has no effect without 'depends_on', so the step runs at once"
            hint = "Name the steps whose failure it waits for."
            yield step.warning(Code.KEY_WITHOUT_EFFECT, ("trigger_rule",), message, hint)
        yield from _check_one_action(step)
        yield from _check_input_is_used(step)


def _check_input_is_used(step: DeclaredStep) -> Iterator[Diagnostic]:
    is_used = step.acts or not step.lacks("input_schema")
    if step.fields.input_map and not is_used and not step.damaged:
        message = "'input_map' has no effect, as the step calls nothing: it is not the output"
        hint = "To make it the output, write 'output_map'. Or add a 'handler', 'tool' or service."
        yield step.warning(Code.KEY_WITHOUT_EFFECT, ("input_map",), message, hint)


def _check_one_action(step: DeclaredStep) -> Iterator[Diagnostic]:
    given = [key for key in _ACTIONS if getattr(step.fields, key) is not None]
    if step.fields.command is not None:
        given += (key for key in ("input_map", "input_schema") if getattr(step.fields, key))
    if step.fields.wait is not None:
        idle = ("for_each", "input_map", "input_schema", "output_schema", "retry")
        given += [key for key in idle if getattr(step.fields, key)] + ["trust"] * step.is_gated
    if len(given) > 1:
        message = f"'{given[1]}' is not allowed beside '{given[0]}'"
        place = step.place(given[1], on_key=True)
        yield step.fault(Code.KEY_NOT_ALLOWED, place, message, "Make two steps of it.")
