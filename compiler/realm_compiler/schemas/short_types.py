"""Turns the short form of a schema, as in `returns: {team: billing | tech}`, into JSON Schema."""

import re
from pathlib import Path as FilePath

from realm_compiler.schemas.faults import SchemaFault
from realm_grammar.diagnostics import KeyPath
from realm_grammar.documents.base import TYPE_NAMES
from realm_grammar.expressions import json_type
from realm_grammar.models import describe
from realm_grammar.source import Source
from realm_grammar.spelling import nearest
from realm_grammar.values import Json, JsonObject
from realm_grammar.yaml_syntax import parse_yaml

MEDIA_TYPES = {"markdown": "text/markdown", "diff": "text/x-diff"}
"""Each is a type only when it stands alone, so `diff | patch` is still two choices."""

_HINT = (
    f"Write {', '.join(TYPE_NAMES)}, choices as 'a | b', a list as [T], a map of fields, "
    "'optional T' or 'T = default'. For anything more, write {$json_schema: ...}."
)
_MEANT = {
    **dict.fromkeys(("str", "text"), "string"),
    **dict.fromkeys(("float", "decimal"), "number"),
    **dict.fromkeys(("list", "array"), "[string]"),
    "int": "integer",
    "bool": "boolean",
}
_QUOTED = r""" "(?:[^"\\]|\\.)*" | '[^']*' """
_CHOICE = re.compile(rf"\s*({_QUOTED}|[^|]*?)\s*(?:\||\Z)", re.VERBOSE)
_BEFORE_DEFAULT = re.compile(rf"\[.*?\]+|(?:{_QUOTED}|[^=])*", re.VERBOSE)
_OF_A_SCHEMA = {
    **dict.fromkeys(("properties", "patternProperties", "propertyNames", "not", "if"), dict),
    **dict.fromkeys(("required", "allOf", "anyOf", "oneOf", "enum"), list),
    **dict.fromkeys(("additionalProperties", "minProperties", "maxProperties"), object),
}


class _Unreadable(Exception):
    """Its arguments are the message, the hint and a guess."""


def is_json_schema(written: Json) -> bool:
    """Tell a JSON Schema from a map of fields, where a key takes either."""
    if not isinstance(written, dict) or not written or written.get("type") == "object":
        return True
    if str(written.get("type")) in TYPE_NAMES and len(written) == 1:
        return True
    return (isinstance(written.get("type"), list) and "object" in written["type"]) or any(
        key.startswith("$") or isinstance(value, _OF_A_SCHEMA.get(key, ()))
        for key, value in written.items()
    )


def schema_of(fields: JsonObject, is_closed: bool = True) -> tuple[JsonObject, list[SchemaFault]]:
    """Give the JSON Schema of a map of fields, and what is wrong with that map."""
    reader = _Reader(is_closed)
    if fields.get("type") == "object" or "$ref" in fields:
        hint = "Write each field with its type. Put a JSON Schema under the key for one."
        return {}, [SchemaFault((), "it is a JSON Schema, and no map of fields", hint, True)]
    schema, _ = reader.read(fields, ())
    definitions = {"$defs": reader.definitions} if reader.definitions else {}
    return schema | definitions if isinstance(schema, dict) else {}, reader.faults


def written_keys(fields: Json, keys: KeyPath) -> KeyPath:
    """Follow keys of the JSON Schema to those at which that part was written."""
    match fields, keys:
        case {"$json_schema": _}, _:
            return ("$json_schema", *keys)
        case dict(), ("properties", name, *rest) if name in fields:
            return (name, *written_keys(fields[name], tuple(rest)))
        case [item], ("items", *rest):
            return (0, *written_keys(item, tuple(rest)))
    return ()


