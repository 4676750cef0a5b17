"""No part of a `when` is meant for just those runs in which the step is skipped anyway."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from realm_compiler.analysis.analysed import Analysed
from realm_compiler.analysis.certainty import Address
from realm_compiler.checks.reachability import samples
from realm_compiler.declarations.parts import DeclaredStep
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, KeyPath, SetValue
from realm_grammar.syntax.printing import canonical
from realm_grammar.values import Json

_MOST_WAYS = _MOST_TESTS = 16
_MOST_ANCESTORS = 4
"""Larger conditions and further ancestors are not looked at, which keeps the work linear."""
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!="}


@dataclass(frozen=True, eq=False)
class _Test:
    """A demand on one value."""

    subject: Address
    operator: str
    literal: Json
    holds: bool = True
    at: tuple[KeyPath, ex.Expression] | None = None

    def allows(self, value: Json) -> bool:
        if self.operator == "is":
            return ex.truthy(value) is self.holds
        return ex.compare(self.operator, value, self.literal) is self.holds


_Ways = list[tuple[_Test, ...]]
"""A condition holds if all tests of one of its ways do."""


class _TooLarge(Exception):
    pass


def check_skipped_branches(workflow: Analysed) -> Iterator[Diagnostic]:
    certainty = workflow.certainty
    deciders: dict[Address, int] = {}
    for name in workflow.order or ():
        step = workflow.steps[name]
        ways = workflow.once(step, _ways_of_step)
        if len(ways) > 1:
            workflow.cache.resting_on_conditions.add(step.name)
        subjects = {test.subject for way in ways for test in way}
        rivals = 0
        for subject in subjects:
            rivals |= deciders.get(subject, 0) if len(ways) > 1 else 0
            deciders[subject] = deciders.get(subject, 0) | certainty.bit(name)
            if (read := _step_read(subject)) in certainty.conditional:
                rivals |= certainty.bit(read)
        is_done = name in workflow.cache.untouched or "trigger_rule" in step.damaged
        rivals &= 0 if is_done else certainty.completed[name]
        for _ in range(min(_MOST_ANCESTORS, rivals.bit_count())):
            other = workflow.steps[workflow.dag.names[rivals.bit_length() - 1]]
            rivals ^= certainty.bit(other.name)
            # A lone way that contradicts an ancestor's condition is a step that never runs.
            needed = (workflow.once(other, _ways_of_step) if len(ways) > 1 else None) or [()]
            if other.group == step.group and (dead := _dead_test(ways, other, needed)):
                yield _fault(step, other, *dead)
                break


def _step_read(subject: Address) -> str:
    return subject[1] if subject[0] == "$settlement" and subject[1:] else subject[0]


def _dead_test(
    ways: _Ways, other: DeclaredStep, needed: _Ways
) -> tuple[KeyPath, ex.Expression] | None:
    """A test that could hold, but in no run in which `other` completed."""
    known = (other.name,), ("$settlement", other.name), (other.name, "choice")
    if needed == [()] and not any(test.subject in known for way in ways for test in way):
        return None
    facts = [_Test((other.name,), "!=", None), _Test(("$settlement", other.name), "!=", None)]
    facts += [replace(fact, operator="is") for fact in facts]
    if other.is_gated:
        facts += [_Test((other.name, "choice"), op, None) for op in ("!=", "is")]
    possible = [way for way in ways if _can_all_hold(way)]
    live = [way for way in possible if any(_can_all_hold((*way, *facts, *n)) for n in needed)]
    useful = {test for way in live for test in way}
    dead = [test for way in possible for test in way if test not in useful]
    alone = (t for t in dead if not any(_can_all_hold((t, *facts, *n)) for n in needed))
    return next(alone, dead[0]).at if dead else None


def _fault(
    step: DeclaredStep, other: DeclaredStep, keys: KeyPath, node: ex.Expression
) -> Diagnostic:
    hint = "Add 'trigger_rule: none_failed', so that it runs after a skipped step too."
    if step.fields.execution == "guard":
        hint = "Make the guard depend on a step that has 'trigger_rule: none_failed'."
    fault = step.fault(
        Code.WHEN_BRANCH_SKIPPED,
        step.place(*keys, offsets=(node.start, node.end)),
        f"this part of 'when' never takes effect: where it applies, '{other.shown_name}' "
        "is skipped, and this step with it",
        hint,
    )
    has_rule = step.fields.trigger_rule or step.fields.execution == "guard"
    return (
        fault if has_rule else fault.fixed_by(SetValue(step.place("trigger_rule"), "none_failed"))
    )


def _ways_of_step(workflow: Analysed, step: DeclaredStep) -> _Ways:
    """None at all if there is no `when`, or too large a one."""
    address = partial(workflow.address, reader=step)
    whens = [each for each in workflow.conditions[step.name] if each.keys[0] == "when"]
    ways: _Ways = [()] if whens else []
    try:
        for condition in whens:
            ways = _both(ways, _ways(condition.tree, True, condition.keys, address))
    except _TooLarge:
        return []
    return ways


def _both(first: _Ways, second: _Ways) -> _Ways:
    ways = [one + other for one in first for other in second]
    if len(ways) > _MOST_WAYS or any(len(way) > _MOST_TESTS for way in ways):
        raise _TooLarge
    return ways


def _ways(
    node: ex.Expression, holds: bool, keys: KeyPath, address: Callable[[Address], Address]
) -> _Ways:
    def subject(side: ex.Expression) -> Address:
        if isinstance(side, ex.Filter) and side.name in ("length", "count"):
            return ("$len", *subject(side.operand))
        return address(side.segments) if isinstance(side, ex.Path) else ("$", canonical(side))

    test = partial(_Test, holds=holds, at=(keys, node))
    match node:
        case ex.Not(operand):
            return _ways(operand, not holds, keys, address)
        case ex.Binary("and" | "or" as operator, left, right):
            first, second = (_ways(side, holds, keys, address) for side in (left, right))
            is_either = (operator == "or") is holds
            return _both(first + second, [()]) if is_either else _both(first, second)
        case ex.Binary(operator, left, ex.Literal(value)) if operator in _MIRRORED:
            return [(test(subject(left), operator, value),)]
        case ex.Binary("in" | "not in" as operator, left, ex.ListOf(items)):
            values = [item.value for item in items if isinstance(item, ex.Literal)]
            if len(values) == len(items) <= _MOST_TESTS:
                if operator == "in" and holds and None in values:
                    return [(test(subject(left), "==", value),) for value in values]
                return [(test(subject(left), operator, values),)]
        case ex.Binary(operator, left, right) if operator in _MIRRORED:
            # Two values are compared as their difference is with zero.
            low, high = sorted((subject(left), subject(right)))
            operator = operator if low == subject(left) else _MIRRORED[operator]
            return [(test(("$less", *low, "$", *high), operator, 0),)]
    if isinstance(node, ex.Binary):
        whole = ("$test", *subject(node.left), node.operator, *subject(node.right))
        return [(test(whole, "is", None),)]
    return [(test(subject(node), "is", None),)]


def _can_all_hold(tests: Sequence[_Test]) -> bool:
    by_subject: dict[Address, list[_Test]] = {}
    for test in tests:
        by_subject.setdefault(test.subject, []).append(test)
    return all(
        any(
            all(test.allows(value) for test in alike)
            for value in samples([t.literal for t in alike])
        )
        for alike in by_subject.values()
        if len(alike) > 1
    )
