"""Each `input_map`, and `outputs`, is well formed and reads only what will be there."""

from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.keys import path_type
from realm_compiler.analysis.maps import map_type
from realm_compiler.analysis.references import References, Scope
from realm_compiler.declared import DeclaredStep
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.input_maps import MapFault, PathLeaf


def check_input_maps(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in (*workflow.to_check, workflow.outputs_block):
        yield from _check_attachments(workflow, step)
        for leaf in step.map_leaves:
            if isinstance(leaf, MapFault):
                place = step.place(*leaf.keys, on_key=leaf.on_key)
                message = f"in '{leaf.keys[2 * (leaf.keys[0] == 'tools')]}', {leaf.message}"
                yield step.fault(
                    Code.INVALID_INPUT_MAP, place, message, leaf.hint, leaf.did_you_mean
                )
            elif isinstance(leaf, PathLeaf) and _is_file_name(workflow, step, leaf):
                message = "in 'attachments', a bare value is a path into the run's data"
                hint = "Write a file's own name as {$literal: scan.pdf}."
                yield step.fault(Code.INVALID_INPUT_MAP, step.place(*leaf.keys), message, hint)
            elif isinstance(leaf, PathLeaf):
                references = References(workflow, step, leaf.keys, "input_map")
                is_one_of_several = "$first" in leaf.keys
                path_type(references, leaf.text, Scope(), may_be_absent=is_one_of_several)
                yield from references.faults


def _is_file_name(workflow: Analysed, step: DeclaredStep, leaf: PathLeaf) -> bool:
    roots = ("run", "context", "previous", *workflow.element_names(step, own=True))
    is_data = leaf.text.partition(".")[0].partition("[")[0] in roots
    return leaf.keys[0] == "attachments" and not is_data


def _check_attachments(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    is_sound = not any(isinstance(leaf, MapFault) for leaf in step.map_leaves)
    for n, written in enumerate(step.fields.attachments or () if is_sound else ()):
        kinds = map_type(workflow, step, "attachments", written).kinds
        if kinds and not kinds & {"string", "array"}:
            message = "an attachment must be a file's path, or a list of paths"
            hint = "Name the field that holds the path."
            yield step.fault(Code.INVALID_INPUT_MAP, step.place("attachments", n), message, hint)
