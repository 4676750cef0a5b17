"""No step asks for things that cannot all be so, by itself or together with its ancestors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, pairwise, product

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.certainty import NEEDS_A_FAILURE, Address
from realm_compiler.analysis.references import Scope
from realm_compiler.analysis.template_types import Typer
from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.schemas.types import Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.conditions import conjuncts
from realm_grammar.diagnostics import Diagnostic, Place
from realm_grammar.values import Json, compact

_OF_VALUES = ("==", "!=", "<", "<=", ">", ">=")
_MOST_COMPARED = 32
"""Of different demands on one value. More are not compared, which keeps the work linear."""


@dataclass(frozen=True)
class _Demand:
    """What a value must be for a step to run."""

    address: Address
    operator: str
    text: str
    literal: Json = field(compare=False)
    place: Place = field(compare=False)

    def allows(self, value: Json) -> bool:
        if self.operator == "is":
            return ex.truthy(value) is self.literal
        return ex.compare(self.operator, value, self.literal)

    @property
    def needs_failure(self) -> bool:
        is_outcome = self.address[::2] == ("$settlement", "failed")
        return is_outcome and self.allows(True) and not self.allows(False)


def check_reachability(workflow: Analysed) -> Iterator[Diagnostic]:
    steps = [workflow.steps[name] for name in workflow.order or ()]
    tested = {step.name: workflow.once(step, _addresses_tested) for step in steps}
    counts = Counter(chain.from_iterable(tested.values()))
    # A demand can clash only with another on the same value, or if it is about a failure.
    demands = {
        step.name: workflow.once(step, _demands)
        if step.fields.trigger_rule
        or any(counts[it] > 1 or it[0] == "$settlement" for it in tested[step.name])
        else []
        for step in steps
    }
    rivals = _rivals(workflow, demands)
    ruled_out: dict[str, int] = {}
    dead: set[str] = set()
    for step in steps:
        name, rule = step.name, step.fields.trigger_rule or "all_success"
        needed = workflow.counted(name) if rule == "all_success" else ()
        needed = needed[:1] if step.role == "end" else needed
        ruled_out[name] = 0
        for bits in (*rivals[name].values(), *(ruled_out[other] for other in needed)):
            ruled_out[name] |= bits
        if "trigger_rule" in step.damaged:
            ruled_out[name] = 0
        elif not dead.isdisjoint(needed):
            dead.add(name)
        elif fault := (
            _why_dead(workflow, step, demands[name], rivals[name], ruled_out)
            or _cannot_all_fail(workflow, step, rivals)
        ):
            dead.add(name)
            yield fault


def _cannot_all_fail(
    workflow: Analysed, step: DeclaredStep, rivals: dict[str, dict[_Demand, int]]
) -> Diagnostic | None:
    if step.fields.trigger_rule != "all_failed":
        return None
    dependencies = workflow.counted(step.name)
    awaited = sum(map(workflow.certainty.bit, set(dependencies)))
    for name in dependencies:
        for demand, bits in rivals[name].items():
            clash = bits & awaited & ~workflow.certainty.bit(name)
            if clash and not demand.needs_failure:
                other = workflow.dag.names[clash.bit_length() - 1]
                message = (
                    f"can never run: '{name}' and '{other}' exclude each other, so cannot both fail"
                )
                place, hint = step.place("trigger_rule"), "Set 'trigger_rule' to one_failed."
                return step.fault(Code.STEP_NEVER_RUNS, place, message, hint)
    return None


def _why_dead(
    workflow: Analysed,
    step: DeclaredStep,
    demands: list[_Demand],
    rivals: dict[_Demand, int],
    ruled_out: dict[str, int],
) -> Diagnostic | None:
    def dead(place: Place, why: str, hint: str) -> Diagnostic:
        verb = "pass" if "abort_unless" in place.path[len(step.path) :] else "run"
        return step.fault(Code.STEP_NEVER_RUNS, place, f"can never {verb}: {why}", hint)

    for index, demand in enumerate(demands[:_MOST_COMPARED]):
        alike = [other for other in demands[: index + 1] if other.address == demand.address]
        if len(alike) > 1 and not _can_all_hold(alike):
            why = f"its conditions on '{'.'.join(demand.address)}' contradict each other"
            return dead(demand.place, why, "All of a list must hold. For either, use 'or' or 'in'.")
    failed = {demand.address[1] for demand in demands if demand.needs_failure}
    for demand in demands:
        if demand.address[0] in failed and not demand.allows(ex.MISSING):
            why = f"it needs '{demand.address[0]}' to have failed, and a failed step has no output"
            return dead(demand.place, why, "Remove this condition, or change 'trigger_rule'.")
    clash = ruled_out[step.name] & workflow.certainty.completed[step.name]
    if not clash:
        return None
    position = clash.bit_length() - 1
    other = workflow.dag.names[position]
    for demand, bits in rivals.items():
        if bits >> position & 1 and demand.address[0] == "$settlement":
            why = f"it needs '{other}' to have failed, but waits for it to complete"
            return dead(demand.place, why, "Set 'trigger_rule' to all_done or one_failed.")
        if bits >> position & 1:
            why = f"this cannot hold once '{other}' has completed, which needs the opposite"
            return dead(demand.place, why, "Correct the condition, or 'depends_on'.")
    rival = next(name for name in step.fields.depends_on if ruled_out.get(name, 0) >> position & 1)
    why = f"it waits for both '{rival}' and '{other}' to complete, and they exclude each other"
    if rival in step.inferred:
        hint = f"Give each read a fallback, as in '{rival}.FIELD or {other}.FIELD'."
        return dead(step.inferred[rival], why, hint)
    return dead(step.place("depends_on"), why, "Set 'trigger_rule' to one_success or none_failed.")


def _addresses_tested(workflow: Analysed, step: DeclaredStep) -> list[Address]:
    paths = (path for each in workflow.conditions[step.name] for path in ex.paths_in(each.tree))
    return [workflow.address(path.segments, step) for path in paths]


def _demands(workflow: Analysed, step: DeclaredStep) -> list[_Demand]:
    return list(_each_demand(workflow, step))


def _each_demand(workflow: Analysed, step: DeclaredStep) -> Iterator[_Demand]:
    rule, dependencies = step.fields.trigger_rule, workflow.counted(step.name)
    if rule == "all_failed" or (rule in NEEDS_A_FAILURE and len(dependencies) == 1):
        for name in dependencies:
            address: Address = ("$settlement", name, "failed")
            yield _Demand(address, "is", "true", True, step.place("trigger_rule"))
    for condition in workflow.conditions[step.name]:
        if condition.keys[0] in ("where", "repeat"):
            continue
        for node in conjuncts(condition.tree):
            if found := _simple_test(node):
                path, operator, literal = found
                place = step.place(*condition.keys, offsets=(node.start, node.end))
                address = workflow.address(path.segments, step)
                demand = _Demand(address, operator, compact(literal), literal, place)
                references = Typer(workflow, step, condition.keys, "condition")
                type = references.type_of(path, Scope(), may_be_absent=True)
                # One that is faulty even alone is reported as a path or a comparison.
                if not references.faults and _can_hold_alone(demand, type):
                    yield demand


def _can_hold_alone(demand: _Demand, type: Type) -> bool:
    if demand.operator in ("is", "!=", "not in") or demand.allows(None):
        return True
    if demand.operator == "in":
        return any(type.may_satisfy("==", value) for value in demand.literal)
    return type.may_satisfy(demand.operator, demand.literal)


def _simple_test(node: ex.Expression) -> tuple[ex.Path, str, Json] | None:
    match node:
        case ex.Path():
            return node, "is", True
        case ex.Not(ex.Path() as path):
            return path, "is", False
        case ex.Binary(operator, ex.Path() as path, ex.Literal(value)) if operator in _OF_VALUES:
            return path, operator, value
        case ex.Binary("in" | "not in" as operator, ex.Path() as path, ex.ListOf(items)):
            values = [item.value for item in items if isinstance(item, ex.Literal)]
            return (path, operator, values) if len(values) == len(items) <= _MOST_COMPARED else None
    return None


def _rivals(workflow: Analysed, demands: dict[str, list[_Demand]]) -> dict[str, dict[_Demand, int]]:
    """For each demand of each step, the steps that cannot have completed if it is met."""
    bit = workflow.certainty.bit
    makers: dict[Address, dict[_Demand, list[str]]] = {}
    for name, own in demands.items():
        for demand in own:
            makers.setdefault(demand.address, {}).setdefault(demand, []).append(name)
    against: dict[_Demand, int] = {}
    for address, made in makers.items():
        for pair in combinations(list(made)[:_MOST_COMPARED], 2) if len(made) > 1 else ():
            if not _can_all_hold(pair):
                for demand, other in (pair, pair[::-1]):
                    against[demand] = against.get(demand, 0) | sum(map(bit, set(made[other])))
        for demand in made:
            if demand.needs_failure and address[1] in workflow.steps:
                against[demand] = against.get(demand, 0) | bit(address[1])
    return {name: {d: against[d] for d in own if d in against} for name, own in demands.items()}


def exclude_each_other(
    workflow: Analysed, steps: Sequence[DeclaredStep], other: DeclaredStep
) -> bool:
    """Whether `other` asks something of a value that one of the steps rules out."""
    own = (demand for step in steps for demand in workflow.once(step, _demands))
    pairs = product(own, workflow.once(other, _demands))
    return any(a.address == b.address and not _can_all_hold((a, b)) for a, b in pairs)


def _can_all_hold(demands: Sequence[_Demand]) -> bool:
    values = samples([demand.literal for demand in demands])
    return any(all(d.allows(value) for d in demands) for value in values)


def samples(literals: list[Json]) -> list[Json]:
    """The named values, the numbers around them, and one value of every other kind."""
    named = [v for each in literals for v in (each if isinstance(each, list) else [each])]
    numbers = sorted({0, *(value for value in named if ex.json_type(value) == "number")})
    between = [(low + high) / 2 for low, high in pairwise(numbers) if -1e300 < low < high < 1e300]
    others = [numbers[0] * 2 - 1, numbers[-1] * 2 + 1, 0, "", True, False, [], None, ex.MISSING]
    return [*named, *between, *others]
