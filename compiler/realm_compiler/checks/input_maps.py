"""Each `input_map`, and `outputs`, is well formed and reads only what will be there."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.keys import path_type
from realm_compiler.analysis.references import References, Scope
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.input_maps import MapFault, PathLeaf


def check_input_maps(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in workflow.readers:
        for leaf in step.map_leaves:
            if isinstance(leaf, MapFault):
                place = step.place(*leaf.keys, on_key=leaf.on_key)
                message = f"in '{leaf.keys[2 * (leaf.keys[0] == 'tools')]}', {leaf.message}"
                yield step.fault(
                    Code.INVALID_INPUT_MAP, place, message, leaf.hint, leaf.did_you_mean
                )
            elif isinstance(leaf, PathLeaf):
                references = References(workflow, step, leaf.keys, "input_map")
                is_one_of_several = "$first" in leaf.keys
                path_type(references, leaf.text, Scope(), may_be_absent=is_one_of_several)
                yield from references.faults
