"""GraphQL types and the query for totals of tokens and dollars."""

from datetime import datetime
from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import Since, Until, describe_argument, describe_field, describe_resolver
from graphsvc.domain.history_filter import create_history_filter
from graphsvc.usage.models import Dimension, TokenCounts, UsageTotal
from graphsvc.usage.time_zones import parse_time_zone
from graphsvc.usage.totals import group_usage

strawberry.enum(Dimension, name="UsageDimension", description="What to total usage by. A week starts on Monday.")

UsageProject = Annotated[str | None, describe_argument("Count only this project.")]
TimeZone = Annotated[
    str | None, describe_argument("The zone whose days are used, such as `Europe/Lisbon` or `+05:30`. Default: UTC.")
]


@strawberry.type(description="Tokens of model requests, each counted once. The four kinds do not overlap.")
class TokenUsage:
    input_tokens: float = describe_field("Input that was neither read from nor written to a cache.")
    output_tokens: float = describe_field("Output, with reasoning.")
    cache_read_tokens: float = describe_field("Input that was read from a cache.")
    cache_write_tokens: float = describe_field("Input that was written to a cache.")
    dollars: float | None = describe_field("An estimate at list prices. Null if no request has a known price.")
    tokens_without_detail: float = describe_field(
        "Uncached input plus output, of turns stored with only that total. They are in none of the four kinds."
    )
    unpriced_share: float = describe_field("The share of tokens, cache reads aside, that `dollars` does not cover.")
    requests: int = describe_field("The number of model requests.")

    @staticmethod
    def from_counts(counts: TokenCounts) -> "TokenUsage":
        return TokenUsage(
            input_tokens=counts.input_tokens,
            output_tokens=counts.output_tokens,
            cache_read_tokens=counts.cache_read_tokens,
            cache_write_tokens=counts.cache_write_tokens,
            dollars=counts.known_dollars and round(counts.dollars, 8),
            tokens_without_detail=counts.tokens_without_detail,
            unpriced_share=counts.unpriced_tokens / (counts.tokens or 1),
            requests=counts.request_count,
        )


@strawberry.type(description="The tokens that one model used in a turn.")
class ModelTokenUsage(TokenUsage):
    model: str | None = describe_field("Null if the log names none, or if only the turn's total is stored.")

    @classmethod
    def from_model_counts(cls, model: str, counts: TokenCounts) -> "ModelTokenUsage":
        return cls(**vars(TokenUsage.from_counts(counts)), model=model or None)


@strawberry.type(description="Totals of tokens, each request counted once. `dollars` is an estimate at list prices.")
class Usage(TokenUsage):
    key: str | None = describe_field("In `groups`, its date, month or name. Null in a total, and where it is unknown.")
    sessions: int = describe_field("The root sessions that were active.")
    sessions_without_detail: int = describe_field("Those that have `tokensWithoutDetail`. Importing a log adds it.")
    last_seen: datetime | None = describe_field("The time of the latest request. Null if there is none.")
    total: strawberry.Private[UsageTotal]

    @describe_resolver("Its parts: dates in ascending order, and other keys costliest first.")
    def groups(
        self, by: Annotated[Dimension, describe_argument("The dimension to group by.")] = Dimension.DAY
    ) -> list["Usage"]:
        return [Usage.from_total(total, key) for key, total in group_usage(self.total, by).items()]

    @classmethod
    def from_total(cls, total: UsageTotal, key: str = "") -> "Usage":
        return cls(
            **vars(TokenUsage.from_counts(total.counts)),
            key=key or None,
            sessions=total.session_count,
            sessions_without_detail=total.sessions_without_detail,
            last_seen=total.last_seen,
            total=total,
        )


@strawberry.type
class UsageQueries:
    @describe_resolver("Totals over a period; all history by default. A request with no time is in no period.")
    async def usage(
        self,
        info: Info,
        project: UsageProject = None,
        since: Since = None,
        until: Until = None,
        time_zone: TimeZone = None,
    ) -> Usage:
        tenant = info.context.tenant
        history = create_history_filter(tenant.resolve_project_name(project), since, until)
        return Usage.from_total(await run_in_thread(tenant.usage.get_total, history, parse_time_zone(time_zone)))
