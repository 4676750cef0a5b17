import random
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from realm_runtime.interpreter.events import Entry, ModelReplied
from realm_runtime.views import Spending

DAY = datetime(2026, 6, 1, tzinfo=UTC)


def listed(provider, model, usage):
    try:
        price = calc_price(Usage(**usage), model, provider_id=provider, genai_request_timestamp=DAY)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)


@pytest.mark.parametrize("seed", range(2))
def test_every_listed_model_costs_what_the_price_list_says(seed):
    choose, priced = random.Random(seed), 0
    for provider, model in ((p.id, m.id) for p in providers for m in p.models):
        sent = choose.choice([1, 5_000, 128_000, 200_000, 200_001, 900_000])
        usage = {
            "input_tokens": sent,
            "output_tokens": choose.randrange(9_000),
            "cache_read_tokens": choose.choice([0, sent // 3]),
            "cache_write_tokens": choose.choice([0, sent // 4]),
        }
        reply = ModelReplied(
            step="a", provider=provider, model=model, stop="", duration_ms=0, usage=usage
        )
        spent = Spending().add([Entry(0, 0, int(DAY.timestamp() * 1000), reply)])
        usd = None if spent.unpriced_requests else spent.priced_usd
        assert usd == pytest.approx(listed(provider, model, usage)), (provider, model, usage)
        priced += bool(usd)
    assert priced > 500
