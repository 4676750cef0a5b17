"""It is known what each answer to a gate stops. Sets of steps are bits, to stay linear."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.certainty import NEEDS_A_FAILURE
from realm_compiler.analysis.references import Scope
from realm_compiler.analysis.template_types import Typer
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.program.names import own_name
from realm_compiler.program.readers import admits
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import paths_in

_Tests = dict[str, set[tuple[str, ...]]]
"""For each gate, the paths by which a step's conditions read its choice."""


def check_refusals(workflow: Analysed) -> Iterator[Diagnostic]:
    gates = [step for step in workflow.steps.values() if step.is_gated or step.used]
    if not gates or workflow.lost_steps or not workflow.all_steps_known:
        return
    if len(workflow.with_known_ancestors) < len(workflow.steps):
        return
    tests = {name: workflow.once(step, _tests_of) for name, step in workflow.steps.items()}
    unstated = {step.name: choices for step in gates if (choices := _unstated_choices(step))}
    for gate, follower in _untested(workflow, tests, unstated).items() if unstated else ():
        yield _must_state(workflow.steps[gate], unstated[gate], follower)
    yield from _cut_off(workflow, tests)


def _tests_of(workflow: Analysed, step: DeclaredStep) -> _Tests:
    """A used workflow stands for the gates in it."""
    tests: _Tests = {}
    for condition in workflow.conditions[step.name]:
        references = Typer(workflow, step, condition.keys, "condition")
        for path in paths_in(condition.tree) if condition.keys[0] != "where" else ():
            root = workflow.steps.get(workflow.step_named(path.segments[0], step))
            if gate := references.type_of(path, Scope(), may_be_absent=True).choice_of:
                tests.setdefault(root.name if root and root.used else gate, set()).add(
                    path.segments
                )
            elif root and root.repeat and root is not step and path.segments[1:] == ("converged",):
                tests = {name: set() for name in _tests_of(workflow, root)} | tests
    return tests


def _choices_admitted(workflow: Analysed, step: DeclaredStep, gate: str, tests: _Tests) -> set[str]:
    trees = [each.tree for each in workflow.conditions[step.name]]
    return {each for each in workflow.steps[gate].choices if admits(trees, tests[gate], each)}


def _unstated_choices(step: DeclaredStep) -> list[str]:
    """Those of a gate that leaves open which of them refuse."""
    if step.used:
        gates = (each.gate for each in step.used.workflow.step_list if each.gate)
        offered = [list(gate.choices) for gate in gates if gate.refusals is None]
    else:
        is_stated = step.gate and step.gate.refusals is not None
        offered = [] if is_stated or not step.gate else [step.choices]
    return next((each for each in offered if len(set(each) - {"reject"}) > 1), [])


def _untested(
    workflow: Analysed, tests: dict[str, _Tests], unstated: dict[str, list[str]]
) -> dict[str, str]:
    """Each of these gates, with the first step that would run whatever its answer is."""
    bit, steps = workflow.certainty.bit, workflow.steps
    found = {name: name for name in unstated if steps[name].gate_key == "confirm"}
    follows: dict[str, int] = {}
    rests: dict[str, int] = {}
    for name in workflow.order or ():
        step, earlier = steps[name], workflow.dag.dependencies[name]
        own = -1 if workflow.has_faulty_conditions(name) else sum(map(bit, tests[name]))
        if step.role == "end":
            is_list = steps[earlier[0]].fields.for_each is not None
            own = _settled_by_loop(workflow, step, tests[name]) | rests[earlier[0]]
            inside = () if is_list else (follows[each] for each in earlier)
            follows[name] = reduce(or_, inside, follows[earlier[0]])
            follows[name] |= bit(name) if name in unstated and not is_list else 0
            rests[name] = own
            continue
        entries = (rests[entry.name] for entry in workflow.entries_around(step))
        rests[name] = reduce(or_, entries, own | _inherited(step, {n: rests[n] for n in earlier}))
        reached = reduce(or_, (follows[each] for each in earlier), 0)
        follows[name] = reached | (bit(name) if name in unstated else 0)
        is_exempt = step.is_undo or step.fields.trigger_rule in ("all_done", *NEEDS_A_FAILURE)
        if (loose := reached & ~rests[name]) and not (is_exempt or step.role != "step"):
            found = {gate: name for gate in unstated if loose & bit(gate)} | found
    for name, step in steps.items():
        if "complete" in step.outcomes:
            at_top = reduce(
                or_, (follows[n] for n, each in steps.items() if each.group in (None, n))
            )
            found = {gate: name for gate in unstated if at_top & bit(gate)} | found
    return found


