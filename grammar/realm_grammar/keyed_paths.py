"""A path of an input map, whose keys may come from values, as in `files[index]`."""

from functools import lru_cache

from realm_grammar import expressions as ex
from realm_grammar.templates.expression_parser import parse_expression
from realm_grammar.templates.nodes import Index
from realm_grammar.values import Json


@lru_cache(maxsize=1024)
def keyed(text: str) -> ex.Expression | None:
    """The reading in which brackets hold keys, if there is one."""
    if "[" not in text:
        return None
    try:
        node = parse_expression(text, 0, len(text))
    except ex.SyntaxFault:
        return None
    return node if _is_path(node) else None


def _is_path(node: ex.Expression) -> bool:
    if isinstance(node, Index):
        return _is_path(node.operand) and (isinstance(node.key, ex.Literal) or _is_path(node.key))
    return isinstance(node, ex.Path)


def paths_of(text: str) -> list[ex.Path]:
    """All that the path may read."""
    node = keyed(text)
    return [ex.dotted_path(text), *(ex.paths_in(node) if node else ())]


def value_at(data: Json, text: str) -> Json:
    """The value, or MISSING. A field whose own name has the brackets comes first."""
    found = ex.lookup(data, text.split("."))
    return _value(data, node) if found is ex.MISSING and (node := keyed(text)) else found


def segments_at(data: Json, text: str) -> tuple[str, ...]:
    """The path with each key in brackets filled in. If a key is missing, the path of that."""
    node = keyed(text)
    return _segments(data, node) if node else tuple(text.split("."))


def _segments(data: Json, node: ex.Expression) -> tuple[str, ...]:
    if isinstance(node, ex.Path):
        return node.segments
    assert isinstance(node, Index)
    if (key := _value(data, node.key)) is ex.MISSING:
        return _segments(data, node.key)
    return (*_segments(data, node.operand), str(key))


def _value(data: Json, node: ex.Expression) -> Json:
    if isinstance(node, Index):
        return ex.item_at(_value(data, node.operand), _value(data, node.key))
    if isinstance(node, ex.Literal):
        return node.value
    assert isinstance(node, ex.Path)
    return ex.lookup(data, node.segments)
