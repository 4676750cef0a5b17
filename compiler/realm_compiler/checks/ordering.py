"""No step seems to rest on the order of the file, which decides nothing."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.checks.reachability import exclude_each_other
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.names import join_of, own_name
from realm_grammar.codes import Code
from realm_grammar.diagnostics import AddItem, Diagnostic


def check_order(workflow: Analysed) -> Iterator[Diagnostic]:
    if workflow.origin == "agent" or len(workflow.with_known_ancestors) < len(workflow.steps):
        return
    guards: defaultdict[str | None, list[DeclaredStep]] = defaultdict(list)
    writers: dict[str, DeclaredStep] = {}
    for step in (it for it in workflow.steps.values() if it.fields.execution != "finalizer"):
        path = step.fields.write.path if step.fields.write else step.fields.read
        path = path and posixpath.normpath(path)
        if (writer := writers.get(path or "")) and _are_unordered(workflow, step, writer):
            if not (_appends(step) and _appends(writer)):
                yield _unordered(workflow, step, writer, f"which writes '{path}'")
        elif _acts_unasked(step) and (guard := _passed_guard(workflow, step, guards)):
            yield _unordered(workflow, step, guard, "so that could not stop it")
        if path and step.fields.write and not (step.fields.when or "{" in path):
            writers[path] = step
        if _is_safeguard(step):
            guards[step.parent].append(step)
        if step.role == "entry":
            yield from _check_group(workflow, step)


def _appends(step: DeclaredStep) -> bool:
    return bool(step.fields.write and step.fields.write.append)


def _is_safeguard(step: DeclaredStep) -> bool:
    return step.fields.execution == "guard" or (step.is_gated and not step.acts)


def _acts_unasked(step: DeclaredStep) -> bool:
    """In the long spelling every dependency is written, so one that is left out is meant."""
    fields = step.fields
    if step.role == "with" and step.used:
        return any(each.writes_directly for each in step.used.workflow.step_list)
    is_read = fields.read or fields.list or (fields.uses_service and not fields.service_method)
    is_get = fields.http and not step.has_unsafe_request
    return step.is_short and step.acts and not (is_read or is_get or fields.confirm)


def _passed_guard(
    workflow: Analysed, step: DeclaredStep, guards: dict[str | None, list[DeclaredStep]]
) -> DeclaredStep | None:
    """A gate or a guard above the step, or above its groups, of which its author said nothing."""
    around = (step, *workflow.entries_around(step))
    for each in around:
        implied = (*each.inferred, join_of(each.parent or "", 0))
        if any(name not in implied for name in each.fields.depends_on):
            break
        for guard in reversed(guards.get(each.parent, ())):
            is_passed = (guard.is_short or step.is_short) and _are_unordered(workflow, step, guard)
            if is_passed and not exclude_each_other(workflow, around, guard):
                return guard
    return None


def _are_unordered(workflow: Workflow, step: DeclaredStep, other: DeclaredStep) -> bool:
    dag = workflow.dag
    return not (
        dag.is_ancestor(other.name, of=step.name) or dag.is_ancestor(step.name, of=other.name)
    )


def _unordered(workflow: Workflow, step: DeclaredStep, other: DeclaredStep, why: str) -> Diagnostic:
    around = (step, *workflow.entries_around(step))
    step, name = next((it for it in around if it.may_wait_for(other)), step), own_name(other.name)
    rule = " and 'trigger_rule: none_failed'" if other.fields.when else ""  # It may be skipped.
    fault = step.fault(
        Code.ORDER_NOT_STATED,
        step.place(on_key=True),
        f"it does not wait for '{other.name}', {why}",
        f"A step waits only for what it reads. Add 'depends_on: [{name}]'{rule}, or move it above.",
    )
    fix = AddItem(step.place("depends_on"), name)
    return fault.fixed_by(fix) if step.may_wait_for(other) and not rule else fault


def _check_group(workflow: Workflow, entry: DeclaredStep) -> Iterator[Diagnostic]:
    """What one of its steps reads must not skip its other safeguards and effects unseen."""
    dag, steps = workflow.dag, workflow.steps
    own = {read.name for read in workflow.reads_of(entry)}
    for name in (it for it in entry.inferred if it not in (*entry.optional, *own)):
        others = [it for it in workflow.counted(entry.name) if it != name]
        conditional = (it for it in (name, *dag.ancestors(name)) if steps[it].fields.when)
        if all(any(it == o or dag.is_ancestor(it, of=o) for o in others) for it in conditional):
            continue
        own_steps = (it for it in steps.values() if not it.is_undo)
        members = [it for it in own_steps if entry in workflow.entries_around(it)]
        readers = [it.name for it in members if any(r.name == name for r in workflow.reads_of(it))]
        for member in (it for it in members if it.acts or _is_safeguard(it)):
            if not any(it == member.name or dag.is_ancestor(it, of=member.name) for it in readers):
                message = f"it reads '{name}', and would be skipped with it, '{member.name}' too"
                hint = f"Give the read a fallback. If that is meant, add 'depends_on: [{name}]'."
                yield entry.fault(Code.ORDER_NOT_STATED, entry.inferred[name], message, hint)
                break
