"""Finds that two steps' conditions cannot both hold."""

from collections.abc import Iterator

from realm_compiler.program.readers import admits
from realm_grammar.expressions import Expression, Literal, Path, paths_in
from realm_grammar.values import Json


def are_exclusive(one: list[Expression], other: list[Expression]) -> bool:
    """Whether both test a value, and no value near those that they name would satisfy both."""
    first, second = ({it.segments for t in trees for it in paths_in(t)} for trees in (one, other))
    for path in first & second:
        values: list[Json] = []
        for named in (it for tree in (*one, *other) for it in _literals_beside(path, tree)):
            values += _values_near(named)
        if not any(admits([*one, *other], {path}, it) for it in values or (True, False)):
            return True
    return False


def _values_near(named: Json) -> tuple[Json, ...]:
    if isinstance(named, bool):
        return True, False
    if isinstance(named, int | float):
        return named - 1e-6, named, named + 1e-6
    return named, f"not {named}"


def _literals_beside(path: tuple[str, ...], node: Expression) -> Iterator[Json]:
    if any(isinstance(it, Path) and it.segments == path for it in node.children):
        yield from (it.value for it in node.children if isinstance(it, Literal))
    for child in node.children:
        yield from _literals_beside(path, child)
