"""A tool step's output when the tool answers with text that is JSON."""

from realm_compiler.schemas import violations
from realm_compiler.schemas.types import Type
from realm_grammar.values import Json, JsonObject, why_unstorable


class JsonText(dict[str, Json]):
    """`{text}`, with the object or list that the text spells."""

    def __init__(self, text: str, value: Json) -> None:
        super().__init__(text=text)
        self.value = value

    def output(self, schema: Json) -> JsonObject:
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
        for choice in choices:
            if not (why_unstorable(choice) if schema is None else violations(schema, choice)):
                return choice
        return meant
