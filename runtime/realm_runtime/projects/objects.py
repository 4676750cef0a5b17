"""The Python objects that stand for JSON in params, answers and outputs."""

from datetime import date, time
from decimal import Decimal
from uuid import UUID

from pydantic import BaseModel

from realm_grammar.values import Json


def as_json(value: object) -> Json:
    """What has no JSON form is left as it is, to be refused with its reason."""
    try:
        return _converted(value, {})
    except (RecursionError, ValueError):
        return value


def _converted(value: object, done: dict[int, Json]) -> Json:
    """A part that is shared is converted once, as sharing can nest exponentially."""
    if isinstance(value, dict | list):
        if id(value) not in done:
            done[id(value)] = (
                {key: _converted(each, done) for key, each in value.items()}
                if isinstance(value, dict)
                else [_converted(each, done) for each in value]
            )
        return done[id(value)]
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal | UUID) else value
