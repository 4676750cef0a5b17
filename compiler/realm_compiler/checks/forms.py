"""Each of a gate's `data_schemas` is a schema, for a choice that a person makes."""

from collections.abc import Iterator

from realm_compiler.checks.schemas import schema_error
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.schemas import schema_faults
from realm_compiler.schemas.types import Type
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.spelling import nearest


def check_forms(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        gate = step.gate
        for choice, form in ((gate and gate.data_schemas) or {}).items():
            keys, faults = (step.gate_key, "data_schemas", choice), schema_faults(form)
            place = step.place(*keys, on_key=True)
            if step.choices and choice not in step.choices:
                message = f"the gate has no choice '{choice}' for this form"
                hint, guess = (
                    f"Use one of {', '.join(step.choices)}.",
                    nearest(choice, step.choices),
                )
                yield step.fault(Code.INVALID_VALUE, place, message, hint, guess)
            elif gate and gate.on_expiry == "settle_default" and choice == gate.default_choice:
                message = f"'{choice}' is the default on expiry, when nobody fills in its form"
                yield step.fault(Code.INVALID_VALUE, place, message, "Default to another choice.")
            elif not faults and (form is False or "object" not in Type.of(form).kinds):
                message = f"the form of '{choice}' admits no object, but its data is always one"
                yield step.fault(Code.INVALID_SCHEMA, place, message, "Use 'type: object'.")
            for fault in faults:
                yield schema_error(step, keys, fault, f"in the form of '{choice}', {fault.message}")
