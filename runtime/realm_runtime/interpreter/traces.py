"""An agent's notes on a step: how many may wait for its answer, and how many join its evidence."""

import hashlib
from collections.abc import Sequence
from itertools import accumulate

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject, compact, why_unstorable
from realm_runtime.codes import Code

LIMITS = {
    "limit_count": 200,
    "limit_bytes": 102_400,
    "file_limit_count": 400,
    "file_limit_bytes": 204_800,
    "final_limit_entries": 100,
    "final_limit_bytes": 51_200,
}


def cleaned(entries: Sequence[JsonObject]) -> list[JsonObject]:
    """Only the keys that a trace entry has. Raises RealmError."""
    kept = [{k: v for k, v in e.items() if k in ("event", "timestamp", "data")} for e in entries]
    why = why_unstorable(kept)
    if any(isinstance(v, dict | list) for entry in kept for v in entry.get("data", {}).values()):
        why = "a value under 'data' is a list or an object"
    if why:
        message = f"The trace cannot be used: {why}."
        hint = "Keep to text, numbers, true, false and null."
        raise RealmError(Diagnostic(Code.VALIDATION_VALUE_INVALID, message, hint))
    return kept


def usage(buffered: Sequence[JsonObject]) -> JsonObject:
    count, size = len(buffered), sum(map(_size, buffered))
    return {"buffer_count": count, "buffer_bytes": size, "file_count": count, "file_bytes": size}


def overflow(buffered: Sequence[JsonObject]) -> Diagnostic | None:
    used, most, most_bytes = usage(buffered), LIMITS["limit_count"], LIMITS["limit_bytes"]
    if used["buffer_count"] <= most and used["buffer_bytes"] <= most_bytes:
        return None
    return Diagnostic(
        Code.BUFFER_FULL,
        f"A step's trace holds at most {most} entries and {most_bytes} bytes. Nothing was added.",
        "Send fewer entries, or answer the step.",
        details=LIMITS,
    )


def numbered(entries: Sequence[JsonObject]) -> list[JsonObject]:
    """The entries that fit into the evidence."""
    sizes = accumulate(map(_size, entries[: LIMITS["final_limit_entries"]]))
    fitting = sum(size <= LIMITS["final_limit_bytes"] for size in sizes)
    return [{"seq": seq, **entry} for seq, entry in enumerate(entries[:fitting], 1)]


def recorded(entries: Sequence[JsonObject]) -> JsonObject:
    if not entries:
        return {}
    kept = numbered(entries)
    return {
        "trace": kept,
        "trace_digest": hashlib.sha256(compact(kept).encode()).hexdigest(),
        "trace_summary": {
            "submitted_entries": len(entries),
            "stored_entries": len(kept),
            "truncated": len(kept) < len(entries),
        },
    }


def _size(entry: JsonObject) -> int:
    return len(compact(entry).encode())
