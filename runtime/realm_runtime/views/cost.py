"""What model requests used, and their price. Money is never stored: it is worked out on reading."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Final

from realm_grammar.values import JsonObject
from realm_runtime.interpreter.events import Entry, ModelReplied
from realm_runtime.system.clock import DAY_MS

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

BROKE_OFF: Final = "broke_off"
"""The `stop` of a request that reached the model and gave no reply. Its usage is an estimate."""
_SELLERS = {"bedrock": "aws", "vertex": "google", "gemini": "google", "foundry": "azure"}
_BATCH_SHARE = 0.5
_US_ONLY_SURCHARGE = 1.1
_KINDS = ("input", "output", "cache_read", "cache_write")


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
                usd = price_of(reply, entry.at)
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


def has_price(provider: str, model: str, pricing: JsonObject, at: int) -> bool:
    return _price(provider, [model], pricing, {"input_tokens": 1}, at) is not None


def window_of(provider: str, model: str, pricing: JsonObject, at: int) -> int | None:
    """The price list also knows the context windows of many models."""
    listed = _listed(provider, [model], pricing, {"input_tokens": 1}, at)
    return listed.model.context_window if listed else None


def price_of(reply: ModelReplied, at: int) -> float | None:
    if reply.usage is None and reply.provider != "script":
        return None
    usage, pricing = dict(reply.usage or {}), dict(reply.pricing or {})
    share = _US_ONLY_SURCHARGE if pricing.get("region") == "us" else 1
    if pricing.get("service_tier") == "batch":
        share *= _BATCH_SHARE
        del pricing["service_tier"]
    if reply.long_cache and reply.provider == "openai":
        # A write for 12 hours costs twice the usual, and the price list does not know that.
        for name in ("input_tokens", "cache_write_tokens"):
            usage[name] += usage["cache_write_tokens"]
    elif reply.long_cache:
        usage["cache_write_1h_tokens"] = usage["cache_write_tokens"]
    names = [name for name in (reply.model, reply.requested_model) if name]
    # A cloud replies with the plain name, but it is the name asked for that says the region.
    names = names[::-1] if reply.provider == "bedrock" else names
    usd = _price(reply.provider, names, pricing, usage, at)
    return usd and usd * share


def _price(
    provider: str, names: list[str], pricing: JsonObject, usage: dict[str, int], at: int
) -> float | None:
    if provider == "script":
        return 0
    if price := pricing.get("price") or _usual_rates(provider, names, pricing, usage, at):
        counts = {kind: usage.get(f"{kind}_tokens", 0) for kind in _KINDS}
        counts["input"] -= counts["cache_read"] + counts["cache_write"]
        return float(sum(n * price.get(kind, price["input"]) for kind, n in counts.items()) / 1e6)
    listed = _listed(provider, names, pricing, usage, at)
    return float(listed.total_price) if listed else None


def _usual_rates(
    provider: str, names: list[str], pricing: JsonObject, usage: dict[str, int], at: int
) -> JsonObject | None:
    """For a million tokens of each kind, if that is all there is to this request's price.

    The price list takes long over a request, and a week's bill has thousands.
    """
    listed = _listed(provider, names, pricing, {"input_tokens": 0}, at)
    cached = usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0)
    sent = usage.get("input_tokens", 0)
    if not listed or listed.total_price or usage.get("cache_write_1h_tokens") or cached > sent:
        return None
    rates = {"input": 0.0, "output": 0.0}
    for kind in _KINDS:
        rate = vars(listed.model_price).get(f"{kind}_mtok")
        if any(sent > tier.start for tier in getattr(rate, "tiers", ())):
            return None
        if rate is not None:
            rates[kind] = float(getattr(rate, "base", rate))
    return rates


def _listed(
    provider: str, names: list[str], pricing: JsonObject, usage: dict[str, int], at: int
) -> "PriceCalculation | None":
    sellers = [
        ("provider_api_url", pricing[key]) for key in ("server", "gateway") if key in pricing
    ]
    sellers += [] if "server" in pricing else [("provider_id", _SELLERS.get(provider, provider))]
    tier, counts = pricing.get("service_tier"), tuple(usage.items())
    found = (_look_up(by, name, tier, counts, at // DAY_MS) for by in sellers for name in names)
    return next(filter(None, found), None)


@lru_cache(maxsize=4096)
def _look_up(
    seller: tuple[str, str],
    model: str,
    tier: str | None,
    usage: tuple[tuple[str, int], ...],
    day: int,
) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    terms: JsonObject = {
        seller[0]: seller[1],
        "genai_request_timestamp": datetime.fromtimestamp(day * DAY_MS / 1000, UTC),
        "price_context": {"service_tier": tier} if tier else None,
    }
    try:
        return calc_price(Usage(**dict(usage)), model, **terms)
    except (LookupError, ValueError):
        return None
