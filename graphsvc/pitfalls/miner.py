"""Runs pitfall mining in consolidation.

Each step is a miner of its own, because it must not start until the one before has finished all of its keys: a pitfall
can inherit the id of another only once it is known that the other is gone, and before its node is deleted.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

from graphsvc.domain.session_episodes import SessionEpisodes
from graphsvc.domain.statements import Statement
from graphsvc.mining.context import MiningContext
from graphsvc.mining.miner import Miner, SessionChange
from graphsvc.pitfalls import mining
from graphsvc.pitfalls.identity import Overlap, identify_pitfalls
from graphsvc.pitfalls.models import Muting, apply_mute
from graphsvc.pitfalls.mutes import is_muted
from graphsvc.pitfalls.prerequisites import (
    ProjectAction,
    SuccessfulRun,
    find_prerequisites,
    list_successful_runs,
    update_runs,
)
from graphsvc.pitfalls.repository import (
    PITFALL_ROWS,
    PREREQUISITE_ROWS,
    SESSION_STARTS,
    PitfallRepository,
    SessionStart,
    build_pitfall_row,
    build_prerequisite_row,
    compute_advice_digest,
    compute_prerequisite_id,
    open_mining_state,
)
from graphsvc.pitfalls.summaries import summarize_session

GROUPS_PER_BATCH = 1000
"""In a first import, the subscriptions of each batch read the activity of nearly every session."""

_CATALOG = "catalog"


class _SessionFindings(NamedTuple):
    start: SessionStart
    evidence: mining.SessionEvidence
    runs: list[SuccessfulRun]


class GroupMiner(Miner[_SessionFindings]):
    """Stores each session's evidence, and reduces groups of failures. Its keys are groups."""

    name = "failure groups"
    keys_per_batch = GROUPS_PER_BATCH

    def summarize(self, session: SessionEpisodes) -> _SessionFindings | None:
        if not (first := next((episode for episode in session.episodes if episode.steps), None)):
            return None
        return _SessionFindings(
            SessionStart(session.root_id, first.started_at or 0),
            mining.extract_evidence(summarize_session(session.episodes)),
            list_successful_runs(session.episodes),
        )

    def apply_sessions(self, changes: Sequence[SessionChange[_SessionFindings]], context: MiningContext) -> None:
        evidence: dict[str, dict[str, mining.SessionEvidence]] = defaultdict(dict)
        runs: dict[str, dict[str, list[SuccessfulRun]]] = defaultdict(dict)
        starts = {change.session.id: change.new.start if change.new else None for change in changes}
        for session_id, old in context.store.get_many(SESSION_STARTS, starts).items():
            evidence[old.root_id][session_id], runs[old.root_id][session_id] = mining.SessionEvidence(), []
        context.store.put_many(SESSION_STARTS, starts)
        for change in changes:
            if new := change.new:
                session_id, root_id = change.session.id, change.session.root_id
                evidence[root_id][session_id], runs[root_id][session_id] = new.evidence, new.runs
        with open_mining_state(context) as state:
            dirty = mining.apply_sessions(state, evidence)
            actions = update_runs(state, runs)
        context.mark_dirty(self.name, dirty.to_reduce)
        context.mark_dirty(PitfallMiner.name, dirty.to_select)
        context.mark_dirty(PrerequisiteMiner.name, (msgspec.json.encode(action).decode() for action in actions))

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        with open_mining_state(context) as state:
            context.mark_dirty(PitfallMiner.name, mining.reduce_groups(state, keys))


class PitfallMiner(Miner[None]):
    """Writes the nodes of those groups that are pitfalls."""

    name = "pitfalls"
    keys_per_batch = GROUPS_PER_BATCH
    statement_types = (Muting,)

    def apply_statements(self, statements: Sequence[Statement], context: MiningContext) -> None:
        repository = PitfallRepository(context.database, context.tenant)
        ids = {statement.pitfall_id for statement in statements if isinstance(statement, Muting)}
        groups = [stored.group for stored in repository.find_by_ids(ids) if stored.group]
        # A mute from an export can name an id that is unknown here. Its evidence then shows which pitfall is meant.
        context.mark_dirty(self.name, groups if len(groups) == len(ids) else repository.list_groups())

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        repository = PitfallRepository(context.database, context.tenant)
        with open_mining_state(context) as state:
            reductions = mining.select_pitfalls(state, keys)
            computed = [reduction.pitfall for reduction in reductions.values()]
            overlaps = repository.find_overlaps(computed)
            same_ids = {item.id: item for item in repository.find_by_ids(pitfall.id for pitfall in computed)}
            overlaps[:0] = (Overlap(item.group, same_ids[item.id], 0) for item in computed if item.id in same_ids)
            other_groups = {item.pitfall.group for item in overlaps if item.pitfall.group}
            live_groups = {*reductions, *mining.find_selected_reductions(state, other_groups.difference(reductions))}
        stored = repository.find_by_groups(keys)
        orphans = [item for item in overlaps if item.pitfall.group not in live_groups]
        pitfalls = identify_pitfalls(computed, stored, orphans, used_ids=same_ids)
        mutings = context.list_statements(Muting) if pitfalls else []
        pitfalls = [
            apply_mute(pitfall, is_muted=is_muted(pitfall, reductions[pitfall.group].aliases, mutings))
            for pitfall in pitfalls
        ]
        for pitfall in pitfalls:
            old = stored.get(pitfall.group)
            if not old or old.advice_digest != compute_advice_digest(pitfall):
                _mark_actions(context, (pitfall.action, old.action if old else None))
        context.replace_rows(PITFALL_ROWS, reductions, list(map(build_pitfall_row, pitfalls)))
        context.mark_dirty(ObsoletePitfallMiner.name, stored.keys() - reductions.keys())


class ObsoletePitfallMiner(Miner[None]):
    """Deletes the nodes of groups that are no longer pitfalls, unless another group has inherited them."""

    name = "obsolete pitfalls"

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        with open_mining_state(context) as state:
            groups = set(keys).difference(mining.find_selected_reductions(state, keys))
        stored = PitfallRepository(context.database, context.tenant).find_by_groups(groups)
        _mark_actions(context, (pitfall.action for pitfall in stored.values()))
        context.replace_rows(PITFALL_ROWS, groups, [])


class PrerequisiteMiner(Miner[None]):
    """Its keys are pairs of a project and an action, in JSON."""

    name = "prerequisites"
    keys_per_batch = 1000

    def update_keys(self, keys: Sequence[str], context: MiningContext) -> None:
        actions = [msgspec.json.decode(key, type=ProjectAction) for key in keys]
        with open_mining_state(context) as state:
            prerequisites = find_prerequisites(state, actions)
        rows = [build_prerequisite_row(project, item) for (project, _), item in prerequisites.items()]
        context.replace_rows(PREREQUISITE_ROWS, [compute_prerequisite_id(*action) for action in actions], rows)


def _mark_actions(context: MiningContext, actions: Iterable[str | None]) -> None:
    """Have the candidates updated whose steps include any of `actions`."""
    context.mark_dirty(_CATALOG, (f"pitfall:{action}" for action in actions if action))


PITFALL_MINERS: tuple[Miner[Any], ...] = (GroupMiner(), PitfallMiner(), ObsoletePitfallMiner(), PrerequisiteMiner())
