"""Builds a pre-flight service from sessions, without a database."""

from collections import defaultdict
from contextlib import closing

from graphsvc.entities.blast_radius import BlastRadiusIndex
from graphsvc.pitfalls.prerequisites import find_prerequisites, list_successful_runs, update_runs
from graphsvc.pitfalls.scratch_mining import ScratchStore
from graphsvc.pitfalls.state import MiningState
from graphsvc.preflight.index import Snapshot
from graphsvc.preflight.learned_index import LearnedIndex
from graphsvc.preflight.service import PreflightService
from tests.support.sessions import derive, make_failed_call, make_session, make_turn

NO_PYTHON = make_failed_call("python a.py", "zsh: command not found: python", 127)


def make_daily_sessions(*calls_by_day, start=0, request="", **session_fields):
    """Return one single-turn session per list of calls, on consecutive days."""
    return [
        make_session(f"day{day}", make_turn(request, *calls), day=day, **session_fields)
        for day, calls in enumerate(calls_by_day, start)
    ]


def mine_prerequisites(episodes_by_session):
    runs = defaultdict(dict)
    for episodes in filter(None, episodes_by_session):
        runs[episodes[0].root_id][episodes[0].session_id] = list_successful_runs(episodes)
    with closing(ScratchStore()) as store:
        state = MiningState(store)
        return find_prerequisites(state, update_runs(state, runs))


def build_preflight_service(*sessions, statements=()):
    derived = derive(*sessions, statements=statements)
    learned = LearnedIndex().apply_changes(derived.pitfalls, mine_prerequisites(derived.by_session))
    snapshot = Snapshot(derived.projects, learned, BlastRadiusIndex(derived.links.radii.values()), rules=derived.rules)
    return PreflightService(lambda: snapshot)
