"""A tool step's output, of which its schema decides how much is kept."""

from collections.abc import Sequence

from realm_compiler.schemas import violations
from realm_compiler.schemas.types import Type
from realm_grammar.values import Json, JsonObject, why_unstorable


class ToolOutput(dict[str, Json]):
    """The structured content, or else `{text}` with the object or list that the text spells."""

    def __init__(self, fields: JsonObject, value: Json, files: Sequence[JsonObject]) -> None:
        super().__init__(fields)
        self.value, self.files = value, files

    def output(self, schema: Json) -> JsonObject:
        output = dict(self) if self.value is None else self._with_fields(schema)
        if not self.files or "files" in output:
            return output
        files = {"files": list(self.files)}
        is_named = schema is not None and "files" in Type.of(schema).names
        choices = [output | files, *([files] if is_named else [])]
        return _first_fit(choices, schema) or (choices[0] if is_named else output)

    def _with_fields(self, schema: Json) -> JsonObject:
        """The text and its fields, or the part of them that `schema` was written for."""
        plain, fields = dict(self), self.value if isinstance(self.value, dict) else {}
        both = fields | plain
        if "text" in fields or isinstance(self.value, list):
            both["json"] = self.value
        named = set[str]()
        if schema is not None:
            type = Type.of(schema)
            named = {*type.names, *type.required}
        if named.isdisjoint(fields.keys() - {"text"}):
            choices, meant = [both, plain], both if "json" in named else plain
        elif "text" in fields:
            choices, meant = [fields], fields
        else:
            choices, meant = [both, fields], both if "text" in named else fields
        if "text" in named:  # A schema that takes `{text}` must go on passing.
            choices += [{key: choices[0][key] for key in choices[0] if key in named}, plain]
        fit = _first_fit(choices, schema)
        return meant if fit is None else fit


def _first_fit(choices: list[JsonObject], schema: Json) -> JsonObject | None:
    fits = (
        c for c in choices if not (why_unstorable(c) if schema is None else violations(schema, c))
    )
    return next(fits, None)
