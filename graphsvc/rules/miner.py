"""Keeps the `Rule` nodes current. A dirty key is a rule's id, `ASSIGNMENT_KEY`, or a prefixed project name."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import batched, chain

from msgspec import Struct

from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.statements import Statement
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import KeyedStore, Table
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.rules.assembly import RULE_STATEMENT_TYPES, RuleStatement, build_anchor, build_rule, complete_rule
from graphsvc.rules.corrections import extract_standing_orders, remove_templates, summarize_orders
from graphsvc.rules.evidence import Citation, Mention, WrittenLine
from graphsvc.rules.legacy_quotes import convert_legacy_quotes, has_legacy_quotes
from graphsvc.rules.matching import Anchor, OrderGroup, assign_order_groups
from graphsvc.rules.models import Rule, RuleOrigin
from graphsvc.rules.repository import RULE_ROWS, RuleRepository, build_rule_row
from graphsvc.rules.written_lines import SeenLine, extract_written_lines, find_matching_lines, merge_seen_lines

ASSIGNMENT_KEY = "assignment"
SESSIONS_PER_READ = 50
_LINES_KEY_PREFIX = "written lines:"

_ORDERS = Table("rules/orders", dict[str, list[Mention]])
"""Group id -> session id -> its standing orders."""
_GROUPS = Table("rules/groups", OrderGroup, bucket_count=16)
_ANCHORS = Table("rules/anchors", Anchor, bucket_count=16)
_ASSIGNMENT = Table("rules/assignment", dict[str, str])
"""`ASSIGNMENT_KEY` -> group id -> rule id."""
_CITING_RULES = Table("rules/citing rules", set[str], bucket_count=64)
"""Session id -> the ids of the rules that cite it."""
_LINES = Table("rules/written lines", list[SeenLine])
"""By project."""


class RuleSummary(Struct, frozen=True):
    project: str
    group_ids: list[str]


def load_written_lines(store: KeyedStore, projects: Iterable[str]) -> list[WrittenLine]:
    return [seen.line for lines in store.get_many(_LINES, sorted(projects)).values() for seen in lines]


class RuleMiner(Miner[RuleSummary]):
    name = "rules"
    summaries: Table[RuleSummary] = Table("rules/sessions", RuleSummary, bucket_count=256)
    statement_types = RULE_STATEMENT_TYPES

    def summarize(self, session: SessionEpisodes) -> RuleSummary | None:
        group_ids = sorted(extract_standing_orders(session.episodes))
        has_lines = any(extract_written_lines(session.episodes))
        return RuleSummary(session.project, group_ids) if group_ids or has_lines else None

    def apply_sessions(self, changes: Sequence[SessionChange[RuleSummary]], context: MiningContext) -> None:
        citing_rule_ids = context.store.get_many(_CITING_RULES, (change.session.id for change in changes))
        context.mark_dirty(self.name, set().union(*citing_rule_ids.values()))
        summarized = [change for change in changes if change.old or change.new]
        self._update_orders(summarized, context)
        self._update_lines(summarized, context)

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        rule_ids = {statement.rule_id for statement in statements if isinstance(statement, RuleStatement)}
        context.mark_dirty(self.name, rule_ids)

    def apply_project_names(self, context: MiningContext) -> None:
        context.mark_dirty(self.name, RuleRepository(context.database, context.tenant).list_rule_ids())

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        repository = RuleRepository(context.database, context.tenant)
        projects = [key.removeprefix(_LINES_KEY_PREFIX) for key in keys if key.startswith(_LINES_KEY_PREFIX)]
        self._store_lines({project: self._collect_lines(project, context) for project in projects}, context)
        rule_ids = [key for key in keys if key != ASSIGNMENT_KEY and not key.startswith(_LINES_KEY_PREFIX)]
        stored = repository.find_rules(rule_ids)
        for legacy_rule in filter(has_legacy_quotes, stored.values()):
            episodes = context.episodes.load_session_episodes(legacy_rule.session_ids)
            repository.save_citations(convert_legacy_quotes(legacy_rule, episodes))
        statements, locations = repository.load_statements(rule_ids)
        if self._index_statements(statements, context) or ASSIGNMENT_KEY in keys:
            self._assign_groups(rule_ids, context)
        orders = _load_assigned_orders(rule_ids, context.store)
        rows = []
        for rule_id in rule_ids:
            evidence = (rule_id, statements[rule_id], orders[rule_id], locations)
            rule = build_rule(*evidence)
            if rule and (lines := _find_rule_lines(rule, context.store)):
                rule = build_rule(*evidence, lines)
            if rule:
                rule = complete_rule(rule, stored.get(rule_id), context.project_index.resolve_name)
                rows.append(
                    build_rule_row(rule, context.project_index.expand_names(filter(None, [rule.content.project])))
                )
        context.replace_rows(RULE_ROWS, rule_ids, rows)

    def _update_orders(self, changes: Sequence[SessionChange[RuleSummary]], context: MiningContext) -> None:
        group_ids = {
            group_id
            for change in changes
            for summary in (change.old, change.new)
            if summary
            for group_id in summary.group_ids
        }
        if not group_ids:
            return
        store = context.store
        orders = defaultdict(dict, store.get_many(_ORDERS, group_ids))
        for change in changes:
            for group_id in change.old.group_ids if change.old else ():
                orders[group_id].pop(change.session.id, None)
            for group_id, session_orders in extract_standing_orders(change.session.episodes).items():
                orders[group_id][change.session.id] = session_orders
        store.put_many(_ORDERS, {group_id: orders[group_id] or None for group_id in group_ids})
        groups = {group_id: summarize_orders(_list_orders(orders[group_id])) for group_id in group_ids}
        if store.get_many(_GROUPS, group_ids) != {group_id: group for group_id, group in groups.items() if group}:
            store.put_many(_GROUPS, groups)
            context.mark_dirty(self.name, [ASSIGNMENT_KEY])
        assignment = _get_assignment(store)
        context.mark_dirty(self.name, (assignment[group_id] for group_id in group_ids & assignment.keys()))

    def _update_lines(self, changes: Sequence[SessionChange[RuleSummary]], context: MiningContext) -> None:
        """A line names only the first session that showed it, so a project that loses that session is read again."""
        projects = {summary.project for change in changes for summary in (change.old, change.new) if summary}
        seen_lines = defaultdict(list, context.store.get_many(_LINES, projects))
        for change in changes:
            session, new_lines = change.session, list(extract_written_lines(change.session.episodes))
            if change.old:
                kept_lines = {seen.line for seen in new_lines} if change.old.project == session.project else set()
                if any(
                    seen.line.session_id == session.id and seen.line not in kept_lines
                    for seen in seen_lines[change.old.project]
                ):
                    context.mark_dirty(self.name, [_LINES_KEY_PREFIX + change.old.project])
            seen_lines[session.project] += new_lines
        self._store_lines({project: merge_seen_lines(lines) for project, lines in seen_lines.items()}, context)

    def _collect_lines(self, project: str, context: MiningContext) -> list[SeenLine]:
        session_ids = [key for key, summary in context.store.iter_items(self.summaries) if summary.project == project]
        lines: list[SeenLine] = []
        for batch in batched(session_ids, SESSIONS_PER_READ, strict=False):
            sessions = context.episodes.load_session_episodes(batch).values()
            lines = merge_seen_lines(chain(lines, *map(extract_written_lines, sessions)))
        return lines

    def _store_lines(self, lines_by_project: Mapping[str, list[SeenLine]], context: MiningContext) -> None:
        store = context.store
        previous_lines = set(load_written_lines(store, lines_by_project))
        store.put_many(_LINES, {project: lines or None for project, lines in lines_by_project.items()})
        if set(load_written_lines(store, lines_by_project)) != previous_lines:
            anchor_ids = (rule_id for rule_id, _ in store.iter_items(_ANCHORS))
            context.mark_dirty(self.name, {*anchor_ids, *_get_assignment(store).values()})

    def _index_statements(self, statements: dict[str, list[RuleStatement]], context: MiningContext) -> bool:
        """Record the anchor of each rule and the sessions that it cites. Return whether an anchor changed."""
        store = context.store
        citations = [
            statement for group in statements.values() for statement in group if isinstance(statement, Citation)
        ]
        citing_rule_ids = store.get_many(_CITING_RULES, {citation.session_id for citation in citations})
        for citation in citations:
            citing_rule_ids.setdefault(citation.session_id, set()).add(citation.rule_id)
        store.put_many(_CITING_RULES, citing_rule_ids)
        anchors = {rule_id: build_anchor(group) for rule_id, group in statements.items()}
        stored = store.get_many(_ANCHORS, anchors)
        changed = {rule_id: anchor for rule_id, anchor in anchors.items() if anchor != stored.get(rule_id)}
        store.put_many(_ANCHORS, changed)
        return bool(changed)

    def _assign_groups(self, current_rule_ids: Collection[str], context: MiningContext) -> None:
        """Its work depends on the number of distinct orders and rules, not on how often they were said."""
        store = context.store
        assignment = assign_order_groups(dict(store.iter_items(_GROUPS)), dict(store.iter_items(_ANCHORS)))
        changed_rule_ids = {rule_id for _, rule_id in assignment.items() ^ _get_assignment(store).items()}
        store.put(_ASSIGNMENT, ASSIGNMENT_KEY, assignment or None)
        context.mark_dirty(self.name, changed_rule_ids.difference(current_rule_ids))


def _get_assignment(store: KeyedStore) -> dict[str, str]:
    return store.get(_ASSIGNMENT, ASSIGNMENT_KEY) or {}


def _list_orders(orders_by_session: dict[str, list[Mention]]) -> list[Mention]:
    return remove_templates([order for orders in orders_by_session.values() for order in orders])


def _load_assigned_orders(rule_ids: Collection[str], store: KeyedStore) -> dict[str, list[Mention]]:
    orders: dict[str, list[Mention]] = {rule_id: [] for rule_id in rule_ids}
    assignment = {group_id: rule_id for group_id, rule_id in _get_assignment(store).items() if rule_id in orders}
    for group_id, orders_by_session in store.get_many(_ORDERS, assignment).items():
        orders[assignment[group_id]] += _list_orders(orders_by_session)
    return orders


def _find_rule_lines(rule: Rule, store: KeyedStore) -> list[WrittenLine]:
    if rule.content.origin is not RuleOrigin.CORRECTION:
        return []
    lines = load_written_lines(store, {mention.project for mention in rule.mentions})
    return find_matching_lines(rule.content.text, lines)
