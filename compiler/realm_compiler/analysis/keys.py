"""The type of `value[key]`."""

from typing import TYPE_CHECKING

from realm_compiler.schemas.types import ANY, Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.expressions import Index
from realm_grammar.spelling import nearest

if TYPE_CHECKING:
    from realm_compiler.analysis.references import References

_TEXT = Type.of({"type": "string"})


def values_of(owner: Type) -> Type:
    """Any member of a map. The empty name stands for those that it does not declare."""
    return Type.either([found.type for name in [*owner.names, ""] if (found := owner.member(name))])


def field_of(references: "References", owner: Type, name: str, at: ex.Expression) -> Type:
    if member := owner.member(name):
        return member.type
    hint = f"It has {', '.join(owner.names[:20])}." if owner.names else "It has no fields."
    _refuse(references, at, f"{owner} has no '{name}'", hint, nearest(name, owner.names))
    return ANY


def indexed(references: "References", node: Index, owner: Type, key: Type) -> Type:
    match node.key:
        case ex.Literal(str(name)):
            return field_of(references, owner, name, node.key)
        case ex.Literal(int(place)) if str(place) in owner.added:
            return owner.added[str(place)].type
    found = []
    if "array" in owner.kinds and "number" in key.kinds:
        found.append(owner.element)
    if "object" in owner.kinds and key.kinds & {"string", "number"}:
        found.append(values_of(owner))
    if "string" in owner.kinds and "number" in key.kinds:
        found.append(_TEXT)
    if not found:
        hint = "Index a list with a number, and a map with text."
        _refuse(references, node.key, f"{owner} cannot be indexed with {key}", hint)
    return Type.either(found)


def _refuse(
    references: "References", at: ex.Expression, why: str, hint: str, guess: str | None = None
) -> None:
    is_map = references.dialect == "input_map"
    code = Code.INPUT_MAP_PATH_UNRESOLVABLE if is_map else Code.UNKNOWN_FIELD
    references.report(code, (at.start, at.end), f"in '{references.label}', {why}", hint, guess)
