"""Everything that is wrong with a schema, each at its keyword."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from realm_compiler.schemas import dialect, formats
from realm_compiler.schemas.dialect import KEYWORDS, SAME_VALUE, Path, children
from realm_compiler.schemas.patterns import pattern_fault
from realm_compiler.schemas.references import Outline, at, outline
from realm_compiler.schemas.translation import respell, sole_type
from realm_compiler.schemas.validators import UNREAD, validator
from realm_grammar.spelling import nearest, within_few_edits
from realm_grammar.values import Json, JsonObject, compact, thaw, why_unstorable

_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_BORROWED: dict[str, tuple[tuple[type, ...], str]] = {
    "nullable": ((bool,), "true or false"),
    "id": ((str,), "text"),
    "discriminator": ((dict, str), "a map with 'propertyName'"),
    "components": ((dict,), "a map with 'schemas'"),
    "multiple_of": ((int, float), "a number"),
    **dict.fromkeys(formats.BOUNDS, ((int, float, str), "a number or text")),
}
"""Keywords from outside the standard that are heeded, with what each takes."""
_TYPING = ("type", "enum", "const", "$ref", "allOf")
_KIND_OF = {key: kind for kind, keywords in dialect.BY_TYPE.items() for key in keywords}
_KIND_OF |= dict.fromkeys(("prefixItems", "minContains", "maxContains"), "array")
_KIND_OF |= dict.fromkeys(("dependentRequired", "dependentSchemas"), "object")
_KIND_OF |= dict.fromkeys((*formats.BOUNDS, "multiple_of"), "number")
_IDLE_ELSEWHERE = ("additionalProperties", "uniqueItems")
"""Habits, which no author expects to refuse a value of another type."""
_NEEDS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_NEEDS["contentSchema"] = "contentMediaType"
_UNCHECKED_ENCODINGS = ("base16", "base32", "hex", "quoted-printable")


@dataclass(frozen=True)
class SchemaFault:
    path: Path
    message: str
    hint: str | None = None
    on_key: bool = False
    did_you_mean: str | None = None
    severity: Literal["error", "warn"] = "error"
    """With `warn`, the schema can be used but a keyword checks nothing. That is borne in the
    schema of a tool or an adapter, which the author of a workflow cannot mend."""
    lacks_type: str | None = None
    """The `type` that would make the keyword count."""


def schema_faults(schema: Json) -> list[SchemaFault]:
    """All errors of a schema, or else the keywords in it that check nothing."""
    if not isinstance(schema, dict | bool):
        return [SchemaFault((), "it must be an object or a boolean", "Start with 'type: object'.")]
    if reason := why_unstorable(schema):
        return [SchemaFault((), reason, "Keep the schema to plain JSON within the limits.")]
    if isinstance(schema, bool):
        return []
    if dialect.draft_of(schema) is None:
        drafts = f"{dialect.DRAFT_7}, {dialect.DRAFT_2019}, {dialect.DRAFT_2020}"
        hint = f"Remove it, or use one of {drafts}."
        return [SchemaFault(("$schema",), "'$schema' names an unsupported draft", hint)]
    found = outline(schema)
    faults = [*_keyword_faults(schema, found), *_loops(found), *_pattern_faults(found)]
    refusal = _refusal(schema)
    # The validator looks into `components` only where a reference leads.
    if refusal or "components" in schema:
        faults += (fault for each in found.nodes.items() for fault in _meta_faults(*each))
        faults += _dangling_references(found)
    errors = [fault for fault in faults if fault.severity == "error"]
    if refusal and not errors:
        return [SchemaFault((), refusal, "Correct the schema.")]
    # The whole value is an object, unless its keywords are those of another type.
    is_object = all(_KIND_OF.get(key, "object") == "object" for key in schema)
    first = {fault.path: fault for fault in reversed(errors)}
    return list(reversed(first.values())) or [*faults, *_untyped(schema, (), is_object, found)]


def _refusal(schema: Json) -> str | None:
    try:
        validator(compact(schema))
    except ValueError as error:
        return str(error).partition("\n")[0]
    return None


def _keyword_faults(schema: JsonObject, found: Outline) -> Iterator[SchemaFault]:
    holders = {place[:end] for place in found.links.values() for end in range(1, len(place) + 1)}
    used = {key for node in found.nodes.values() for key in node}
    for path, node in found.nodes.items():
        if path and _is_in_a_note(path, found):
            continue
        for key, value in node.items():
            here = (*path, key)
            if key in _BORROWED:
                yield from _borrowed_faults(here, key, node)
            elif key not in KEYWORDS:
                if not (_is_note(key, value) or here in holders):
                    yield _unknown(here, key, value, is_published="$schema" in schema)
            elif key == "enum" and value == []:
                yield SchemaFault(here, "'enum' must not be empty", "List the allowed values.")
            elif key == "format" and isinstance(value, str) and value not in formats.KNOWN:
                yield from _unknown_format(here, value, node)
            elif key == "$ref" and "://json-schema" in str(value) and path not in found.links:
                yield _bad_reference(here, value)
            elif key == "$recursiveRef" and used & {"prefixItems", "$dynamicRef"}:
                message = "'$recursiveRef' cannot be used with the keywords of draft 2020-12"
                yield SchemaFault(here, message, "Use '$dynamicRef'.", True)
            elif key == "contentEncoding" and value in _UNCHECKED_ENCODINGS:
                if "pattern" not in node:
                    message = f"the encoding '{value}' is not checked"
                    hint = "Add a 'pattern', or keep it as the note 'x-contentEncoding'."
                    yield SchemaFault(here, message, hint, False, None, "warn")
            elif key in _NEEDS and _NEEDS[key] not in node:
                message = f"'{key}' is ignored without '{_NEEDS[key]}'"
                yield SchemaFault(here, message, f"Add '{_NEEDS[key]}'.", True, None, "warn")


def _is_in_a_note(path: Path, found: Outline) -> bool:
    return any(
        str(step).startswith("x-") and path[:end] in found.nodes for end, step in enumerate(path)
    )


def _is_note(key: str, value: Json) -> bool:
    if key.startswith("x-"):
        return True
    if key in dialect.NOTES:
        return key == "example" or not _is_like_a_schema(value)
    return "deprecated" in key.split("_") and not _is_like_a_schema(value)


def _is_like_a_schema(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _borrowed_faults(here: Path, key: str, node: JsonObject) -> Iterator[SchemaFault]:
    value, (kinds, wanted) = node[key], _BORROWED[key]
    if _is_like_a_schema(value):
        yield _unknown(here, key, value, is_published=False)
    elif not isinstance(value, kinds) or isinstance(value, bool) != (bool in kinds):
        yield SchemaFault(here, f"'{key}' must be {wanted}", f"Correct '{key}'.")
    elif key == "discriminator" and isinstance(value, dict):
        if not isinstance(value.get("propertyName"), str):
            yield SchemaFault(here, f"'{key}' must be {wanted}", "Name the property in it.")
    elif key in formats.BOUNDS:
        try:
            formats.in_order(formats.ordered_as(node, value), value)
        except ValueError:
            hint = "Write it as a value of this schema is written."
            yield SchemaFault(here, f"'{key}' is not a value that can be compared here", hint)
        if isinstance(value, str) and node.get("type") in ("integer", "number"):
            yield SchemaFault(here, f"'{key}' must be a number", "Remove the quotes.")


def _unknown(here: Path, key: str, value: Json, is_published: bool) -> SchemaFault:
    """A schema that names its draft may have keywords for other programs, and is still usable."""
    guess = within_few_edits(key, KEYWORDS | {"nullable", "discriminator"})
    hint = f"Correct or remove it, or name it 'x-{key}' to keep it as a note."
    if _is_like_a_schema(value) and guess not in dialect.NESTING:
        guess, hint = None, f"If '{key}' is a property, put it under 'properties'."
    elif not guess and not (is_published and isinstance(value, dict)):
        guess = nearest(key, KEYWORDS | {"nullable"})
    if is_published and not guess:
        return SchemaFault(
            here, f"unknown keyword '{key}' is not checked", hint, True, None, "warn"
        )
    return SchemaFault(here, f"unknown keyword '{key}'", hint, True, guess)


def _unknown_format(here: Path, name: str, node: JsonObject) -> Iterator[SchemaFault]:
    hint = f"Add a 'pattern', or use one of {', '.join(sorted(formats.STANDARD))}."
    hint += " To keep it as a note, name the key 'x-format'."
    # zod names a format of its own beside the pattern that defines it.
    parts = node["allOf"] if isinstance(node.get("allOf"), list) else []
    if any(isinstance(part, dict) and "pattern" in part for part in (node, *parts)):
        return
    if guess := within_few_edits(name.lower(), formats.STANDARD) or within_few_edits(
        name.lower(), formats.KNOWN
    ):
        yield SchemaFault(here, f"unknown format '{name}'", hint, False, guess)
    else:
        yield SchemaFault(here, f"the format '{name}' is not checked", hint, False, None, "warn")


def _meta_faults(start: Path, node: JsonObject) -> Iterator[SchemaFault]:
    """Find the faults in one schema's own keywords."""
    import jsonschema_rs

    own = thaw({key: value for key, value in node.items() if key not in UNREAD})
    for steps, _ in list(children(own)):
        at(own, steps[:-1])[steps[-1]] = True
    respell(own)
    if isinstance(own.get("$id"), str):
        del own["$id"]
    is_older = isinstance(own.get("items"), list) or "$recursiveAnchor" in own
    own["$schema"] = dialect.DRAFT_2019 if is_older else dialect.DRAFT_2020
    if jsonschema_rs.meta.is_valid(own):
        return
    from jsonschema.validators import validator_for

    checker = validator_for(own)
    pending = list(checker(checker.META_SCHEMA).iter_errors(own))
    for error in pending:
        deeper = [inner for inner in error.context or () if inner.relative_path]
        if deeper and error.absolute_path[-1] != "type":
            pending += deeper
            continue
        path = (*start, *error.absolute_path)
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


