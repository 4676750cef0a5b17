"""The shape of a model alias in realm.yaml."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from realm_grammar.codes import Code
from realm_grammar.diagnostics import Diagnostic, Place
from realm_grammar.documents.base import (
    Amount,
    Count,
    DocumentModel,
    Filled,
    Temperature,
)
from realm_grammar.models import read_model
from realm_grammar.spelling import nearest, suggest
from realm_grammar.values import Json, JsonObject
from realm_grammar.vocabulary import Effort

_ADDRESS = r"https?://[^@?#\s]+(\?api-version=[\w.-]+)?"


def is_plain_address(url: str) -> bool:
    """Whether it holds nothing that could be a credential."""
    return not {"@", "?"} & set(url) or bool(re.fullmatch(_ADDRESS, url))


def _model_name(text: str) -> str:
    if not re.fullmatch(r"[\w-]+:\S.*", text):
        raise ValueError("must be written as provider:NAME")
    return text


def _address(text: str) -> str:
    if not re.fullmatch(_ADDRESS, text):
        raise ValueError("must be an http:// or https:// address that holds no credential")
    return text


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", text):
        raise ValueError("must be a variable's name in capitals, and not the key itself")
    return text


class Price(DocumentModel):
    input: Amount = Field(description="It is in US dollars for a million tokens.")
    output: Amount = Field(description="It is in US dollars for a million tokens.")
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class RateLimit(DocumentModel):
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    tokens_per_minute: Count | None = None


class Alias(DocumentModel):
    model: Annotated[str, AfterValidator(_model_name)] = Field(description="It is provider:NAME.")
    base_url: Annotated[str, AfterValidator(_address)] | None = None
    key_variable: Annotated[str, AfterValidator(_variable)] | None = None
    deployment: Filled | None = None
    api: Literal["chat", "responses"] | None = None
    batch: bool | None = None
    temperature: Temperature | None = None
    effort: Effort | None = None
    max_output_tokens: Count | None = None
    context_window: Count | None = None
    price: Price | None = None
    rate_limit: RateLimit | None = None
    fallback: Filled | None = None


def as_map(written: Json) -> JsonObject:
    return written if isinstance(written, dict) else {"model": written}


def alias_faults(aliases: Mapping[str, Json], names: list[str]) -> Iterator[Diagnostic]:
    for name, written in aliases.items():
        reading = read_model(Alias, as_map(written))
        for fault in reading.diagnostics:
            place = fault.place if fault.place and isinstance(written, dict) else Place(())
            yield replace(fault, place=replace(place, path=("models", name, *place.path)))
        fallback = reading.model and reading.model.fallback
        if fallback and (fallback == name or fallback not in names):
            others = [other for other in names if other != name]
            yield Diagnostic(
                Code.INVALID_VALUE,
                f"The fallback '{fallback}' is not another alias",
                suggest(nearest(fallback, others), "Add it under 'models'."),
                place=Place(("models", name, "fallback")),
            )
