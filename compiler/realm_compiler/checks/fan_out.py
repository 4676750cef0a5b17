"""`for_each` names a list, on a step that is no gate."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.references import listed_by
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic


def check_for_each(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        if step.fields.for_each is None:
            continue
        listed, faults = listed_by(workflow, step)
        yield from faults
        if "array" not in listed.kinds:
            message = f"'for_each' needs a list, but '{step.fields.for_each}' is {listed}"
            yield step.fault(Code.LOOP_WRONG_TYPE, step.place("for_each"), message, "Name a list.")
        if step.is_gated:
            message, hint = "a step with 'for_each' cannot be a gate", "Ask in a step after it."
            yield step.fault(Code.KEY_NOT_ALLOWED, step.place("trust", on_key=True), message, hint)
