"""Turns a model's reply into its note on the record, with what decides its price."""

import time
from dataclasses import asdict, replace
from typing import NamedTuple

from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Key, ModelReplied
from realm_runtime.models.conversation import Meter, ModelTurn, Usage
from realm_runtime.views.cost import BROKE_OFF
from realm_runtime.workers.agent.context_window import CHARS_PER_TOKEN

_EVENT_CHARS = 80
"""A streamed event has this many besides its text."""


class Terms(NamedTuple):
    """These decide the price of a request."""

    provider: str
    model: str
    pricing: JsonObject
    long_cache: bool


def note_of(
    key: Key, turn: ModelTurn, asked: Terms, began: float, strictness: JsonObject | None
) -> ModelReplied:
    pricing = dict(asked.pricing)
    if turn.service_tier not in ("", "default", "standard"):
        pricing["service_tier"] = turn.service_tier
    if turn.region == "us" and asked.provider == "anthropic":
        pricing["region"] = turn.region
    return ModelReplied(
        **key,
        provider=asked.provider,
        model=turn.model or asked.model,
        requested_model=asked.model if turn.model not in ("", asked.model) else "",
        long_cache=asked.long_cache,
        pricing=pricing or None,
        stop=turn.stop,
        duration_ms=milliseconds_since(began),
        usage=asdict(turn.usage) if turn.usage else None,
        structured_output=strictness,
        text=turn.text,
        tool_calls=[asdict(call) for call in turn.tool_calls] or None,
        native=turn.native,
    )


def broken_turn(meter: Meter, most: int) -> ModelTurn:
    """Return what it reported, and for the rest an estimate. `most` bounds its input."""
    written = sum(
        1 + max(0, len(each) - _EVENT_CHARS) // CHARS_PER_TOKEN for each in meter.events[1:]
    )
    usage = replace(meter.usage or Usage(most, 0), output_tokens=written)
    return ModelTurn(stop=BROKE_OFF, usage=usage)


def milliseconds_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
