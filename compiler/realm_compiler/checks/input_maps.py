"""Each `input_map`, and `outputs`, is well formed. Its expressions are checked as templates are."""

import re
from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.maps import map_type
from realm_compiler.declarations.parts import DeclaredStep
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import dotted_path
from realm_grammar.input_maps import MapFault
from realm_grammar.values import texts_in

_PATH = re.compile(r"[\w$-]+(\.[\w$-]+)+")
_FILE_NAME = re.compile(
    r"(?i)\.(csv|tsv|xlsx|jsonl?|ndjson|ya?ml|txt|md|html?|xml|log|pdf|png|jpe?g)$"
)


def check_input_maps(workflow: Analysed) -> Iterator[Diagnostic]:
    for step in (*workflow.to_check, workflow.outputs_block):
        yield from _check_attachments(workflow, step)
        yield from _check_lists(workflow, step)
        for leaf in step.map_leaves:
            if isinstance(leaf, MapFault):
                place = step.place(*leaf.keys, on_key=leaf.on_key)
                key = "bind" if leaf.keys[0] == "tools" else leaf.keys[0]
                message = f"in '{key}', {leaf.message}"
                yield step.fault(
                    Code.INVALID_INPUT_MAP, place, message, leaf.hint, leaf.did_you_mean
                )


def _check_lists(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    """Text in a list stands for itself, so `[params.who]` would send those very words."""
    read = {leaf.keys for leaf in step.map_leaves}
    for at, written in (step.written_maps | step.templated).items():
        for keys, text in texts_in(written, at):
            is_fixed = keys not in read and "$literal" not in keys and _PATH.fullmatch(text)
            if not (is_fixed and workflow.names_data(dotted_path(text), step)):
                continue
            if at in step.templated:
                if not _FILE_NAME.search(text):
                    message = f"text in '{at[0]}' stands for itself, so '{text}' would not be read"
                    hint = f"Write '{{{{ {text} }}}}'. For the text, write \"{{{{ '{text}' }}}}\"."
                    yield step.fault(Code.INVALID_INPUT_MAP, step.place(*keys), message, hint)
            else:
                message = f"text in a list stands for itself, so '{text}' would not be read"
                hint = f"Write '{{{{ {text} }}}}'. For the text, put the list under $literal."
                if at == ("for_each",):
                    hint = "Put the whole list in quotes, which makes it an expression."
                yield step.fault(Code.INVALID_INPUT_MAP, step.place(*keys), message, hint)


def _check_attachments(workflow: Analysed, step: DeclaredStep) -> Iterator[Diagnostic]:
    for n, written in enumerate(step.fields.attachments or ()):
        kinds = map_type(workflow, step, "attachments", written).kinds
        if kinds and not kinds & {"string", "array"}:
            message = "an attachment must be a file's path, or a list of paths"
            hint = "Name the field that holds the path."
            yield step.fault(Code.INVALID_INPUT_MAP, step.place("attachments", n), message, hint)
