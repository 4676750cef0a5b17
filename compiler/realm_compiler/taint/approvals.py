"""What a person must have approved for a set of conditions to hold."""

from collections.abc import Iterable

from realm_compiler.program.readers import admits
from realm_compiler.program.settings import Gate
from realm_compiler.taint.expressions import Lookup
from realm_compiler.taint.values import Approval
from realm_grammar import expressions as ex
from realm_grammar.conditions import compiled
from realm_grammar.values import Json


def approved_by(conditions: Iterable[str], lookup: Lookup, *, of_element: bool = False) -> int:
    """The steps that came before each gate whose refusal makes one of the conditions false."""
    trees, covered = list(map(compiled, conditions)), 0
    for segments in {path.segments for tree in trees for path in ex.paths_in(tree)}:
        approval = lookup(segments).approval
        if (
            approval
            and (of_element or not approval.is_of_element)
            and _is_needed(approval, segments, trees)
        ):
            covered |= approval.covers
    return covered


def _is_needed(approval: Approval, segments: tuple[str, ...], trees: list[ex.Expression]) -> bool:
    def stops(answer: Json) -> bool:
        return not admits(trees, {segments}, answer)

    if not stops(ex.MISSING):
        return False
    if (gate := approval.gate) is None:
        return stops(False)
    if gate.on_expiry == "settle_default" and not stops(gate.default_choice):
        return False
    if refusals := [choice for choice in gate.choices if gate.refuses(choice)]:
        return all(map(stops, refusals))
    return any(map(stops, gate.choices))


def can_refuse(gate: Gate) -> bool:
    """Whether only a person's word lets a run go on past it."""
    is_unattended = gate.on_expiry == "settle_default" and not gate.refuses(
        str(gate.default_choice)
    )
    return any(map(gate.refuses, gate.choices)) and not is_unattended
