"""Converts the token counts of each provider to one form, in which no token is in two counts."""

from typing import Any

from msgspec import Struct

from graphsvc.domain.sessions import MAX_COUNT, RequestUsage

_STANDARD_TIERS = ("standard", "default", "auto")


class _InputDetails(Struct, gc=False):
    cached_tokens: Any = None
    cache_write_tokens: Any = None


class _CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: Any = None


class Usage(Struct, gc=False):
    """The `usage` object of Anthropic, OpenAI, Codex, ATIF or a gateway. Output counts include reasoning."""

    input_tokens: Any = None
    output_tokens: Any = None
    prompt_tokens: Any = None
    completion_tokens: Any = None
    cache_read_input_tokens: Any = None
    cache_creation_input_tokens: Any = None
    cache_creation: _CacheCreation | None = None
    cached_input_tokens: Any = None
    cache_write_input_tokens: Any = None
    cached_tokens: Any = None
    prompt_cache_hit_tokens: Any = None
    prompt_tokens_details: _InputDetails | None = None
    input_tokens_details: _InputDetails | None = None
    speed: Any = None
    service_tier: Any = None

    def normalize(self, model: str | None) -> RequestUsage:
        """Anthropic's `input_tokens` excludes cache reads and writes. Every other input count includes both.

        An input count that is less than the cache count is from a gateway that passes on Anthropic's counts.
        """
        details = self.prompt_tokens_details or self.input_tokens_details
        included_reads = self.cached_input_tokens or self.cached_tokens or self.prompt_cache_hit_tokens
        included_writes = self.cache_write_input_tokens
        if details:
            included_reads = included_reads or details.cached_tokens
            included_writes = included_writes or details.cache_write_tokens
        read_count = parse_token_count(included_reads or self.cache_read_input_tokens)
        write_count = parse_token_count(included_writes or self.cache_creation_input_tokens)
        input_count = parse_token_count(self.input_tokens or self.prompt_tokens)
        if (included_reads or included_writes or not self.input_tokens) and input_count >= (read_count or write_count):
            input_count = max(input_count - read_count - write_count, 0)
        one_hour_count = parse_token_count(self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens)
        tier = "fast" if self.speed == "fast" else self.service_tier
        return RequestUsage(
            model=model or "",
            input_tokens=input_count,
            output_tokens=parse_token_count(self.output_tokens or self.completion_tokens),
            cache_read_tokens=read_count,
            cache_write_tokens=write_count,
            cache_write_1h_tokens=min(one_hour_count, write_count),
            service_tier=tier if isinstance(tier, str) and tier not in _STANDARD_TIERS else "",
        )


def parse_token_count(tokens: Any) -> int:
    """Return `tokens` as an integer from 0 to `MAX_COUNT`, or 0 if it is invalid, so that its record is still read."""
    try:
        return min(max(int(tokens), 0), MAX_COUNT) if tokens else 0
    except TypeError, ValueError, OverflowError:
        return 0


def sum_token_counts(*counts: Any) -> int:
    return parse_token_count(sum(map(parse_token_count, counts)))
