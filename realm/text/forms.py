"""A gate's data as fields to fill in, for the terminal, the web page and an MCP form alike."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from realm_compiler.schemas.types import Member, Type
from realm_grammar.diagnostics import Place, RealmError
from realm_grammar.values import Json, JsonObject, compact, parse_json

_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true/false",
    "json": "JSON",
}
_EXAMPLES = {
    "integer": "Write it like 1200, with no separator or unit.",
    "number": "Write it like 1200.50, with a point and no other separator or unit.",
}
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "in steps of {}",
    "minLength": "{} or more characters",
    "maxLength": "{} or fewer characters",
    "pattern": "matching {}",
}
_FORMATS = {
    "date": "a date as YYYY-MM-DD, such as 2030-06-02",
    "date-time": "a date and time such as 2030-06-02T08:15:00Z",
    "time": "a time such as 08:15:00Z",
    "duration": "a duration such as P3D or PT15M",
    "email": "an e-mail address",
    "uri": "an address such as https://example.com/page",
}
_OF_THE_FORM = {"minProperties": "at least", "maxProperties": "at most"}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    """Empty for the whole of a form that names no fields."""
    title: str
    kind: str
    """`string`, `number`, `integer` or `boolean`. Anything else is typed as `json`."""
    is_required: bool
    description: str = ""
    values: tuple[Json, ...] = ()
    """These are the choices, if the schema lists them."""
    bounds: tuple[str, ...] = ()
    format: str = ""
    has_lines: bool = False
    """Enter begins a new line in it."""

    @property
    def options(self) -> list[str]:
        return [each if self.kind == "string" else compact(each) for each in self.values]

    @property
    def takes(self) -> str:
        kind = _KINDS[self.kind]
        if self.format and self.kind == "string":
            kind = _FORMATS.get(self.format, f"text in the format {self.format}")
        return "/".join(self.options) or ", ".join([kind, *self.bounds])

    def __str__(self) -> str:
        return f"{self.name or 'data'} ({self.takes}{', optional' * (not self.is_required)})"

    def value(self, typed: Json) -> Json:
        """Blanks at either end are dropped. What cannot be read is left to the schema."""
        if not isinstance(typed, str):
            return typed
        if self.kind == "string":
            return typed if self.has_lines or typed in self.values else typed.strip()
        try:
            return parse_json(typed.strip())
        except ValueError:
            return typed

    def complaint(self, keyword: str) -> str:
        """Say what to type instead of what broke this rule of the schema."""
        wanted = f"one of {', '.join(self.options)}" if self.values else self.takes
        label = self.title if self.title == self.name else f"{self.title} ({self.name})"
        verb = "is missing. It must be" if keyword == "required" else "must be"
        example = _EXAMPLES.get(self.kind, "") if keyword == "type" and not self.values else ""
        return f"{label} {verb} {wanted}. {example}".rstrip()


def fields_of(schema: Json) -> list[Field]:
    form = Type.of(schema)
    found = [_field(name, member) for name in form.names if (member := form.member(name))]
    return found or [Field("", "Data", "json", is_required=False, has_lines=True)]


def _field(name: str, member: Member) -> Field:
    type = member.type.without_null

    def said(keyword: str) -> str:
        return str(next(iter(type.keyword(keyword)), ""))

    kinds = type.kinds - {"null"}
    kind = next(iter(kinds)) if kinds in ({"string"}, {"number"}, {"boolean"}) else "json"
    kind = "integer" if kind == "number" and "integer" in said("type") else kind
    bounds = _BOUNDS if len(type.options) == 1 else {}
    return Field(
        name,
        said("title") or name,
        kind,
        member.presence == "sure" and not type.keyword("default"),
        said("description"),
        tuple(each for each in type.values or () if each is not None and kind != "boolean"),
        tuple(words.format(said(key)) for key, words in bounds.items() if said(key)),
        said("format"),
        has_lines=kind == "json" or bool(said("contentMediaType")),
    )


def data_from(schema: Json, typed: Mapping[str, Json]) -> JsonObject:
    """A field that was left empty or blank is left out."""
    given = (field for field in fields_of(schema) if not _is_blank(typed.get(field.name)))
    data = {field.name: field.value(typed[field.name]) for field in given}
    whole: JsonObject = data.get("", data)
    return whole


def _is_blank(typed: Json) -> bool:
    return typed is None or (isinstance(typed, str) and not typed.strip())


def described(schema: Json) -> str:
    fields = fields_of(schema)
    return ", ".join(map(str, fields)) if fields[0].name else compact(schema)


def in_words_of_form(refusal: RealmError, schema: Json) -> RealmError:
    """Word the validator's errors for a person, by the form's own labels and choices."""
    fault = refusal.diagnostic
    if not (errors := fault.details.get("errors")):
        return refusal
    fields = {Place((field.name,)).pointer: field for field in fields_of(schema) if field.name}
    heading, *lines = fault.message.split("\n")
    complaints = [_complaint(error, fields) for error in errors]
    said = (own or line for own, line in zip(complaints, lines, strict=False))
    takes = "" if all(complaints) else f" The form takes: {described(schema)[:2000]}"
    message, hint = "\n".join([heading, *dict.fromkeys(said)]), f"Nothing was recorded.{takes}"
    return RealmError(replace(fault, message=message, hint=hint))


def _complaint(error: JsonObject, fields: Mapping[str, Field]) -> str | None:
    """It is None for a rule that the field's description does not state."""
    path, keyword, params = error["instancePath"], error["keyword"], error["params"]
    if not path and keyword in _OF_THE_FORM:
        return f"Fill in {_OF_THE_FORM[keyword]} {params['limit']} of the fields."
    if not path and fields and (extra := params.get("additionalProperty")):
        names = ", ".join(field.name for field in fields.values())
        return f"There is no field '{extra}'. The fields are {names}."
    if not path and keyword == "required":
        path = Place((params["missingProperty"],)).pointer
    if not (field := fields.get(path)):
        return None
    is_stated = keyword in ("type", "enum", "const", "format", "anyOf", *_BOUNDS)
    if (is_stated and field.kind != "json") or field.values or not error["instancePath"]:
        return field.complaint(keyword)
    return f"{field.title} {error['message']}."
