"""Events as stored text. Each names the hash of the exact text of the one before."""

import hashlib
import json
from dataclasses import fields

from realm_grammar.values import Json, compact, well_formed
from realm_runtime.interpreter.events import EVENT_TYPES, Entry
from realm_runtime.system import clock

GENESIS = ""
"""What the first event has for the hash of the one before."""

_LAYOUTS = {
    event_type: (name, [(field.name, field.default) for field in fields(event_type)])
    for name, event_type in EVENT_TYPES.items()
}


def hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def encode(entry: Entry, previous_hash: str) -> str:
    name, layout = _LAYOUTS[type(entry.event)]
    record = {
        "seq": entry.seq,
        "version": entry.version,
        "at": clock.to_text(entry.at),
        "prev": previous_hash,
        "type": name,
    }
    for field, default in layout:
        if (value := getattr(entry.event, field)) != default:
            record[field] = value
    return well_formed(compact(record))


def decode_alone(text: str) -> Entry:
    """Without its place in the chain being checked. Raises ValueError."""
    return _entry(json.loads(text))


def decode(text: str, seq: int, previous_hash: str) -> Entry:
    return at_its_place(json.loads(text), seq, previous_hash)


def at_its_place(record: Json, seq: int, previous_hash: str) -> Entry:
    """Raises ValueError unless it is an event that belongs there. The record is used up."""
    previous = record.get("prev") if isinstance(record, dict) else None
    if (entry := _entry(record)).seq != seq:
        raise ValueError(f"event {entry.seq} stands in its place")
    if previous != previous_hash:
        raise ValueError("it does not follow from the event before it")
    return entry


def _entry(record: Json) -> Entry:
    try:
        seq, _, version = record.pop("seq"), record.pop("prev"), record.pop("version")
        at = clock.from_text(record.pop("at"))
        return Entry(seq, version, at, EVENT_TYPES[record.pop("type")](**record))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"it is not an event that this version knows ({error})") from error