class _Reader:
    def __init__(self, is_closed: bool) -> None:
        self._others = {"additionalProperties": False} if is_closed else {}
        self.faults: list[SchemaFault] = []
        self.definitions: JsonObject = {}

    def read(self, written: Json, keys: KeyPath) -> tuple[Json, bool]:
        """Give a field's schema, and whether the field is required."""
        try:
            if isinstance(written, str):
                return self._text(written.strip(), keys)
            schema = self._nested(written, keys)
            return schema, not (isinstance(schema, dict) and "default" in schema)
        except _Unreadable as error:
            message, hint, guess = error.args
            self.faults.append(SchemaFault(keys, message, hint, did_you_mean=guess))
            return {}, False

    def _nested(self, written: Json, keys: KeyPath) -> Json:
        match written:
            case [item]:
                return {"type": "array", "items": self.read(item, (*keys, 0))[0]}
            case list():
                hint = "A list has one type, as in [string]. Write choices as 'a | b'."
                raise _Unreadable(f"a list of {len(written)} items is no type", hint, None)
            case {"$json_schema": dict() as schema} if len(written) == 1:
                # A reference starts from the root of the whole schema.
                own = schema.get("$defs", {})
                if not isinstance(own, dict) or any(
                    self.definitions.setdefault(name, it) != it for name, it in own.items()
                ):
                    hint = "Give each definition a name of its own."
                    raise _Unreadable("its '$defs' is no map, or clashes with another", hint, None)
                return {key: value for key, value in schema.items() if key != "$defs"}
            case dict() if "$json_schema" in written or (keys and _is_schema_of_field(written)):
                hint = "Write the type alone, as in 'string', or {$json_schema: {type: ...}}."
                raise _Unreadable("it could be a JSON Schema or a map of fields", hint, None)
            case dict():
                return self._object(written, keys)
        raise _Unreadable(f"{describe(written)} is no type", _HINT, None)

    def _object(self, written: JsonObject, keys: KeyPath) -> JsonObject:
        if marked := next((name for name in written if name.endswith("?")), None):
            hint = f"Write '{marked[:-1]}: optional TYPE'."
            raise _Unreadable(f"the '?' would be part of the name '{marked}'", hint, None)
        fields = {name: self.read(type, (*keys, name)) for name, type in written.items()}
        required = [name for name, (_, is_required) in fields.items() if is_required]
        return {
            "type": "object",
            "properties": {name: schema for name, (schema, _) in fields.items()},
            **({"required": required} if required else {}),
            **self._others,
        }

    def _text(self, text: str, keys: KeyPath) -> tuple[Json, bool]:
        type = re.sub(r"^optional\s+", "", text)
        is_optional = type != text
        head = _BEFORE_DEFAULT.match(type)
        assert head
        type, rest = head[0].strip(), type[head.end() :].strip()
        if rest[:1] not in ("", "="):
            raise _Unreadable(f"'{text}' is no type", _HINT, None)
        is_nested = type.startswith(("[", "{"))
        schema = self._nested(_value(type), keys) if is_nested else _one_of(type)
        if rest and not (rest[1:].strip() == "null" and "null" not in schema.get("type", "")):
            default = rest[1:].strip()
            is_text = schema.get("type") == "string" and default[:1] not in ("'", '"')
            schema = schema | {"default": default if is_text else _value(default)}
        return schema, not (is_optional or rest)


def _is_schema_of_field(written: JsonObject) -> bool:
    """`{type: string}` is far more often a habit than a map with one field called `type`."""
    keywords = {"type", "default", "enum", "items", "properties", "required", "minimum", "maximum"}
    is_typed = str(written.get("type")) in (*TYPE_NAMES, "array", "object")
    is_described = str(written.get("description", "string")) not in TYPE_NAMES
    return (is_typed or "enum" in written) and (written.keys() <= keywords or is_described)


def _one_of(text: str) -> JsonObject:
    words = [found[1] for found in _CHOICE.finditer(text) if found[0]]
    named = [word for word in words if word in TYPE_NAMES]
    if words == ["date"]:
        return {"type": "string", "format": "date"}
    if text in MEDIA_TYPES:
        return {"type": "string", "contentMediaType": MEDIA_TYPES[text]}
    if len(words) == len(named) == 1:
        return {"type": text}
    if not all(words) or (len(words) < 2 and not text.startswith(("'", '"'))):
        word = text.removesuffix("?")
        guess = _MEANT.get(word.lower()) or nearest(word, TYPE_NAMES)
        raise _Unreadable(
            f"'{text}' is no type", _HINT, guess and f"optional {guess}" if word != text else guess
        )
    if named and {*words} <= {*TYPE_NAMES, "null"}:
        kinds = ["string" if word == "date" else word for word in words]
        return {"type": list(dict.fromkeys(kinds))} | (
            {"format": "date"} if named == ["date"] else {}
        )
    others = {word for word in words if word not in ("null", "None")}
    is_misspelt = len(others) < len(words) and others <= _MEANT.keys()
    # Among several choices, as in `date | name | size`, the name of a type is one more word.
    is_mixed = named and len(others - {*named}) < 2
    if is_misspelt or is_mixed or any(word.startswith("[") for word in words):
        hint = "Join only types, as in 'integer | null'. Quote a choice that is a type's name."
        raise _Unreadable(f"'{text}' mixes types and choices", hint, None)
    values = list(map(_choice, words))
    kinds = list(dict.fromkeys("integer" if type(v) is int else json_type(v) for v in values))
    return {"type": kinds[0] if len(kinds) == 1 else kinds, "enum": values}


def _choice(word: str) -> Json:
    is_value = re.fullmatch(r"""-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false|null|(['"]).*\3""", word)
    return _value(word) if is_value else word


def _value(text: str) -> Json:
    document = parse_yaml(Source(FilePath(), text))
    if document.diagnostics or not text:
        raise _Unreadable(f"'{text}' cannot be read as a value", _HINT, None)
    return document.value
