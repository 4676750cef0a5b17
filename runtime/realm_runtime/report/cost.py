"""What model requests used."""

from collections.abc import Iterable

from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Entry, ModelReplied

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def cost_of(entries: Iterable[Entry]) -> JsonObject:
    """`usd` is None when it is not known. It is never guessed to be zero."""
    replies = [entry.event for entry in entries if isinstance(entry.event, ModelReplied)]
    tokens = {name: sum((reply.usage or {}).get(name, 0) for reply in replies) for name in _COUNTS}
    return {"usd": None if replies else 0, "requests": len(replies), **tokens}
