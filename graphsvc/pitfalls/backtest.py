"""Replays a history, to count what would have been reported given only the sessions that had ended by then."""

import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

from msgspec import Struct

from graphsvc.domain.display import DEFAULT_BUDGET_TOKENS
from graphsvc.pitfalls.briefing import BriefingIndex, select_within_budget
from graphsvc.pitfalls.executions import CODE_CATEGORIES, Failure, Origin, SessionSummary
from graphsvc.pitfalls.index import PitfallIndex
from graphsvc.pitfalls.messages import build_briefing_line
from graphsvc.pitfalls.mining import SessionEvidence, extract_evidence
from graphsvc.pitfalls.models import Cause, Pitfall, Scope
from graphsvc.pitfalls.scratch_mining import ScratchMiner, ScratchStore
from graphsvc.recurrence.models import MIN_SESSIONS

MAX_ROUNDS = 40
SESSIONS_PER_BATCH = 200


class BacktestCounts(Struct):
    repeated_count: int = 0
    """Failed commands whose cause an earlier session had met, or that were warned of."""
    caught_count: int = 0
    false_warning_count: int = 0
    seconds_lost: float = 0.0
    tokens_lost: int = 0
    seconds_caught: float = 0.0
    tokens_caught: int = 0
    recurrence_count: int = 0
    """Pairs of a session and a pitfall that it met after `MIN_SESSIONS` earlier sessions had."""
    briefed_count: int = 0
    """Those of `recurrence_count` in which the session's briefing had the pitfall."""

    def count_failure(self, failure: Failure, *, is_caught: bool) -> None:
        self.repeated_count += 1
        self.seconds_lost += failure.cost.seconds
        self.tokens_lost += failure.cost.token_count
        if is_caught:
            self.caught_count += 1
            self.seconds_caught += failure.cost.seconds
            self.tokens_caught += failure.cost.token_count


class Backtest(Struct):
    session_count: int
    command_count: int
    total: BacktestCounts
    pitfalls: list[tuple[Pitfall, BacktestCounts]]


def run_backtest(summaries: Iterable[SessionSummary], session_count: int, project: str | None) -> Backtest:
    """Replay `summaries`, which are `session_count` sessions in order of their start, in up to `MAX_ROUNDS` rounds.

    Each round uses the pitfalls of the sessions that had ended when it began. Sessions are not kept in memory."""
    round_size = math.ceil(session_count / MAX_ROUNDS) or 1
    with closing(ScratchStore()) as store:
        history = _PastSessions(ScratchMiner(store))
        replay = _Replay(history)
        for index, summary in enumerate(summaries):
            if not (origin := summary.origin):
                continue
            if index % round_size == 0:
                replay.start_round(origin.started_at or 0)
            if project in (None, origin.scope.project):
                replay.root_ids.add(origin.root_id)
                replay.replay_commands(summary)
                replay.replay_briefing(summary, origin.scope)
            history.add_session(summary, origin)
    records = [(replay.pitfalls[pitfall_id], counts) for pitfall_id, counts in replay.counts.items()]
    records.sort(key=lambda record: (-record[1].caught_count, -record[1].briefed_count, record[0].id))
    return Backtest(len(replay.root_ids), replay.command_count, replay.total, records)


class _PastSessions:
    """The replayed sessions. Each is mined once a later one has started after its end."""

    def __init__(self, miner: ScratchMiner) -> None:
        self._miner = miner
        self._running: list[tuple[float, Origin, SessionEvidence]] = []
        self._root_ids_by_cause: dict[Cause, set[str]] = defaultdict(set)
        self._new_root_ids_by_cause: dict[Cause, set[str]] = defaultdict(set)

    def add_session(self, summary: SessionSummary, origin: Origin) -> None:
        self._running.append((summary.ended_at or 0, origin, extract_evidence(summary)))
        if len(self._running) % SESSIONS_PER_BATCH == 0:
            self._apply_ended_sessions(origin.started_at or 0)

    def find_pitfalls(self, now: float) -> list[Pitfall]:
        self._apply_ended_sessions(now)
        for cause, root_ids in self._new_root_ids_by_cause.items():
            self._root_ids_by_cause[cause] = set(sorted(root_ids | self._root_ids_by_cause[cause])[:MIN_SESSIONS])
        self._new_root_ids_by_cause.clear()
        return [reduction.pitfall for reduction in self._miner.find_pitfalls()]

    def has_cause_in_other_root(self, failure: Failure) -> bool:
        """Answer as of the last call of `find_pitfalls`."""
        return bool(self._root_ids_by_cause.get(failure.cause, set()) - {failure.execution.origin.root_id})

    def _apply_ended_sessions(self, now: float) -> None:
        ended = [(origin, evidence) for ended_at, origin, evidence in self._running if not now or ended_at <= now]
        self._running = [session for session in self._running if now and session[0] > now]
        self._miner.apply_sessions((origin.root_id, origin.session_id, evidence) for origin, evidence in ended)
        for origin, evidence in ended:
            for failure in evidence.failures:
                self._new_root_ids_by_cause[failure.cause].add(origin.root_id)


class _Replay:
    def __init__(self, history: _PastSessions) -> None:
        self._history = history
        self.root_ids: set[str] = set()
        self.command_count = 0
        self.total = BacktestCounts()
        self.counts: dict[str, BacktestCounts] = defaultdict(BacktestCounts)
        self.pitfalls: dict[str, Pitfall] = {}
        self._counted_recurrences: set[tuple[str, str]] = set()
        self.start_round(0)

    def start_round(self, now: float) -> None:
        pitfalls = self._history.find_pitfalls(now)
        self._index, self._briefings = PitfallIndex(pitfalls), BriefingIndex(pitfalls, now)
        self._by_cause = {cause: pitfall for pitfall in pitfalls for cause in pitfall.causes}

    def replay_commands(self, summary: SessionSummary) -> None:
        self.command_count += len(summary.executions)
        failures = {
            failure.execution: failure for failure in summary.failures if failure.cause.category not in CODE_CATEGORIES
        }
        for execution in summary.executions:
            failure = failures.get(execution)
            match = next(self._index.match_execution(execution), None)
            is_judged = execution.was_accepted or (failure and failure.cost.call_count)
            for counts in self._get_counts(match.pitfall if match else None) if is_judged else ():
                if not failure:
                    counts.false_warning_count += bool(match)
                elif match or self._history.has_cause_in_other_root(failure):
                    counts.count_failure(failure, is_caught=bool(match))

    def replay_briefing(self, summary: SessionSummary, caller: Scope) -> None:
        lines = (build_briefing_line(pitfall, caller) for pitfall in self._briefings.rank_for_session(caller))
        briefed_ids = (
            {line.id for line in select_within_budget(lines, DEFAULT_BUDGET_TOKENS)} if summary.failures else ()
        )
        for failure in summary.failures:
            pitfall = self._by_cause.get(failure.cause)
            if pitfall and pitfall.session_count >= MIN_SESSIONS:
                key = failure.execution.origin.root_id, pitfall.id
                for counts in self._get_counts(pitfall) if key not in self._counted_recurrences else ():
                    counts.recurrence_count += 1
                    counts.briefed_count += pitfall.id in briefed_ids
                self._counted_recurrences.add(key)

    def _get_counts(self, pitfall: Pitfall | None) -> list[BacktestCounts]:
        if not pitfall:
            return [self.total]
        self.pitfalls[pitfall.id] = pitfall
        return [self.total, self.counts[pitfall.id]]
