"""Estimates the list price of model requests from the table that genai-prices bundles. Nothing is fetched.

The library's `calc_price` takes over 100 microseconds for a request, so its rates are cached as floats and applied
here. The library is imported on first use, because that takes 0.3 seconds.
"""

from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from graphsvc.domain.sessions import LAST_INSTANT, RequestUsage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# Prices change at midnight UTC or, for off-peak discounts, on a half hour.
_PRICE_INTERVAL_SECONDS = 1800


class _Rates(NamedTuple):
    """Dollars for a million tokens of each kind, in a request with more than `threshold` input tokens."""

    threshold: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    request_dollars: float


def estimate_dollars(usage: RequestUsage, timestamp: float | None) -> float | None:
    """Return the price of one request at `timestamp`, or at the latest prices. None if the model has no price."""
    interval = int((LAST_INSTANT if timestamp is None else timestamp) // _PRICE_INTERVAL_SECONDS)
    # A long-context rate applies to one long request, not to many that add up to its threshold.
    prompt_tokens = (
        0 if usage.is_session_total else usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
    )
    for rates in _list_rates(usage.model, usage.service_tier, interval):
        if prompt_tokens > rates.threshold:
            one_hour_tokens = min(usage.cache_write_1h_tokens, usage.cache_write_tokens)
            microdollars = (
                usage.input_tokens * rates.input
                + usage.output_tokens * rates.output
                + usage.cache_read_tokens * rates.cache_read
                + (usage.cache_write_tokens - one_hour_tokens) * rates.cache_write
                + one_hour_tokens * rates.cache_write_1h
            )
            return microdollars / 1e6 + rates.request_dollars
    return None


@lru_cache(maxsize=1024)
def _list_rates(model_name: str, service_tier: str, interval: int) -> tuple[_Rates, ...]:
    """Return the rates of each context-length tier, highest threshold first; none for an unknown model."""
    if not model_name or (model := _find_model(model_name)) is None:
        return ()
    from genai_prices.types import TieredPrices

    context = dict.fromkeys(("speed", "service_tier", "processing"), service_tier) if service_tier else None
    prices = model.get_prices(datetime.fromtimestamp(interval * _PRICE_INTERVAL_SECONDS, UTC), context)
    if prices.input_mtok is None:
        return ()
    cache_read = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    cache_write = prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok
    cache_write_1h = cache_write if prices.cache_write_1h_mtok is None else prices.cache_write_1h_mtok
    columns = [
        {-1: price.base} | {tier.start: tier.price for tier in price.tiers}
        if isinstance(price, TieredPrices)
        else {-1: price or 0}
        for price in (
            prices.input_mtok,
            prices.output_mtok,
            cache_read,
            cache_write,
            cache_write_1h,
            prices.requests_kcount,
        )
    ]
    tiers = []
    for threshold in sorted({start for column in columns for start in column}, reverse=True):
        *token_rates, thousand_requests = (
            float(column[max(start for start in column if start <= threshold)]) for column in columns
        )
        tiers.append(_Rates._make((threshold, *token_rates, thousand_requests / 1000)))
    return tuple(tiers)


@lru_cache(maxsize=256)
def _find_model(name: str) -> ModelInfo | None:
    """Look up `name` as it is, then as `provider/model`, then without a gateway's prefixes, then as a Bedrock id."""
    from genai_prices.data_snapshot import get_snapshot

    provider_id, _, provider_model = name.partition("/")
    bare_name = name.rpartition("/")[2]
    for model_name, provider in ((name, None), (provider_model, provider_id), (bare_name, None), (bare_name, "aws")):
        try:
            return get_snapshot().find_provider_model(model_name, None, provider, None)[1]
        except LookupError:
            continue
    return None
