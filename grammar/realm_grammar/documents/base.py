"""The types that document models are made of."""

import re
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
)

from realm_grammar.limits import MAX_WAIT_SECONDS
from realm_grammar.values import Json


def whole_if_possible(value: Json) -> Json:
    """In JSON, 1.0 and 1 are the same number."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def without(characters: str, rule: str) -> AfterValidator:
    pattern = re.compile(characters)

    def check(text: str) -> str:
        if pattern.search(text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def as_list(written: Any) -> Any:
    """One text may be written in the place of a list of one."""
    return [written] if isinstance(written, str) else written


def read_separately(*definitions: str) -> WithJsonSchema:
    """Describes a value to editors, but lets it pass, so that one fault spoils only one part."""
    return WithJsonSchema({"x-definitions": list(definitions)})


def about(description: str, default: Json = None, written: str | None = None) -> Any:
    """An optional key. `written` is its name in a file, where Python does not allow that one."""
    return Field(default=default, description=description, alias=written)


def _seconds(written: Json) -> float:
    part = r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?(ms|[smhd]|\Z) ?"
    parts = (
        re.findall(part, str(written)) if re.fullmatch(f"(?:{part}){{1,4}}", str(written)) else []
    )
    seconds = sum(float(amount) * UNITS[unit] for amount, unit in parts)
    if not 0 < seconds <= MAX_WAIT_SECONDS:
        raise ValueError("must be a time such as 90s, 10m, 1h30m or 1d, up to 366d")
    return seconds


def _tolerance(written: Json) -> int | str:
    count = whole_if_possible(written)
    if type(count) is int and 0 <= count < 2**31:
        return count
    share = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,3})?) ?%", str(written))
    if not share or float(share[1]) > 100:
        raise ValueError("must be a whole number from 0, or a share such as 10%")
    return f"{float(share[1]):g}%"


UNITS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


Count = Annotated[int, Field(ge=1, le=2**31 - 1), BeforeValidator(whole_if_possible)]
Amount = Annotated[float, Field(ge=0, le=2**31 - 1)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Filled = Annotated[str, Field(min_length=1)]
NO_NUL = without("\0", "must not hold a NUL character")
Argument = Annotated[str, NO_NUL]
FilePath = Annotated[Filled, NO_NUL]
Name = Annotated[Filled, without(r"^\d|\W", "must be a name of letters, digits and '_'")]
EventName = Annotated[
    Filled, Field(max_length=200), without(r"[^\w.-]", "must hold only letters, digits and '_-.'")
]
Duration = Annotated[
    float, BeforeValidator(_seconds), WithJsonSchema({"type": ["string", "number"]})
]
Tolerance = Annotated[int | str, BeforeValidator(_tolerance)]
VariableName = Annotated[Filled, without("[=\0]", "must be a name with no '=' or NUL in it")]
HeaderName = Annotated[Filled, without(r"[^!#$%&'*+.^_`|~0-9A-Za-z-]", "must be a header's name")]
Schema = Annotated[Any, WithJsonSchema({"type": ["object", "boolean"]})]
TYPE_NAMES = ("string", "number", "integer", "boolean", "date")
Fields = dict[str, Annotated[Any, read_separately("ShortType")]]
"""The short form of a schema: each field's name, and its type."""


class DocumentModel(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)
