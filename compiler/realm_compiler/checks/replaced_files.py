"""A `write` that replaces its file loses nothing that the workflow seems meant to keep."""

import posixpath
from collections.abc import Iterator

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.data_steps import format_of
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic


def check_replaced_files(workflow: Workflow) -> Iterator[Diagnostic]:
    steps = workflow.steps.values()
    readers = {
        posixpath.normpath(step.fields.read): step.name for step in steps if step.fields.read
    }
    for step in steps:
        if not (write := step.fields.write) or write.append:
            continue
        reader = readers.get(posixpath.normpath(write.path)) or _giver_of_path(workflow, step)
        path, hint = reader and workflow.steps[reader].fields.read, "Write another file."
        if "{" not in write.path and workflow.element_names(step):
            message = f"each element would replace '{write.path}', and only the last one be kept"
            hint = "Add 'append: true', name the element in 'path', or write all in a later step."
        elif path and (write.format or format_of(path)) == "xlsx":
            message = "it would replace the workbook that is read, with its sheets and formats"
        elif reader and (name := _filtering(workflow, step, reader)):
            message = f"it would replace the file that is read, without what '{name}' leaves out"
        else:
            continue
        yield step.fault(Code.INVALID_VALUE, step.place("write", "path"), message, hint)


def _giver_of_path(workflow: Workflow, step: DeclaredStep) -> str | None:
    """The `read` step whose path it takes whole, as in `path: '{{ rows.path }}'`."""
    parts = [it for it in getattr(step.templates.get(("write", "path")), "body", ()) if it != ""]
    reads = (it for it in workflow.reads_of(step) if parts == [it.path])
    found = (it.name for it in reads if it.path.segments[-1] == "path")
    return next(
        (it for it in found if it in workflow.steps and workflow.steps[it].fields.read), None
    )


def _filtering(workflow: Workflow, step: DeclaredStep, reader: str) -> str | None:
    """A step between the two that runs for only some elements, unless the rest is written too."""
    content = {read.name for read in workflow.reads_of(step) if "content" in read.keys}
    if workflow.order is None or reader in content:
        return None
    for name in workflow.dag.ancestors(step.name):
        between = workflow.steps[name]
        is_shortened = between.fields.where or between.fields.once_by
        if is_shortened and workflow.dag.is_ancestor(reader, of=name):
            return between.shown_name
    return None
