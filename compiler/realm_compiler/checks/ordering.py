"""No step seems to rest on the order of the file, which decides nothing."""

import posixpath
from collections.abc import Iterator

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.names import join_of, own_name
from realm_grammar.codes import Code
from realm_grammar.diagnostics import AddItem, Diagnostic
from realm_grammar.vocabulary import SAFE_METHODS


def check_order(workflow: Workflow) -> Iterator[Diagnostic]:
    if workflow.origin == "agent" or len(workflow.with_known_ancestors) < len(workflow.steps):
        return
    guards: dict[str | None, DeclaredStep] = {}
    writers: dict[str, DeclaredStep] = {}
    for step in workflow.steps.values():
        path = step.fields.write.path if step.fields.write else step.fields.read
        path = path and posixpath.normpath(path)
        writer, guard = writers.get(path or ""), guards.get(step.parent)
        if writer and _are_unordered(workflow, step, writer):
            if not (_appends(step) and _appends(writer)):
                yield _unordered(step, writer, f"which writes '{path}'")
        elif guard and _acts_unasked(step) and _are_unordered(workflow, step, guard):
            yield _unordered(step, guard, "so that could not stop it")
        if path and step.fields.write and not (step.fields.when or "{" in path):
            writers[path] = step
        if _stops_nothing(workflow, step):
            guards[step.parent] = step


def check_replaced_files(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.to_check:
        write = step.fields.write
        if write and not write.append and "{" not in write.path and workflow.element_names(step):
            message = f"each element would replace '{write.path}', and only the last one be kept"
            hint = "Add 'append: true', name the element in 'path', or write all in a later step."
            yield step.fault(Code.INVALID_VALUE, step.place("write", "path"), message, hint)


def _appends(step: DeclaredStep) -> bool:
    return bool(step.fields.write and step.fields.write.append)


def _stops_nothing(workflow: Workflow, step: DeclaredStep) -> bool:
    """Whether it is a gate or a guard for which no step waits."""
    if not (step.fields.execution == "guard" or (step.is_gated and not step.acts)):
        return False
    return all(name == step.parent for name in workflow.dag.dependents[step.name])


def _acts_unasked(step: DeclaredStep) -> bool:
    """Whether it has an effect, and its author has said nothing of when.

    In the long spelling every dependency is written, so one that is left out is meant.
    """
    fields = step.fields
    is_read = fields.read or fields.list or (fields.uses_service and not fields.service_method)
    is_get = fields.http and getattr(fields.http, "verb", "GET") in SAFE_METHODS
    is_placed = any(
        name not in step.inferred and name != join_of(step.parent or "", 0)
        for name in fields.depends_on
    )
    is_held = is_placed or fields.confirm or fields.on_outcome
    return step.is_short and step.acts and not (is_read or is_get or is_held)


def _are_unordered(workflow: Workflow, step: DeclaredStep, other: DeclaredStep) -> bool:
    dag = workflow.dag
    return not (
        dag.is_ancestor(other.name, of=step.name) or dag.is_ancestor(step.name, of=other.name)
    )


def _unordered(step: DeclaredStep, other: DeclaredStep, why: str) -> Diagnostic:
    name = own_name(other.name)
    fault = step.fault(
        Code.ORDER_NOT_STATED,
        step.place(on_key=True),
        f"it does not wait for '{other.name}', {why}",
        f"A step waits only for what it reads. Add 'depends_on: [{name}]'.",
    )
    return (
        fault.fixed_by(AddItem(step.place("depends_on"), name))
        if step.may_wait_for(other)
        else fault
    )
