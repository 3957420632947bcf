"""Derives, from the totals that Copilot CLI logs on exit, the tokens that it logged for no single request."""

from collections.abc import Mapping

from msgspec.structs import replace

from graphsvc.domain.sessions import RequestUsage
from graphsvc.logs.copilot.records import ModelTotals
from graphsvc.logs.transcript import ModelRequest
from graphsvc.logs.usage import parse_token_count

_COUNT_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class ShutdownTotals:
    """Depending on its version, Copilot CLI logs each request's counts, only its output count, or neither."""

    def __init__(self) -> None:
        self.requests: list[ModelRequest] = []
        """The requests since the last shutdown, with those of subagents."""
        self._previous_totals: Mapping[str, ModelTotals] = {}

    def extract_missing_usage(self, totals: Mapping[str, ModelTotals]) -> list[RequestUsage]:
        """Return, for each model, the part of `totals` that neither `requests` nor an earlier shutdown has."""
        baselines = self._previous_totals if self._is_cumulative(totals) else {}
        logged_usages = [request.usage for request in self.requests if request.usage]
        self._previous_totals, self.requests = totals, []
        if any(usage.input_tokens or usage.cache_read_tokens or usage.cache_write_tokens for usage in logged_usages):
            return []
        usages = [
            _subtract_usage(total.usage.normalize(model), baselines.get(model, ModelTotals()).usage.normalize(model))
            for model, total in totals.items()
        ]
        has_output_counts = any(usage.output_tokens for usage in logged_usages)
        return [replace(usage, output_tokens=0) for usage in usages] if has_output_counts else usages

    def _is_cumulative(self, totals: Mapping[str, ModelTotals]) -> bool:
        """Whether `totals` include the previous ones. Some versions restart them from zero when a session resumes."""
        previous_count, count = _count_requests(self._previous_totals), _count_requests(totals)
        return count >= max(previous_count, len(self.requests) + previous_count / 2)


def _count_requests(totals: Mapping[str, ModelTotals]) -> int:
    return sum(parse_token_count(total.requests.count) for total in totals.values())


def _subtract_usage(total: RequestUsage, baseline: RequestUsage) -> RequestUsage:
    counts = {name: max(getattr(total, name) - getattr(baseline, name), 0) for name in _COUNT_FIELDS}
    return replace(total, is_session_total=True, **counts)
