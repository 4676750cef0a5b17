"""What model requests used, and their price. Money is never stored: it is worked out on reading."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache

from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Entry, ModelReplied
from realm_runtime.system.clock import DAY_MS


@dataclass(slots=True)
class Spending:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    priced_usd: float = 0
    unpriced_requests: int = 0
    uncounted_requests: int = 0
    """Those whose reply did not say how many tokens it used."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, entries: Iterable[Entry]) -> "Spending":
        for entry in entries:
            if isinstance(reply := entry.event, ModelReplied):
                self.requests += 1
                self.uncounted_requests += reply.usage is None and reply.provider != "script"
                for name, count in (reply.usage or {}).items():
                    setattr(self, name, getattr(self, name) + count)
                usd = _price_of(reply, entry.at)
                self.priced_usd += usd or 0
                self.unpriced_requests += usd is None
        return self

    def to_json(self) -> JsonObject:
        """`usd` is None when any part is not known. It is never guessed to be zero."""
        known = round(self.priced_usd, 8)
        return {
            "usd": None if self.unpriced_requests else known,
            **asdict(self),
            "priced_usd": known,
        }


def has_price(provider: str, model: str, at: int) -> bool:
    return (
        provider == "script"
        or _price(provider, model, (("input_tokens", 1),), at // DAY_MS) is not None
    )


def _price_of(reply: ModelReplied, at: int) -> float | None:
    if reply.provider == "script":
        return 0
    if reply.usage is None:
        return None
    usage = dict(reply.usage)
    if reply.long_cache:
        usage["cache_write_1h_tokens"] = usage["cache_write_tokens"]
    names = filter(None, (reply.model, reply.requested_model))
    prices = (_price(reply.provider, name, tuple(usage.items()), at // DAY_MS) for name in names)
    return next((usd for usd in prices if usd is not None), None)


@lru_cache(maxsize=4096)
def _price(provider: str, model: str, usage: tuple[tuple[str, int], ...], day: int) -> float | None:
    from genai_prices import Usage, calc_price

    when = datetime.fromtimestamp(day * DAY_MS / 1000, UTC)
    try:
        priced = calc_price(
            Usage(**dict(usage)), model, provider_id=provider, genai_request_timestamp=when
        )
    except (LookupError, ValueError):
        return None
    return float(priced.total_price)
