from datetime import UTC, datetime
from random import Random

import genai_prices
import pytest

from graphsvc.analysis.pricing import estimate_dollars
from graphsvc.domain.sessions import RequestUsage

MODELS = ("claude-opus-4-6", "claude-sonnet-4-5", "gpt-5.4", "gpt-4o-mini", "gemini-2.5-pro", "deepseek-chat")


@pytest.mark.parametrize("model", MODELS)
def test_price_equals_that_of_the_library_across_tiers_and_dates(model):
    random = Random(model)
    for _ in range(25):
        uncached, output, reads, short_writes, long_writes = (random.randrange(110_000) for _ in range(5))
        timestamp, tier = random.uniform(1.74e9, 1.8e9), random.choice(("", "", "fast", "flex"))
        writes = short_writes + long_writes
        usage = genai_prices.Usage(
            input_tokens=uncached + reads + writes,
            output_tokens=output,
            cache_read_tokens=reads,
            cache_write_tokens=writes,
            cache_write_1h_tokens=long_writes,
        )
        expected = genai_prices.calc_price(
            usage,
            model,
            genai_request_timestamp=datetime.fromtimestamp(timestamp, UTC),
            price_context={"speed": tier, "service_tier": tier} if tier else None,
        )
        request = RequestUsage(model, uncached, output, reads, writes, long_writes, tier)
        assert estimate_dollars(request, timestamp) == pytest.approx(float(expected.total_price))


@pytest.mark.parametrize("name", ["openai/gpt-4o", "my-gateway/openai/gpt-4o", "GPT-4o"])
def test_provider_prefix_does_not_hide_the_model(name):
    assert (
        estimate_dollars(RequestUsage(name, 10**5), None) == estimate_dollars(RequestUsage("gpt-4o", 10**5), None) > 0
    )


def test_bedrock_model_id_has_a_price():
    assert estimate_dollars(RequestUsage("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 1000), None) > 0


@pytest.mark.parametrize("name", ["", "house-model", "claude-unreleased", "/"])
def test_unknown_model_has_no_price(name):
    assert estimate_dollars(RequestUsage(name, 1000, 1000), None) is None


def test_session_total_has_no_long_context_rate():
    def estimate(token_count, **fields):
        return estimate_dollars(RequestUsage("claude-sonnet-4-5", token_count, **fields), 1.76e9)

    assert estimate(10**6) > estimate(10**6, is_session_total=True) == pytest.approx(10 * estimate(10**5))