def _bad_reference(here: Path, ref: str) -> SchemaFault:
    hint = "Define it under '$defs' and write '#/$defs/<name>'. Nothing is ever fetched."
    if str(ref).startswith("#/components/"):
        hint = "Paste the document's 'components' into this schema, beside its other keywords."
    return SchemaFault(here, f"'$ref' points at '{ref}', which is not in this schema", hint)


def _dangling_references(found: Outline) -> Iterator[SchemaFault]:
    for path, node in found.nodes.items():
        ref = node.get("$ref")
        if isinstance(ref, str) and path not in found.links:
            yield _bad_reference((*path, "$ref"), ref)


def _pattern_faults(found: Outline) -> Iterator[SchemaFault]:
    for path, node in found.nodes.items():
        patterns: dict[Path, Json] = {("pattern",): node.get("pattern")}
        if isinstance(named := node.get("patternProperties"), dict):
            patterns |= {("patternProperties", name): name for name in named}
        for steps, text in patterns.items():
            if isinstance(text, str) and (fault := pattern_fault(text)):
                yield SchemaFault(path + steps, *fault, on_key=len(steps) > 1)


def _loops(found: Outline) -> Iterator[SchemaFault]:
    if not found.links:
        return
    graph: TopologicalSorter[Path] = TopologicalSorter()
    for path, node in found.nodes.items():
        graph.add(path, *(path + steps for steps, _ in children(node) if steps[0] in SAME_VALUE))
    for path, place in found.links.items():
        graph.add(path, place)
    try:
        graph.prepare()
    except CycleError as error:
        path = next(member for member in error.args[1] if member in found.links)
        hint = "Refer back only from inside 'properties' or 'items'."
        yield SchemaFault((*path, "$ref"), "'$ref' leads back to itself for the same value", hint)


