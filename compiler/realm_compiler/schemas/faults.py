"""Everything that is wrong with a schema, each at its keyword."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from realm_compiler.schemas import dialect
from realm_compiler.schemas.dialect import FORMATS, KEYWORDS, SAME_VALUE, Path, children, target
from realm_grammar.spelling import nearest
from realm_grammar.values import Json, JsonObject, compact, why_unstorable

_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_Nodes = list[tuple[Path, JsonObject]]


@dataclass(frozen=True)
class SchemaFault:
    path: Path
    message: str
    hint: str | None = None
    on_key: bool = False
    did_you_mean: str | None = None
    severity: Literal["error", "warn"] = "error"


def schema_faults(schema: Json) -> list[SchemaFault]:
    """All errors of a schema, or its warnings if it has no error."""
    if not isinstance(schema, dict | bool):
        return [SchemaFault((), "it must be an object or a boolean", "Start with 'type: object'.")]
    if reason := why_unstorable(schema):
        return [SchemaFault((), reason, "Keep the schema to plain JSON within the limits.")]
    if isinstance(schema, bool):
        return []
    draft = dialect.draft_of(schema)
    if draft is None:
        hint = f"Remove it, or use one of {', '.join(KEYWORDS)}."
        return [SchemaFault(("$schema",), "'$schema' names an unsupported draft", hint)]
    nodes = list(dialect.walk(schema))
    faults = [fault for path, node in nodes for fault in _keyword_faults(path, node, draft)]
    faults += _loops(schema, nodes)
    # The validator looks into draft-07's `$defs` only where a reference leads.
    unread = [node["$defs"] for _, node in nodes if "$defs" in node and draft == dialect.DRAFT_7]
    if refusal := _refusal(schema) or next(filter(None, map(_definitions_refusal, unread)), None):
        found = [*_meta_faults(schema, draft), *_unusable(schema, nodes)]
        faults += found or ([] if faults else [SchemaFault((), refusal, "Correct the schema.")])
    first = {fault.path: fault for fault in reversed(faults)}
    return list(reversed(first.values())) or list(_untyped(schema, (), typed=False))


def _refusal(schema: Json) -> str | None:
    try:
        dialect.validator(compact(schema))
    except ValueError as error:
        return str(error).partition("\n")[0]
    return None


def _definitions_refusal(definitions: Json) -> str | None:
    import jsonschema_rs

    sound = jsonschema_rs.meta.is_valid({"$schema": dialect.DRAFT_7, "definitions": definitions})
    return None if sound else "'$defs' holds something that is not a schema"


def _keyword_faults(path: Path, node: JsonObject, draft: str) -> Iterator[SchemaFault]:
    for key, value in node.items():
        at = (*path, key)
        if key not in KEYWORDS[draft] and not key.startswith("x-"):
            yield _unknown(at, key, value, draft)
        elif key == "enum" and value == []:
            yield SchemaFault(at, "'enum' must not be empty", "List the allowed values.")
        elif key == "format" and isinstance(value, str) and value not in FORMATS:
            hint = f"Use one of {', '.join(sorted(FORMATS))}."
            yield SchemaFault(at, f"unknown format '{value}'", hint, False, nearest(value, FORMATS))
        elif key == "$ref" and str(value).startswith(("http://json-schema", "https://json-schema")):
            yield _bad_reference(at, value)


def _unknown(at: Path, key: str, value: Json, draft: str) -> SchemaFault:
    guess = None
    if other := next((name for name, known in KEYWORDS.items() if key in known), None):
        hint = f"It belongs to another draft: set '$schema: {other}'."
    elif isinstance(value, dict) and isinstance(value.get("type"), str):
        hint = f"If '{key}' is a property, put it under 'properties'."
    else:
        guess = nearest(key, KEYWORDS[draft])
        hint = f"Correct or remove it, or name it 'x-{key}' to keep it as a note."
    return SchemaFault(at, f"unknown keyword '{key}'", hint, True, guess)


def _meta_faults(schema: JsonObject, draft: str) -> Iterator[SchemaFault]:
    from jsonschema.validators import validator_for

    checker = validator_for({"$schema": draft})
    # Draft-07 predates `$defs`, which references may point into all the same.
    definitions = {"$defs": {"type": "object", "additionalProperties": {"$ref": "#"}}}
    meta = checker.META_SCHEMA
    if draft == dialect.DRAFT_7:
        meta = {**meta, "properties": meta["properties"] | definitions}
        del meta["$id"], meta["$schema"]
    pending = list(checker(meta).iter_errors(schema))
    for error in pending:
        deeper = [inner for inner in error.context or () if inner.relative_path]
        if deeper and error.absolute_path[-1] != "type":
            pending += deeper
            continue
        path = tuple(error.absolute_path)
        key = next((part for part in reversed(path) if isinstance(part, str)), "")
        if key == "type" and path[-2:-1] != ("properties",):
            message = f"'type' must be one of {', '.join(_TYPES)}"
            guess = nearest(str(error.instance), _TYPES)
            yield SchemaFault(path, message, "Name one of these types, as text.", False, guess)
        elif key == "required" and isinstance(error.instance, bool):
            hint = "List the names in 'required', beside 'properties'."
            yield SchemaFault(path, "'required' must be a list of property names", hint)
        else:
            yield SchemaFault(path, f"in '{key}', {error.message}", f"Correct '{key}'.")


def _bad_reference(at: Path, ref: str) -> SchemaFault:
    hint = "Define it under '$defs' and write '#/$defs/<name>'. Nothing is ever fetched."
    return SchemaFault(at, f"'$ref' points at '{ref}', which is not in this schema", hint)


def _unusable(schema: JsonObject, nodes: _Nodes) -> Iterator[SchemaFault]:
    anchors = {f"#{node['$anchor']}" for _, node in nodes if "$anchor" in node}
    for path, node in nodes:
        ref = node.get("$ref")
        if isinstance(ref, str) and ref not in anchors and target(schema, ref) is None:
            yield _bad_reference((*path, "$ref"), ref)
        patterns: dict[Path, Json] = {("pattern",): node.get("pattern")}
        if isinstance(named := node.get("patternProperties"), dict):
            patterns |= {("patternProperties", name): name for name in named}
        for steps, text in patterns.items():
            if isinstance(text, str) and _refusal({"pattern": text}):
                message = f"'{text}' is not a valid regular expression"
                yield SchemaFault(path + steps, message, "Use ECMA-262 syntax.", len(steps) > 1)


def _loops(schema: JsonObject, nodes: _Nodes) -> Iterator[SchemaFault]:
    refs = {id(node): path for path, node in nodes if "$ref" in node}
    if not refs:
        return
    graph: TopologicalSorter[int] = TopologicalSorter()
    for _, node in nodes:
        inner = [child for steps, child in children(node) if steps[0] in SAME_VALUE]
        graph.add(id(node), id(target(schema, node.get("$ref"))), *map(id, inner))
    try:
        graph.prepare()
    except CycleError as error:
        path = next(refs[member] for member in error.args[1] if member in refs)
        hint = "Refer back only from inside 'properties' or 'items'."
        yield SchemaFault((*path, "$ref"), "'$ref' leads back to itself for the same value", hint)


def _untyped(node: JsonObject, path: Path, typed: bool) -> Iterator[SchemaFault]:
    typed = typed or not node.keys().isdisjoint(("type", "enum", "const", "$ref", "allOf"))
    for kind, keywords in () if typed else dialect.BY_TYPE.items():
        if key := next((key for key in node if key in keywords), None):
            message = f"'{key}' is ignored for a value that is not of type {kind}"
            yield SchemaFault((*path, key), message, f"Add 'type: {kind}'.", True, None, "warn")
            typed = True
    for steps, child in children(node):
        inherits = steps[0] == "propertyNames" or (typed and steps[0] in SAME_VALUE)
        # A branch's properties refine ones that are typed beside it.
        refines = typed and not SAME_VALUE.isdisjoint(path)
        yield from _untyped(child, path + steps, inherits or refines)
