"""The type of `value[key]`, in a template or in the path of an input map."""

from dataclasses import replace
from typing import TYPE_CHECKING

from realm_compiler.schemas.types import ANY, Type
from realm_grammar import expressions as ex
from realm_grammar.codes import Code
from realm_grammar.keyed_paths import keyed
from realm_grammar.spelling import nearest
from realm_grammar.templates.nodes import Index

if TYPE_CHECKING:
    from realm_compiler.analysis.references import References, Scope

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
    if "string" in owner.kinds and "number" in key.kinds and references.dialect != "input_map":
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


def path_type(references: "References", text: str, scope: "Scope", *, may_be_absent: bool) -> Type:
    """For the path of an input map, whose brackets may also be part of a field's name."""

    def typed(node: ex.Expression) -> Type:
        if isinstance(node, Index):
            return indexed(references, node, typed(node.operand), typed(node.key))
        if isinstance(node, ex.Literal):
            return Type.constant(node.value)
        assert isinstance(node, ex.Path)
        return references.type_of(node, scope, may_be_absent=may_be_absent)

    path, node, faults = ex.dotted_path(text), keyed(text), references.faults
    before, plain = len(faults), typed(path)
    may_be_name = all(fault.severity != "error" for fault in faults[before:])
    if node is None and not may_be_name and "[" in text:
        hint = "A key in brackets is a number, quoted text or a path. Calculate in a $template."
        faults[-1] = replace(faults[-1], hint=hint)
    if node is None or (may_be_name and plain is not ANY):
        return plain
    del faults[before:]
    type = typed(node)
    if not may_be_name:
        return type
    # The schema is open, so such a field may exist.
    faults[before:] = [replace(fault, severity="warn") for fault in faults[before:]]
    return type if "array" in type.kinds else ANY
