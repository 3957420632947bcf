"""Ranks the pitfalls that are reported before an agent has chosen any call."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

from graphsvc.analysis.text_normalization import extract_terms
from graphsvc.domain.steps import FailureCategory
from graphsvc.domain.warnings import AgentWarning, render_warnings
from graphsvc.pitfalls.models import Pitfall, PitfallStatus, Scope
from graphsvc.pitfalls.scope_inference import is_in_scope
from graphsvc.recurrence.models import MIN_SESSIONS

CHARACTERS_PER_TOKEN = 3
HALF_LIFE_SECONDS = 30 * 86_400
OTHER_PROJECT_WEIGHT = 0.3
OTHER_ACCOUNT_WEIGHT = 0.5
COST_EXPONENT = 0.2
"""Cost is capped by a small exponent, because a few long recoveries dominate its mean."""
MAX_PROMPT_LENGTH = 1000
MAX_PER_TERM = 50
MAX_RANKED = 40
MAX_CACHED_SCOPES = 256


class BriefingIndex:
    """It is never modified. `replace_pitfalls` returns a copy."""

    def __init__(self, pitfalls: Iterable[Pitfall] = (), now: float = 0) -> None:
        self._now = now
        self._pitfalls: dict[str, Pitfall] = {}
        self._by_term: dict[str, list[Pitfall]] = {}
        self._update_entries((), pitfalls)
        self.rank_for_session = lru_cache(MAX_CACHED_SCOPES)(self._rank_for_session)

    def replace_pitfalls(self, removed: Iterable[Pitfall], added: Iterable[Pitfall]) -> BriefingIndex:
        index = BriefingIndex((), self._now)
        index._pitfalls, index._by_term = self._pitfalls.copy(), self._by_term.copy()
        index._update_entries(removed, added)
        return index

    def replace_time(self, now: float) -> BriefingIndex:
        index = BriefingIndex((), now)
        index._pitfalls, index._by_term = self._pitfalls, self._by_term
        return index

    def _update_entries(self, removed: Iterable[Pitfall], added: Iterable[Pitfall]) -> None:
        removed_ids: set[str] = set()
        added_by_term: dict[str, list[Pitfall]] = {}
        for pitfall in removed:
            if self._pitfalls.pop(pitfall.id, None):
                removed_ids.add(pitfall.id)
                added_by_term |= {term: [] for term in _get_action_terms(pitfall).union(pitfall.topics)}
        for pitfall in added:
            if pitfall.status is PitfallStatus.ACTIVE and pitfall.session_count >= MIN_SESSIONS:
                self._pitfalls[pitfall.id] = pitfall
                for term in _get_action_terms(pitfall).union(pitfall.topics):
                    added_by_term.setdefault(term, []).append(pitfall)
        for term, pitfalls in added_by_term.items():
            pitfalls.extend(pitfall for pitfall in self._by_term.pop(term, ()) if pitfall.id not in removed_ids)
            if pitfalls:
                self._by_term[term] = sorted(pitfalls, key=lambda pitfall: (-pitfall.session_count, pitfall.id))

    def rank_for_prompt(self, prompt: str, caller: Scope) -> list[Pitfall]:
        """Return the pitfalls whose action `prompt` names, or that occurred on similar requests."""
        prompt_terms = extract_terms(prompt[:MAX_PROMPT_LENGTH])
        candidates = {
            pitfall.id: pitfall for term in prompt_terms for pitfall in self._by_term.get(term, ())[:MAX_PER_TERM]
        }
        return self._rank_pitfalls(_filter_by_prompt(candidates.values(), prompt_terms), caller)

    def _rank_for_session(self, caller: Scope) -> list[Pitfall]:
        """Return the pitfalls of the caller's project, and those of other projects that apply to it."""
        return self._rank_pitfalls(self._pitfalls.values(), caller)

    def _rank_pitfalls(self, pitfalls: Iterable[Pitfall], caller: Scope) -> list[Pitfall]:
        applicable = (pitfall for pitfall in pitfalls if _is_applicable(pitfall, caller))
        return sorted(applicable, key=lambda pitfall: (-self._estimate_loss(pitfall, caller), pitfall.id))[:MAX_RANKED]

    def _estimate_loss(self, pitfall: Pitfall, caller: Scope) -> float:
        """Return the recency-weighted number of sessions with the failure, scaled by the calls that each lost."""
        scope_weight = 1 if is_in_scope(pitfall.scopes, caller) else OTHER_ACCOUNT_WEIGHT
        frequency = math.fsum(
            (1 if occurrence.scope.project == caller.project else OTHER_PROJECT_WEIGHT)
            * scope_weight
            * 0.5 ** (max(self._now - (occurrence.timestamp or self._now), 0) / HALF_LIFE_SECONDS)
            for occurrence in pitfall.occurrences
        )
        return float(frequency * (pitfall.cost.call_count / pitfall.session_count) ** COST_EXPONENT)


def select_within_budget(lines: Iterable[AgentWarning], budget_tokens: int) -> list[AgentWarning]:
    """Return each of `lines`, in order, that still fits into `budget_tokens` when rendered."""
    selected: list[AgentWarning] = []
    remaining_length = budget_tokens * CHARACTERS_PER_TOKEN
    for line in lines:
        if (length := len(render_warnings([line])) + 1) <= remaining_length:
            remaining_length -= length
            selected.append(line)
    return selected


def _is_applicable(pitfall: Pitfall, caller: Scope) -> bool:
    """A pitfall of the caller's project is briefed to any account, unless it is limited to other machines.

    One of a single other project is about that project's tools, unless the shell itself is the cause.
    """
    if caller.project not in pitfall.projects:
        is_general = len(pitfall.projects) > 1 or pitfall.category is FailureCategory.SHELL
        return is_general and is_in_scope(pitfall.scopes, caller)
    return not caller.machine or any(scope.machine in ("", caller.machine) for scope in pitfall.scopes)


def _filter_by_prompt(pitfalls: Iterable[Pitfall], prompt_terms: frozenset[str]) -> Iterator[Pitfall]:
    for pitfall in pitfalls:
        min_shared_count = max(len(pitfall.topics) / 2, min(len(pitfall.topics), 2), 1)
        is_similar = len(prompt_terms.intersection(pitfall.topics)) >= min_shared_count
        if is_similar or not prompt_terms.isdisjoint(_get_action_terms(pitfall)):
            yield pitfall


def _get_action_terms(pitfall: Pitfall) -> frozenset[str]:
    action, _, word = pitfall.predictors[0].trigger.feature if pitfall.predictors else ("", None, "")
    return extract_terms(action or word)
