"""A `write` that replaces its file loses nothing that the workflow seems meant to keep."""

import posixpath
from collections.abc import Iterator

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.data_steps import format_of
from realm_compiler.program.names import join_of
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic


def check_replaced_files(workflow: Workflow) -> Iterator[Diagnostic]:
    steps = workflow.steps.values()
    read = {posixpath.normpath(step.fields.read) for step in steps if step.fields.read}
    for step in steps:
        if not (write := step.fields.write) or write.append:
            continue
        is_read, hint = posixpath.normpath(write.path) in read, "Write another file."
        if "{" not in write.path and workflow.element_names(step):
            message = f"each element would replace '{write.path}', and only the last one be kept"
            hint = "Add 'append: true', name the element in 'path', or write all in a later step."
        elif is_read and (write.format or format_of(write.path)) == "xlsx":
            message = "it would replace the workbook that is read, with its sheets and formats"
        elif is_read and (name := _filtering(workflow, step)):
            message = f"it would replace the file that is read, without what '{name}' leaves out"
        else:
            continue
        yield step.fault(Code.INVALID_VALUE, step.place("write", "path"), message, hint)


def _filtering(workflow: Workflow, step: DeclaredStep) -> str | None:
    """A step that it reads, and that runs for only some of its elements."""
    for name in (read.name for read in workflow.reads_of(step) if read.name in workflow.steps):
        fields = workflow.steps.get(join_of(name, 0), workflow.steps[name]).fields
        if fields.where or fields.once_by:
            return name
    return None
