"""What a person must have approved for a set of conditions to hold."""

from collections.abc import Iterable

from realm_compiler.choices import verdict_on
from realm_compiler.flows.expressions import Lookup
from realm_compiler.flows.values import Approval
from realm_grammar import expressions as ex
from realm_grammar.conditions import compiled, holds
from realm_grammar.deciding import combined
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
        data: Json = answer
        for key in reversed(segments):
            data = {key: data}

        def test(node: ex.Expression) -> bool | None:
            is_known = all(path.segments == segments for path in ex.paths_in(node))
            return holds(node, data, []) if is_known else None

        return any(combined(tree, test) is False for tree in trees)

    if not stops(ex.MISSING):
        return False
    if (gate := approval.gate) is None:
        return stops(False)
    if gate.on_expiry == "settle_default" and not stops(gate.default_choice):
        return False
    if refusals := [choice for choice in gate.choices if verdict_on(choice) == "no"]:
        return all(map(stops, refusals))
    return any(stops(choice) for choice in gate.choices if verdict_on(choice) != "yes")
