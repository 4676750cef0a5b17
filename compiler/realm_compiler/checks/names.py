"""The workflow's id and the names of its steps."""

import re
from collections.abc import Iterator

from realm_compiler.declarations.workflow import Workflow
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic

_RESERVED_STEP_NAMES = ("run", "context")
_UNSAFE_IN_FILE_NAME = re.compile(r'[\x00-\x1f\x7f/\\<>:"|?*]|^[.\s]|\s$|^$')
_LONGEST_ID_BYTES = 200


def check_workflow_id(workflow: Workflow) -> Iterator[Diagnostic]:
    """A registered workflow is a file named by its id."""
    name = workflow.fields.id
    unsafe = _UNSAFE_IN_FILE_NAME.search(name) or len(name.encode()) > _LONGEST_ID_BYTES
    if unsafe and "id" not in workflow.damaged:
        yield workflow.fault(
            Code.INVALID_WORKFLOW_ID,
            workflow.place("id"),
            f"The id '{name}' is not safe as a file name",
            f"Use letters, digits, '-' and '_', up to {_LONGEST_ID_BYTES} bytes.",
        )


def check_step_names(workflow: Workflow) -> Iterator[Diagnostic]:
    for name in _RESERVED_STEP_NAMES:
        if step := workflow.steps.get(name):
            message = f"the name '{name}' is reserved, because paths start with it"
            place = step.place("id") if workflow.origin == "agent" else step.place(on_key=True)
            yield step.fault(Code.INVALID_STEP_NAME, place, message, "Rename the step.")
