"""Measures whether preferences and pitfall advice helped, in one form for the pages that show both."""

from collections.abc import Sequence
from typing import NamedTuple

from graphsvc.distillation.preferences.repetitions import MIN_REPETITIONS
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules.advice import find_advised_pitfalls
from graphsvc.rules.models import Rule, RuleStatus

MAX_SCANNED_RULES = 1000


class RuleEffect(NamedTuple):
    """Counts of root sessions. A match is one that met the advised failure, or in which a person asked for the rule."""

    matches_before: int
    sessions_before: int
    matches_after: int
    sessions_after: int
    is_ineffective: bool


def measure_rule_effects(tenant: Tenant, rules: Sequence[Rule]) -> dict[str, RuleEffect]:
    """Return the effect, by id, of each of `rules` that is advice or an approved preference."""
    if not rules:
        return {}
    rule_ids = [rule.id for rule in rules]
    dismissal_ids = {rule.id for rule in rules if rule.advice and rule.advice.is_dismissal}
    effects = {
        rule_id: RuleEffect(
            counts.requested_before,
            counts.sessions_before,
            counts.requested_after,
            counts.sessions_after,
            counts.is_ineffective,
        )
        for rule_id, counts in tenant.preferences.count_repetitions(rule_ids).items()
    }
    for rule_id, rate in tenant.advice.compute_failure_rates(rule_ids).items():
        is_ineffective = rate.is_ineffective and rule_id not in dismissal_ids
        effects[rule_id] = RuleEffect(
            rate.failed_before, rate.sessions_before, rate.failed_after, rate.sessions_after, is_ineffective
        )
    return effects


def list_ineffective_rules(tenant: Tenant, project: str | None) -> list[tuple[Rule, RuleEffect]]:
    """Measuring reads a project's sessions, so only rules whose cause recurred after their approval are measured."""
    active_rules = tenant.rules.list_rules(project, RuleStatus.ACTIVE, None, MAX_SCANNED_RULES)
    rules = [rule for rule in active_rules if _has_recurred(tenant, rule)]
    effects = measure_rule_effects(tenant, rules)
    return [(rule, effect) for rule in rules if (effect := effects.get(rule.id)) and effect.is_ineffective]


def _has_recurred(tenant: Tenant, rule: Rule) -> bool:
    approved_at = rule.approved_at or 0
    if rule.advice:
        pitfalls = find_advised_pitfalls(rule.advice, tenant.snapshot.pitfalls.values())
        return any((pitfall.last_seen or 0) >= approved_at for pitfall in pitfalls)
    return sum((mention.sent_at or 0) >= approved_at for mention in rule.mentions) >= MIN_REPETITIONS
