"""A gate's data as fields to fill in, for the terminal, the web page and an MCP form alike."""

from collections.abc import Mapping
from dataclasses import dataclass

from realm_compiler.schemas.translation import standard
from realm_compiler.schemas.types import Type
from realm_grammar.expressions import lookup
from realm_grammar.values import Json, JsonObject, compact, parse_json

_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "in steps of {}",
    "minLength": "{} or more characters",
    "maxLength": "{} or fewer characters",
    "format": "as {}",
    "pattern": "matching {}",
}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    """Empty for the whole of a form that names no fields."""
    title: str
    kind: str
    """`string`, `number`, `integer` or `boolean`. Anything else is typed as `json`."""
    is_required: bool
    description: str = ""
    options: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()

    @property
    def takes(self) -> str:
        words = {
            "string": "text",
            "integer": "a whole number",
            "number": "a number",
            "json": "JSON",
        }
        kind = words.get(self.kind, "true/false")
        return "/".join(self.options) or ", ".join([kind, *self.bounds])

    def __str__(self) -> str:
        return f"{self.name or 'data'} ({self.takes}{', optional' * (not self.is_required)})"

    def value(self, typed: Json) -> Json:
        """What cannot be read stays text, for the schema to refuse."""
        if self.kind == "string" or not isinstance(typed, str):
            return typed
        try:
            return parse_json(typed)
        except (ValueError, RecursionError):
            return typed


def fields_of(schema: Json) -> list[Field]:
    form, schema = Type.of(schema), standard(schema)
    members = {name: member for name in form.names if (member := form.member(name))}
    found = []
    for name, member in members.items():
        kinds, written = member.type.kinds - {"null"}, lookup(schema, ("properties", name))
        about = written if isinstance(written, dict) else {}
        kind = next(iter(kinds)) if kinds in ({"string"}, {"number"}, {"boolean"}) else "json"
        options = about.get("enum", ()) if kind == "string" else ()
        found.append(
            Field(
                name,
                str(about.get("title", name)),
                "integer" if about.get("type") == "integer" else kind,
                member.presence == "sure",
                str(about.get("description", "")),
                tuple(option for option in options if isinstance(option, str)),
                tuple(said.format(about[key]) for key, said in _BOUNDS.items() if key in about),
            )
        )
    return found or [Field("", "Data", "json", is_required=False)]


def data_from(schema: Json, typed: Mapping[str, Json]) -> JsonObject:
    """A field that was left empty is left out."""
    given = (field for field in fields_of(schema) if typed.get(field.name) not in (None, ""))
    data = {field.name: field.value(typed[field.name]) for field in given}
    whole: JsonObject = data.get("", data)
    return whole


def described(schema: Json) -> str:
    fields = fields_of(schema)
    return ", ".join(map(str, fields)) if fields[0].name else compact(schema)
