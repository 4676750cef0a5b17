"""The filters that are Jinja's, with a bound before each that could make too much."""

import re
from functools import partial

from realm_grammar.evaluation.jinja import call, check_test, filled, passes
from realm_grammar.evaluation.spec import FilterSpec, IllTyped, placed
from realm_grammar.evaluation.text import as_text, check_size, spells_number
from realm_grammar.expressions import MISSING, json_type, lookup
from realm_grammar.values import Json, thaw, weight

_CONVERSION = re.compile(r"%(?:\(([^()]*)\))?[-+ #0]*([0-9]{0,18})(?:\.([0-9]{0,18}))?(.?)", re.S)
_JSON_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(d[c-f]..)")
_SCALARS = "string number boolean null"
_BY_FIELD = "case_sensitive:flag attribute:field"


def fields_of(items: list[Json], attribute: str, default: Json = MISSING) -> list[Json]:
    path = attribute.split(".")
    return [default if (found := lookup(item, path)) is MISSING else found for item in items]


def _printable(value: Json) -> Json:
    """Jinja would print the others as Python does."""
    return value if json_type(value) in ("string", "number") else as_text(value)


def _format(text: str, /, **named: Json) -> Json:
    arguments, keywords = placed({name: _printable(each) for name, each in named.items()})
    size = len(text)
    for key, width, places, letter in _CONVERSION.findall(text):
        if not letter or letter not in "sdifeEgGxXo%":
            raise IllTyped("takes %s, %d, %f, %e, %g, %x and %o, with widths as digits")
        size += int(width or 0) + int(places or 0) + len(as_text(keywords.get(key, "")))
        check_size(size)
    return call("format", text, *arguments, **keywords)


def _tojson(value: Json, indent: int | None = None) -> str:
    if indent:
        check_size(as_text(value).count("  ") * indent)
    text = call("tojson", thaw(value), indent)
    # A lone surrogate stands for a secret, and must stay one to be masked.
    return _JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else match[0], text)


def _urlencode(value: Json) -> Json:
    if json_type(value) == "object":
        return call("urlencode", {key: _printable(value[key]) for key in value})
    return call("urlencode", value)


def _batch(items: list[Json], linecount: int, fill_with: Json = None) -> Json:
    if fill_with is not None:
        check_size(linecount * weight(thaw(fill_with)))
    return call("batch", items, linecount, fill_with)


def _center(text: str, width: int = 80) -> Json:
    check_size(width)
    return call("center", text, width)


def _selected(
    keep: bool, items: list[Json], /, attribute: str = "", test: str = "", **named: Json
) -> list[Json]:
    arguments = list(named.values())
    if test:
        check_test(test, len(arguments))
    values = fields_of(items, attribute) if attribute else items
    verdicts = (
        passes(test, each, *arguments) if test else each is not MISSING and bool(each)
        for each in values
    )
    return [item for item, verdict in zip(items, verdicts, strict=True) if verdict == keep]


def _ordered(name: str, items: list[Json], **named: Json) -> Json:
    """As text, "900" comes after "1200". With `case_sensitive`, the author means text."""
    keys = fields_of(items, named["attribute"]) if "attribute" in named else items
    are_numbers = "case_sensitive" not in named and all(map(spells_number, keys))
    if are_numbers and list(map(float, sorted(keys))) != sorted(map(float, keys)):
        raise IllTyped("is given numbers as text; convert them, or pass case_sensitive=true")
    return call(name, items if name == "sort" else filled(items), **named)


def _converted(name: str, value: Json, default: Json = MISSING, **base: int) -> Json:
    """Jinja would give 0 for what is no number, which is a guess."""
    number = call(name, value, None, **base)
    if number is None and default is MISSING:
        raise IllTyped("is given a value that is not a plain number; pass it a default")
    return default if number is None else number


def _own(name: str, input: str, result: str, signature: str = "", required: int = 0) -> FilterSpec:
    return FilterSpec(partial(call, name), input, result, signature, required)


JINJA_FILTERS = {
    "length": FilterSpec(len, "array object string", "count"),
    "sort": FilterSpec(partial(_ordered, "sort"), "array", "same", f"reverse:flag {_BY_FIELD}"),
    "round": _own("round", "number", "number", "precision:places method:method"),
    "wordcount": _own("wordcount", "string", "number"),
    "int": FilterSpec(partial(_converted, "int"), _SCALARS, "number", "default base:count"),
    "float": FilterSpec(partial(_converted, "float"), _SCALARS, "number", "default"),
    "string": FilterSpec(as_text, "any"),
    "safe": FilterSpec(lambda value: value, "any", "same"),
    "escape": FilterSpec(lambda value: call("escape", as_text(value)), "any"),
    "tojson": FilterSpec(_tojson, "any", "string", "indent:places"),
    "urlencode": FilterSpec(_urlencode, "string number object"),
    "format": FilterSpec(_format, "string", "string", "*"),
    "center": FilterSpec(_center, "string", "string", "width:count"),
    "filesizeformat": _own("filesizeformat", "number", "string", "binary:flag"),
    "list": _own("list", "array object string", "array"),
    "reverse": _own("reverse", "array string", "same"),
    "min": FilterSpec(partial(_ordered, "min"), "array", "item", _BY_FIELD),
    "max": FilterSpec(partial(_ordered, "max"), "array", "item", _BY_FIELD),
    "batch": FilterSpec(_batch, "array", "array", "linecount:count fill_with", 1),
    "groupby": _own("groupby", "array", "array", "attribute:field default case_sensitive:flag", 1),
    "items": _own("items", "object", "array"),
    "values": FilterSpec(lambda value: list(value.values()), "object", "array"),
    "dictsort": _own("dictsort", "object", "array", "case_sensitive:flag by:by reverse:flag"),
    # With a filter's name in place of `attribute`, the renderer applies that filter to each item.
    "map": FilterSpec(
        partial(fields_of, default=None), "array", "array", "attribute:field default", 1
    ),
    **{
        name + suffix: FilterSpec(
            partial(_selected, keep), "array", "same", signature, len(suffix) > 0
        )
        for name, keep in (("select", True), ("reject", False))
        for suffix, signature in (
            ("", "test:test other"),
            ("attr", "attribute:field test:test other"),
        )
    },
}
