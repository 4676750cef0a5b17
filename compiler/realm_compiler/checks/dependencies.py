"""`depends_on` names real steps, and never leads back to where it started."""

from collections.abc import Iterator
from itertools import pairwise

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_compiler.program.names import own_name
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic

_LONGEST_CYCLE_SHOWN = 50


def check_dependencies_exist(workflow: Workflow) -> Iterator[Diagnostic]:
    for step in workflow.steps.values():
        for index, name in enumerate(step.fields.depends_on):
            if workflow.surely_lacks(name):
                made = workflow.template_uses.get(name)
                guess = made[-1] if made else workflow.nearest_step(name, step)
                if guess and guess in workflow.steps:
                    guess = workflow.steps[guess].parent or guess
                yield step.fault(
                    Code.UNKNOWN_DEPENDENCY,
                    step.place("depends_on", index),
                    f"depends_on references unknown step '{name}'",
                    "Define that step, or remove it from 'depends_on'.",
                    guess,
                )
            elif name in workflow.steps and not step.may_wait_for(workflow.steps[name]):
                message = f"depends_on references '{name}', across the edge of a group"
                place = step.place("depends_on", index)
                hint = "Let the group as a whole wait, or be waited for."
                yield step.fault(Code.UNKNOWN_DEPENDENCY, place, message, hint)
            elif name in workflow.steps and workflow.steps[name].fields.execution == "finalizer":
                message = f"depends on the finalizer '{name}', which runs only after the run ends"
                place, hint = step.place("depends_on", index), "Remove it from 'depends_on'."
                yield step.fault(Code.STEP_NEVER_RUNS, place, message, hint)


def check_no_cycles(workflow: Workflow) -> Iterator[Diagnostic]:
    """One report for each knot of steps that wait for each other."""
    if workflow.order is not None:
        return
    for cycle in _cycles(workflow):
        links = [(workflow.steps[name], other) for name, other in pairwise(cycle)]
        if any(other in step.inferred for step, other in links):
            yield _through_reads(workflow, [link for link in links if link[0].role != "end"])
            continue
        step, place = links[0][0], links[0][0].place_of_dependency(cycle[1])
        cycle = _as_written(workflow, cycle)
        if len(cycle) > _LONGEST_CYCLE_SHOWN:
            half = _LONGEST_CYCLE_SHOWN // 2
            cycle = [*cycle[:half], f"({len(cycle) - 2 * half:,} more)", *cycle[-half:]]
        yield step.fault(
            Code.DEPENDENCY_CYCLE,
            place,
            f"depends_on forms a cycle: {' → '.join(cycle)}",
            "Each of these steps waits for the next. Remove one of the dependencies.",
        )


def _through_reads(workflow: Workflow, links: list[tuple[DeclaredStep, str]]) -> Diagnostic:
    """A cycle that its author cannot see in `depends_on` is told link by link."""
    told = [
        f"'{step.shown_name}' {'reads' if other in step.inferred else 'depends on'} "
        f"'{workflow.steps[other].shown_name}'"
        for step, other in links
    ]
    if len(told) > _LONGEST_CYCLE_SHOWN:
        told[_LONGEST_CYCLE_SHOWN:] = [f"and {len(told) - _LONGEST_CYCLE_SHOWN:,} more"]
    step, other = next((step, other) for step, other in links if other in step.inferred)
    way_out = "To go back and forth, use a 'repeat' group."
    if workflow.repeat_around(step):
        way_out = f"For the round before, read 'previous.{own_name(other)}'."
    hint = f"A step waits for what it reads. {way_out}"
    message = f"its reads form a cycle: {', '.join(told)}"
    return step.fault(Code.DEPENDENCY_CYCLE, step.inferred[other], message, hint)


def _as_written(workflow: Workflow, cycle: list[str]) -> list[str]:
    """A group is named once, though the way leads from its end to its entry."""
    steps = (workflow.steps[name] for name in cycle[:-1])
    names = [step.shown_name or "" for step in steps if step.role != "end"]
    return [*names, names[0]]


def _cycles(workflow: Workflow) -> Iterator[list[str]]:
    """A shortest cycle through the first step of each knot, with that step at both ends."""
    import networkx

    dag = workflow.dag
    for knot in networkx.strongly_connected_components(dag.to_networkx()):
        first = min(knot, key=dag.position.__getitem__)
        if first in dag.dependencies[first]:
            yield [first, first]
        elif len(knot) > 1:
            # A second copy of the first step makes the cycle a path.
            waits: networkx.DiGraph[str | tuple[str]] = networkx.DiGraph()
            for name in sorted(knot, key=dag.position.__getitem__):
                others = (other for other in dag.dependencies[name] if other in knot)
                waits.add_edges_from((name, (o,) if o == first else o) for o in others)
            path = networkx.shortest_path(waits, first, (first,))
            yield [*map(str, path[:-1]), first]