def _inherited(step: DeclaredStep, of_dependencies: dict[str, int]) -> int:
    """A step that runs after a skipped one rests on a test only where it joins two branches."""
    once = twice = needed = 0
    for name, bits in of_dependencies.items():
        once, twice = once | bits, twice | (once & bits)
        needed |= 0 if name in step.optional else bits
    is_strict = step.fields.trigger_rule in (None, "all_success", "one_success")
    return twice | needed if is_strict else twice


def _settled_by_loop(workflow: Analysed, end: DeclaredStep, tests: _Tests) -> int:
    """The gates on one of whose choices the loop's `until` insists."""
    insisted = (gate for gate in tests if len(_choices_admitted(workflow, end, gate, tests)) == 1)
    is_faulty = workflow.has_faulty_conditions(end.name)
    return -1 if is_faulty else sum(map(workflow.certainty.bit, insisted))


def _must_state(gate: DeclaredStep, choices: list[str], follower: str) -> Diagnostic:
    key, listed = "uses" if gate.used else gate.gate_key, ", ".join(choices)
    who = "the step" if follower == gate.name else f"'{follower}'"
    where = "the used workflow's gate" if gate.used else f"'{key.replace('trust', 'gate')}'"
    example = "reject" if "reject" in choices else "CHOICE"
    return gate.fault(
        Code.GATE_CHOICE_UNTESTED,
        gate.place(key, on_key=True),
        f"it does not say which of {listed} refuse, and {who} does not test the choice",
        f"Under {where}, list those that stop what follows, as in 'refusals: [{example}]'. "
        "Write 'refusals: []' if none does.",
    )


def _cut_off(workflow: Analysed, tests: dict[str, _Tests]) -> Iterator[Diagnostic]:
    """A step that is meant for a refusal, but waits for one that the refusal skips."""
    dag, bit, steps = workflow.dag, workflow.certainty.bit, workflow.steps
    deciding: dict[str, int] = {}
    for name, own in tests.items():
        for gate in own:
            deciding[gate] = deciding.get(gate, 0) | bit(name)
    in_any_case = sum(bit(name) for name in tests if steps[name].fields.trigger_rule == "all_done")
    for name, gate in ((name, gate) for name, own in tests.items() for gate in own):
        step, refusals = steps[name], set(steps[gate].refusals)
        if step.role == "end" or step.fields.trigger_rule not in (None, "all_success"):
            continue
        if (
            not refusals & _choices_admitted(workflow, step, gate, tests[name])
            or not tests[name][gate]
        ):
            continue
        for other in workflow.counted(name):
            between = (dag.ancestor_bits(other) | bit(other)) & ~dag.ancestor_bits(gate)
            is_after = dag.is_ancestor(gate, of=other) and steps[other].role == "step"
            if is_after and not between & (deciding[gate] | in_any_case):
                yield _never_runs(step, steps[other], steps[gate])
                break


def _never_runs(step: DeclaredStep, other: DeclaredStep, gate: DeclaredStep) -> Diagnostic:
    test = f"{own_name(gate.name)}.choice in [{', '.join(gate.choices)}]"
    return step.fault(
        Code.WHEN_BRANCH_SKIPPED,
        step.inferred.get(other.name) or step.place("depends_on"),
        f"it cannot run after '{gate.refusals[0]}', which skips '{other.name}' and so this step",
        f"Depend on '{own_name(gate.name)}' instead. If '{other.name}' is to run on every answer, "
        f"give it 'when: {test}'.",
    )
