"""Which steps have surely completed when a step runs. Sets of steps are bits, to stay linear."""

from collections.abc import Collection
from functools import reduce
from operator import and_, or_
from typing import TypeAlias

from realm_compiler.declarations.parts import DeclaredStep
from realm_compiler.declarations.workflow import Workflow
from realm_grammar.expressions import paths_in

Address: TypeAlias = tuple[str, ...]
"""A value's path as a condition writes it: `run.params.x` or `step.x`."""

NEEDS_A_FAILURE = ("one_failed", "all_failed")


def with_prefixes(address: Address) -> list[Address]:
    """A test of a value is a test of all that holds it, and one of a settlement tests the step."""
    address = address[1:2] if address[0] == "$settlement" else address
    return [address[:length] for length in range(1, len(address) + 1)]


def _tested_by(workflow: Workflow, step: DeclaredStep) -> tuple[frozenset[Address], list[Address]]:
    """The values that decide whether it runs, and all that its conditions look at."""
    deciding, tested = set[Address](), list[Address]()
    for condition in workflow.conditions[step.name]:
        for path in paths_in(condition.tree):
            tested += (addresses := with_prefixes(workflow.address(path.segments, step)))
            if condition.keys[0] == "when":
                deciding.update(addresses[-1:])
    return frozenset(deciding), tested


class Certainty:
    def __init__(self, workflow: Workflow) -> None:
        self._steps = workflow.steps
        self._position = workflow.dag.position
        self.completed: dict[str, int] = {}
        self.conditional: set[str] = set()
        """The steps that a run in which nothing fails may skip."""
        self.recoverable = 0
        """A run may complete although one of these steps has failed."""
        self._tolerated: dict[str, int] = {}
        self._testers: dict[Address, list[str]] = {}
        self._own_tests: dict[str, frozenset[Address]] = {}
        self._implied: dict[str, int] = {}
        self._deciders: dict[str, frozenset[Address]] = {}
        """For each step, the nearest values that decide whether it runs."""
        for name in workflow.order or ():
            step = workflow.steps[name]
            rule = step.fields.trigger_rule or "all_success"
            waits_for = list(workflow.counted(name))
            # A group completes whenever it began and nothing failed, even if steps were skipped.
            self._follow(name, rule, waits_for[:1] if step.role == "end" else waits_for)
            if step.fields.recovers or rule == "one_success":
                self.recoverable |= workflow.dag.ancestor_bits(name)
            if step.fields.when is not None:
                self.conditional.add(name)
            self._own_tests[name], tested = workflow.once(step, _tested_by)
            for address in tested:
                self._testers.setdefault(address, []).append(name)
            self._deciders[name] = self._own_tests[name] or self._deciders[name]
        self._tester_bits: dict[Address, int] = {}

    def bit(self, name: str) -> int:
        return 1 << self._position[name]

    def may_lack_output(self, name: str, reader: str) -> bool:
        """Leaves out a step that is absent only if it failed far upstream of a tolerant rule."""
        if reader not in self.completed or self.completed[reader] & self.bit(name):
            return False
        return name in self.conditional or bool(self._tolerated[reader] & self.bit(name))

    def runs_whenever(self, entry: str, members: list[str]) -> set[str]:
        """The steps of a group that no condition or rule inside it can skip."""
        sure = {entry}
        for name in sorted(members, key=lambda name: self.completed.get(name, 0).bit_count()):
            step = self._steps[name]
            step = self._steps[step.fields.depends_on[0]] if step.role == "end" else step
            fields, counted = step.fields, set(step.fields.depends_on) - set(step.optional)
            follows = fields.trigger_rule in ("all_done", "none_failed") or (
                fields.trigger_rule not in NEEDS_A_FAILURE and sure.issuperset(counted)
            )
            if follows and fields.when is None:
                sure.add(name)
        return sure

    def is_told_apart(self, name: str, reader: str, tested: Collection[Address]) -> bool:
        """Whether `tested` or the reader's `when` reads what decides the step, or a later one."""
        own, deciders = self._own_tests[reader], self._deciders[name]
        if reader not in self._implied:
            self._implied[reader] = self._completed_before(own)
        implied = self._implied[reader] | self._completed_before(tested)
        return bool(implied & self.bit(name) or deciders & own or not deciders.isdisjoint(tested))

    def _completed_before(self, addresses: Collection[Address]) -> int:
        return reduce(or_, (self.completed.get(address[0], 0) for address in addresses), 0)

    def was_tested(self, address: Address, reader: str, *, by_reader: bool) -> bool:
        """Whether a condition that must have held for `reader` to run looks at this value."""
        if address not in self._tester_bits:
            self._tester_bits[address] = reduce(
                or_, map(self.bit, self._testers.get(address, ())), 0
            )
        among = self.completed.get(reader, 0) | (self.bit(reader) if by_reader and reader else 0)
        return bool(self._tester_bits[address] & among)

    def _follow(self, name: str, rule: str, dependencies: list[str]) -> None:
        ran = [self.completed[other] for other in dependencies]
        done = [bits | self.bit(other) for bits, other in zip(ran, dependencies, strict=True)]
        sure, combine = {
            "all_success": (done, or_),
            "one_success": (done, and_),
            "all_failed": (ran, or_),
            "one_failed": (ran, and_),
        }.get(rule, ([], or_))
        self.completed[name] = reduce(combine, sure) if sure else 0
        tolerated = [self._tolerated[other] for other in dependencies]
        if rule not in ("all_success", "none_failed"):
            tolerated += map(self.bit, dependencies)
        self._tolerated[name] = reduce(or_, tolerated, 0)
        passed_on = filter(None, (self._deciders[other] for other in dependencies))
        self._deciders[name] = (
            next(passed_on, frozenset()) if rule == "all_success" else frozenset()
        )
        if rule in NEEDS_A_FAILURE:
            self._deciders[name] = frozenset((other,) for other in dependencies)
        doubts = [other in self.conditional for other in dependencies]
        inherited = {"all_success": any, "one_success": all}.get(rule)
        if dependencies and (rule in NEEDS_A_FAILURE or (inherited and inherited(doubts))):
            self.conditional.add(name)
