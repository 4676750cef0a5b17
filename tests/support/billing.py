"""Bills requests by the providers' published rules for caches and batches.

A token is four characters of text, or of the JSON of anything else. An entry can be read once the reply that wrote it
has begun. The items of one batch run side by side, so none reads what another wrote.
"""

import hashlib
import json
import threading
import time
from collections import Counter
from typing import NamedTuple

LATENCY_SECONDS = 0.02
LEAST_CACHED = 1024
_LOOKBACK = 20
_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_WRITES = {"5m": 1.25, "1h": 2, "30m": 1.25, "12h": 2.5}
_READ = 0.05
_OF_TOOLS = "four" * 346
"""Anthropic adds a system text of this many tokens to a request that has tools."""
PRICES = {"claude-sonnet-5-5": (2, 10), "gpt-6.1-terra": (1, 5)}
"""These are US dollars for a million tokens, in and out."""


class _Block(NamedTuple):
    content: object
    ttl: str | None


def tokens_of(value):
    return len(value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))) // 4


def _block(content, usual_ttl):
    marker = next((content[name] for name in _MARKERS if name in content), None)
    bare = {key: value for key, value in content.items() if key not in _MARKERS}
    return _Block(bare.get("text", bare), marker and marker.get("ttl", usual_ttl))


def _parts(content):
    return [{"text": content}] if isinstance(content, str) else content


def _blocks_of_messages(body):
    parts = [*body.get("tools", []), *_parts(body.get("system", []))]
    answer_format = body.get("output_config", {}).get("format")
    parts[:0] = [answer_format] if answer_format else []
    parts[:0] = _parts(_OF_TOOLS) if body.get("tools") else []
    parts += (part for message in body["messages"] for part in _parts(message["content"]))
    blocks = [_block(part, "5m") for part in parts]
    if automatic := body.get("cache_control"):
        blocks[-1] = blocks[-1]._replace(ttl=automatic.get("ttl", "5m"))
    return blocks


def _blocks_of_responses(body):
    options = body.get("prompt_cache_options", {})
    parts = [*body.get("tools", []), *([body["text"]] if "text" in body else [])]
    parts = [{"part": part} for part in parts] + _parts(body.get("instructions") or [])
    parts += (part for item in body["input"] for part in _parts(item.get("content", [item])))
    blocks = [_block(part, options.get("ttl", "30m")) for part in parts]
    if options.get("mode") != "explicit":
        blocks[-1] = blocks[-1]._replace(ttl=options.get("ttl", "30m"))
    return blocks


class Till:
    def __init__(self):
        self.usd = 0
        self.tokens = Counter()
        self._readable_from = {}
        self._lock = threading.Lock()

    def charge(self, body, output_tokens, batched_at=None):
        """Return the usage in the form of the request's wire."""
        is_messages = "messages" in body
        blocks = (_blocks_of_messages if is_messages else _blocks_of_responses)(body)
        digest, total, prefixes = hashlib.sha256(body["model"].encode()), 0, []
        for block in blocks:
            digest.update(json.dumps(block.content, sort_keys=True).encode())
            prefixes.append((digest.hexdigest(), total := total + tokens_of(block.content)))
        marked = [at for at, it in enumerate(blocks) if it.ttl and prefixes[at][1] >= LEAST_CACHED]
        reach = _LOOKBACK if is_messages else len(blocks)
        looked_at = {at for mark in marked for at in range(max(0, mark - reach), mark + 1)}
        now = batched_at or time.monotonic()
        with self._lock:
            hits = (prefixes[at] for at in looked_at)
            read = max((n for key, n in hits if self._readable_from.get(key, now) < now), default=0)
            cost, cached = read * _READ, read
            for at in (at for at in marked if prefixes[at][1] > read):
                key, size = prefixes[at]
                self._readable_from.setdefault(key, now + LATENCY_SECONDS / 2)
                cost, cached = cost + (size - cached) * _WRITES[blocks[at].ttl], size
            sent, written = PRICES[body["model"]]
            usd = ((cost + total - cached) * sent + output_tokens * written) / 1e6
            self.usd += usd / 2 if batched_at else usd
            self.tokens.update(plain=total - cached, read=read, written=cached - read)
        if is_messages:
            counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": cached - read}
            return {"input_tokens": total - cached, "output_tokens": output_tokens, **counts}
        details = {"cached_tokens": read, "cache_write_tokens": cached - read}
        return {
            "input_tokens": total,
            "input_tokens_details": details,
            "output_tokens": output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": total + output_tokens,
        }
