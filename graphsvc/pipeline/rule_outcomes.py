"""Verifies a reported outcome of a rule against the stored session, without loading the history."""

from collections import defaultdict
from collections.abc import Iterable

from graphsvc.analysis.episodes import build_episodes
from graphsvc.analysis.session_lineage import find_copied_keys, find_reused_call_ids, group_lineages
from graphsvc.analysis.sessions import analyze_session
from graphsvc.domain.episodes import Episode, Verdict
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules.induction import induce_rule_content
from graphsvc.rules.models import Rule, RuleOutcome
from graphsvc.safety.sanitization import sanitize_id
from graphsvc.storage.fact_repository import FactRepository

MAX_COMPARED_SESSIONS = 20


def build_rule_outcome(
    tenant: Tenant, rule: Rule, session_id: str, succeeded: bool, by_a_reviewer: bool
) -> RuleOutcome:
    """Return the outcome of `rule` in a session, counted under its root session.

    It is trusted if a reviewer reports it, or if the stored session ran the rule's steps and is not the rule's
    source. Turns are read only to verify an agent's success with a rule that has steps.
    """
    session_id = sanitize_id(session_id)
    root_id, is_consolidated = _find_root_id(tenant.facts, session_id)
    if by_a_reviewer or not (succeeded and rule.content.steps):
        return RuleOutcome(rule.id, succeeded, root_id, by_a_reviewer)
    source_ids = [change.source for change in rule.changes if change.source]
    # A session that is not consolidated yet may be a copy of one that already counts as evidence.
    compared_ids = [] if is_consolidated else [*source_ids, *_list_trusted_occasions(tenant, rule)]
    compared_ids = compared_ids[:MAX_COMPARED_SESSIONS]
    stored = tenant.facts.iter_sessions(list({session_id, root_id, *compared_ids}))
    sessions = {session.id: analyze_session(session) for session in stored}
    reused_call_ids = find_reused_call_ids(sessions.values())
    is_confirmed = False
    for lineage in group_lineages(sessions.values(), reused_call_ids):
        copied_keys = find_copied_keys(lineage, reused_call_ids, defaultdict(str))
        if session_id in copied_keys:
            root_id = next((other for other in compared_ids if other in copied_keys), root_id)
            episodes = build_episodes(sessions[session_id], root_id, "", copied_keys[session_id])
            is_confirmed = _has_repeated_steps(rule, episodes)
    return RuleOutcome(rule.id, succeeded, root_id, is_confirmed and root_id not in source_ids)


def _find_root_id(facts: FactRepository, session_id: str) -> tuple[str, bool]:
    """Return a session's root, and whether that is the consolidated one rather than a result of following parents."""
    visited_ids = [session_id]
    while True:
        root_id, parent_id = facts.find_lineage_ids(visited_ids[-1])
        if root_id or not parent_id or parent_id in visited_ids:
            return root_id or visited_ids[-1], bool(root_id) and len(visited_ids) == 1
        visited_ids.append(parent_id)


def _list_trusted_occasions(tenant: Tenant, rule: Rule) -> list[str]:
    outcomes = tenant.statements.read_by_subject(RuleOutcome, rule.id)
    return sorted(outcome.occasion for outcome in outcomes if outcome.is_trusted)


def _has_repeated_steps(rule: Rule, episodes: Iterable[Episode]) -> bool:
    induced_rules = (
        induce_rule_content(episode.request, episode.steps, None)
        for episode in episodes
        if episode.verdict is Verdict.SUCCESS
    )
    return any(repeat and set(repeat.steps) >= set(rule.content.steps) for repeat in induced_rules)
