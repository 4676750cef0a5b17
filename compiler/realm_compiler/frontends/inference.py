"""Makes each step depend on the steps that it reads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import StepRead, Workflow
from realm_compiler.program.dag import Dag
from realm_compiler.program.names import is_let, join_of
from realm_grammar.diagnostics import Place
from realm_grammar.expressions import Path


class _Wait(NamedTuple):
    place: Place
    has_fallback: bool


def with_inferred(workflow: Workflow, earlier: Workflow | None = None) -> Workflow:
    """A step that is reached already through `depends_on` is not added, so no rule changes."""
    spared = _spared(workflow, earlier) if earlier else {}
    workflow.known_reads.update(spared)
    waits = _waits(workflow)
    if not waits:
        return workflow
    written = workflow.dag.dependencies
    whole = Dag({name: [*others, *waits.get(name, ())] for name, others in written.items()})
    needed = {
        name: [other for other, wait in own.items() if not wait.has_fallback]
        for name, own in waits.items()
    }
    # A read with no fallback must be skipped with its step, so only such links can stand for it.
    firm = Dag({name: [*others, *needed.get(name, ())] for name, others in written.items()})
    steps = dict(workflow.steps)
    for name, own in waits.items():
        new = {
            other: wait
            for other, wait in own.items()
            if not (
                _is_reached(other, [*written[name], *needed[name]], whole)
                if wait.has_fallback
                else _is_reached(other, written[name], firm)
            )
        }
        if new:
            was = earlier.steps[name] if earlier and name in spared else None
            steps[name] = _depending_on(steps[name], new, was)
    return replace(workflow, steps=steps)


def _spared(
    workflow: Workflow, earlier: Workflow
) -> dict[str, tuple[DeclaredStep, list[StepRead]]]:
    """The reads of the steps that an edit left alone, if every name still means the same."""

    def names(of: Workflow) -> object:
        steps = of.steps.values()
        return [
            (it.name, it.fields.item_name, not it.fields.for_each, not it.repeat) for it in steps
        ]

    known = earlier.known_reads.items() if names(workflow) == names(earlier) else ()
    return {name: reads for name, reads in known if workflow.steps.get(name) is reads[0]}


def _is_reached(name: str, dependencies: Sequence[str], dag: Dag) -> bool:
    return not dag.has_cycle and any(dag.is_ancestor(name, of=other) for other in dependencies)


def _waits(workflow: Workflow) -> dict[str, dict[str, _Wait]]:
    """For each step, those that it reads and does not name. A group waits for its steps' reads."""
    waits: dict[str, dict[str, _Wait]] = {}
    for reader in workflow.steps.values():
        # An undo waits for nothing, so its step waits for each `let` that the undo reads.
        own_step = workflow.steps.get(reader.undoes, reader) if reader.undoes else reader
        if own_step.fields.execution == "finalizer" or "depends_on" in own_step.damaged:
            continue
        for read in workflow.reads_of(reader):
            other = workflow.steps.get(read.name)
            if other is None or other.fields.execution == "finalizer" or other is reader:
                continue
            if read.name in own_step.fields.depends_on or (reader.is_undo and other.role != "let"):
                continue
            around = (own_step, *workflow.entries_around(reader))
            waiter = next(each for each in around if each.may_wait_for(other))
            if read.name in waiter.fields.depends_on or read.name == waiter.shown_name:
                continue
            place = reader.place(*read.keys, offsets=(read.path.start, read.path.end))
            own = waits.setdefault(waiter.name, {})
            if read.name not in own or own[read.name].has_fallback:
                has_fallback = read.has_fallback and not _is_for_a_blank(other, read.path)
                own[read.name] = _Wait(place, has_fallback)
    return waits


def _is_for_a_blank(gate: DeclaredStep, path: Path) -> bool:
    """A fallback for a note or a form that may be blank does not say that nobody need be asked."""
    is_always_asked = gate.is_gated and not gate.fields.when
    return is_always_asked and not {"note", "data"}.isdisjoint(path.segments)


def _depending_on(
    step: DeclaredStep, new: dict[str, _Wait], was: DeclaredStep | None
) -> DeclaredStep:
    """`was` is what came of the same step before an edit. To keep it spares its checks."""
    fields, entry = step.fields, step.parent and join_of(step.parent, 0)
    written = [name for name in fields.depends_on if name != entry]
    # A step that waits only for a `let` is still one of the first steps of its group.
    kept = fields.depends_on if all(map(is_let, new)) else written
    # A rule such as `one_success` is about the steps that its author listed.
    if fields.trigger_rule not in (None, "all_success", "none_failed", "all_done"):
        optional = list(new)
    elif fields.trigger_rule in (None, "all_success"):
        optional = [name for name, wait in new.items() if wait.has_fallback]
    else:
        optional = []
    inferred = {name: wait.place for name, wait in new.items()}
    if was and (was.inferred, was.optional) == (inferred, tuple(optional)):
        return was
    return replace(
        step,
        fields=fields.model_copy(update={"depends_on": [*kept, *new]}),
        inferred=inferred,
        optional=tuple(optional),
    )
