"""Updates the compliance counts on `Rule` nodes. A new check is counted in one page of sessions per consolidation."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from graphsvc.domain.episodes import Episode
from graphsvc.domain.statements import Statement
from graphsvc.mining.context import MiningContext
from graphsvc.mining.keyed_store import Table
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.rules.assembly import RULE_STATEMENT_TYPES
from graphsvc.rules.compliance import OccasionCounter, TimedCheck, summarize_occasions
from graphsvc.rules.models import Rule
from graphsvc.rules.repository import RuleRepository, build_compliance_row

SESSIONS_PER_PAGE = 200

type _StoredOccasions = dict[int, dict[tuple[str, bool, bool], int]]


class _State(Struct):
    checks: dict[int, TimedCheck] = {}
    """A number is never used again, so that a session's counts for a dropped check need not be deleted."""
    last_number: int = 0
    last_complete_number: int = 0
    """The checks up to this number are counted in the whole history."""
    totals: _StoredOccasions = {}
    cursor: str | None = None
    """While a new check is being counted, the id of the last session that was."""


_STATE = Table("compliance", _State)
_SESSION_OCCASIONS = Table("compliance by session", dict[int, dict[tuple[str, bool, bool], int]], bucket_count=1024)
_ALL = "all"


class ComplianceMiner(Miner[None]):
    """It has one key, which stands for every rule that has a check."""

    name = "compliance"
    statement_types = RULE_STATEMENT_TYPES

    def apply_sessions(self, changes: Sequence[SessionChange[None]], context: MiningContext) -> None:
        if (state := context.store.get(_STATE, _ALL)) and state.checks:
            _count_sessions(state, {change.session.id: change.session.episodes for change in changes}, context)
            context.store.put(_STATE, _ALL, state)
        context.mark_dirty(self.name, [_ALL])

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        context.mark_dirty(self.name, [_ALL])

    def apply_project_names(self, context: MiningContext) -> None:
        context.mark_dirty(self.name, [_ALL])

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        repository = RuleRepository(context.database, context.tenant)
        state, rules = context.store.get(_STATE, _ALL) or _State(), repository.list_checked_rules()
        _set_checks(state, [_get_timed_check(rule) for rule, _ in rules])
        if state.cursor is not None:
            session_ids = repository.list_session_ids(state.cursor, SESSIONS_PER_PAGE)
            _count_sessions(state, context.episodes.load_session_episodes(session_ids), context)
            state.cursor = session_ids[-1] if len(session_ids) == SESSIONS_PER_PAGE else None
        if state.cursor is None:
            state.last_complete_number = state.last_number
        elif context.is_rebuild:
            context.mark_dirty(self.name, [_ALL])
        else:
            context.defer_keys(self.name, [_ALL])
        context.store.put(_STATE, _ALL, state)
        numbers = {check: number for number, check in state.checks.items()}
        rows = []
        for rule, projects in rules:
            if (number := numbers[_get_timed_check(rule)]) > state.last_complete_number:
                continue
            before, after = summarize_occasions(state.totals.get(number, {}), projects)
            if (before, after) != (rule.before, rule.after):
                rows.append(build_compliance_row(rule, before, after))
        if rows:
            context.write("rules/write_compliance", rows=rows)


def _get_timed_check(rule: Rule) -> TimedCheck:
    assert rule.check
    return TimedCheck(rule.check, rule.approved_at)


def _set_checks(state: _State, checks: Sequence[TimedCheck]) -> None:
    """Drop the checks that are not in `checks`, and start counting the history again if any of them is new."""
    required = dict.fromkeys(checks)
    state.checks = {number: check for number, check in state.checks.items() if check in required}
    state.totals = {number: totals for number, totals in state.totals.items() if number in state.checks}
    for check in required.keys() - state.checks.values():
        state.last_number += 1
        state.checks[state.last_number], state.cursor = check, ""


def _count_sessions(state: _State, sessions: Mapping[str, Sequence[Episode]], context: MiningContext) -> None:
    """Replace what `sessions` have added to `state.totals`."""
    counter = OccasionCounter(state.checks)
    old = context.store.get_many(_SESSION_OCCASIONS, sessions)
    new: dict[str, _StoredOccasions] = {key: {**counter.count_session(episodes)} for key, episodes in sessions.items()}
    context.store.put_many(_SESSION_OCCASIONS, {key: counts or None for key, counts in new.items()})
    for by_session, sign in ((old, -1), (new, 1)):
        for number, occasions in (item for counts in by_session.values() for item in counts.items()):
            if number in state.checks:
                totals = state.totals.setdefault(number, {})
                for key, count in occasions.items():
                    totals[key] = totals.get(key, 0) + sign * count