def _untyped(node: JsonObject, path: Path, typed: bool, found: Outline) -> Iterator[SchemaFault]:
    branches = [*node.get("anyOf", ()), *node.get("oneOf", ())]
    typed = typed or _is_typed(node) or (bool(branches) and all(map(_is_typed, branches)))
    # A published schema leaves out a type that its keywords imply.
    for kind, keywords in () if typed or "$schema" in found.nodes[()] else dialect.BY_TYPE.items():
        if key := next((key for key in node if key in keywords), None):
            message = f"'{key}' is ignored for a value that is not of type {kind}"
            hint = f"Add 'type: {kind}', or list under 'type' all the types that may pass."
            yield SchemaFault((*path, key), message, hint, True, None, "warn", kind)
            typed = True
    yield from _misapplied(node, path)
    for steps, child in children(node):
        inherits = steps[0] == "propertyNames" or (typed and steps[0] in SAME_VALUE)
        # A branch's properties refine ones that are typed beside it.
        refines = typed and not SAME_VALUE.isdisjoint(path)
        yield from _untyped(child, path + steps, inherits or refines, found)


def _is_typed(node: Json) -> bool:
    return isinstance(node, dict) and not node.keys().isdisjoint(_TYPING)


def _misapplied(node: JsonObject, path: Path) -> Iterator[SchemaFault]:
    """A constraint for another type than the one that the schema names."""
    if not (named := sole_type(node)):
        return
    own = "number" if named == "integer" else named
    for key, value in node.items():
        kind = own if key in formats.BOUNDS and own == "string" else _KIND_OF.get(key, own)
        is_count = key.endswith("Length") and named in ("array", "object")
        if kind != own and not is_count and key not in _IDLE_ELSEWHERE and value is not False:
            message = f"'{key}' is ignored, since it is for type {kind} and the type is {named}"
            guess = nearest(key, dialect.BY_TYPE.get(own, ()))
            hint = f"Use '{guess}', or remove it." if guess else "Move it or remove it."
            yield SchemaFault((*path, key), message, hint, True, None, "warn")
