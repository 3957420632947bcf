"""Derives a whole history's rules in memory, with the pure functions that the rules' miners apply by key."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from graphsvc.domain.episodes import Episode
from graphsvc.domain.statements import Statement
from graphsvc.rules.assembly import RULE_STATEMENT_TYPES, RuleStatement, build_anchor, build_rule, complete_rule
from graphsvc.rules.compliance import OccasionCounter, Occasions, TimedCheck, summarize_occasions
from graphsvc.rules.corrections import extract_standing_orders, remove_templates, summarize_orders
from graphsvc.rules.evidence import Mention, SessionLocation
from graphsvc.rules.matching import assign_order_groups
from graphsvc.rules.models import Check, Rule

type SessionEpisodes = tuple[Episode, ...]


def derive_rules(
    sessions: Sequence[SessionEpisodes],
    statements: Iterable[Statement],
    resolve_project_name: Callable[[str], str],
) -> list[Rule]:
    """Return every rule, including removed ones, sorted by id."""
    by_rule: dict[str, list[RuleStatement]] = defaultdict(list)
    for statement in statements:
        if isinstance(statement, RULE_STATEMENT_TYPES):
            by_rule[statement.rule_id].append(statement)
    orders: dict[str, list[Mention]] = defaultdict(list)
    for episodes in sessions:
        for group_id, session_orders in extract_standing_orders(episodes).items():
            orders[group_id] += session_orders
    groups = {key: group for key in orders if (group := summarize_orders(remove_templates(orders[key])))}
    anchors = {rule_id: anchor for rule_id in by_rule if (anchor := build_anchor(by_rule[rule_id]))}
    mined: dict[str, list[Mention]] = defaultdict(list)
    for group_id, rule_id in assign_order_groups(groups, anchors).items():
        mined[rule_id] += remove_templates(orders[group_id])
    locations = {
        first.session_id: SessionLocation(first.root_id, first.project) for first, *_ in filter(None, sessions)
    }
    rules = [
        complete_rule(rule, None, resolve_project_name)
        for rule_id in sorted({*mined, *by_rule})
        if (rule := build_rule(rule_id, by_rule[rule_id], mined[rule_id], locations))
    ]
    return [_add_compliance(rule, rule.check, sessions) if rule.check else rule for rule in rules]


def _add_compliance(rule: Rule, check: Check, sessions: Sequence[SessionEpisodes]) -> Rule:
    counter = OccasionCounter({0: TimedCheck(check, rule.approved_at)})
    occasions = Occasions()
    for episodes in sessions:
        occasions.update(counter.count_session(episodes).get(0))
    before, after = summarize_occasions(occasions, [rule.content.project] if rule.content.project else [])
    return replace(rule, before=before, after=after)
