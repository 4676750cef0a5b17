"""`for_each` names a list, on a step that is no gate."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import listed_by
from realm_compiler.declared import DeclaredStep
from realm_compiler.names import own_name
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic

_ROOTS = ("run", "context", "workflow", "previous", "index", "loop", "true", "false", "null")


def check_for_each(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        if step.fields.item_name:
            yield from _check_item_name(workflow, step, step.fields.item_name)
        if step.fields.for_each is None:
            continue
        listed, faults = listed_by(workflow, step)
        yield from faults
        if "array" not in listed.kinds:
            message = f"'for_each' needs a list, but '{step.fields.for_each}' is {listed}"
            yield step.fault(Code.LOOP_WRONG_TYPE, step.place("for_each"), message, "Name a list.")
        if step.is_gated:
            message, hint = (
                "a step with 'for_each' cannot be a gate",
                "Put it in a group with 'for_each', or ask in a step after it.",
            )
            yield step.fault(Code.KEY_NOT_ALLOWED, step.place("trust", on_key=True), message, hint)


def _check_item_name(workflow: Analysed, step: DeclaredStep, name: str) -> Iterator[Diagnostic]:
    if step.lacks("for_each"):
        message = "'as' has no effect without 'for_each'"
        yield step.warning(Code.KEY_WITHOUT_EFFECT, ("as",), message, "Add 'for_each'.")
    steps = (own_name(other) for other, each in workflow.steps.items() if each.role != "entry")
    is_a_step = name in steps if step.role == "entry" else False
    if (
        name in _ROOTS
        or is_a_step
        or name in workflow.element_names(step, own=False).keys() - {"item"}
    ):
        message = f"'as' cannot be '{name}', which already names something here"
        yield step.fault(Code.INVALID_VALUE, step.place("as"), message, "Choose another name.")
