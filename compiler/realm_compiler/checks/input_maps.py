"""Each `input_map` is well formed, and reads only what will be there."""

from collections.abc import Iterator

from realm_compiler.analysis.references import References, Scope
from realm_compiler.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import dotted_path
from realm_grammar.input_maps import MapFault, leaves


def check_input_maps(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        for leaf in leaves(step.fields.input_map or {}):
            keys = ("input_map", *leaf.keys)
            if isinstance(leaf, MapFault):
                place, message = (
                    step.place(*keys, on_key=leaf.on_key),
                    f"in 'input_map', {leaf.message}",
                )
                yield step.fault(
                    Code.INVALID_INPUT_MAP, place, message, leaf.hint, leaf.did_you_mean
                )
            else:
                references = References(workflow, step, keys, "input_map")
                references.type_of(dotted_path(leaf.text), Scope(), may_be_absent=False)
                yield from references.faults
