"""Lists, mutes and backtests one tenant's pitfalls."""

import time
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum

from msgspec.structs import replace

from graphsvc.domain.errors import NotFoundError
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.pitfalls.backtest import Backtest, run_backtest
from graphsvc.pitfalls.evidence import MAX_SIGHTINGS
from graphsvc.pitfalls.models import Muting, Pitfall, PitfallStatus, Scope
from graphsvc.pitfalls.mutes import create_muting, find_muting
from graphsvc.pitfalls.repository import PitfallRepository
from graphsvc.pitfalls.serving_policy import get_visible_fix, select_excerpt
from graphsvc.pitfalls.statistics import get_rank_key
from graphsvc.safety import redact

MAX_REASON_LENGTH = 2000


class PitfallOrder(StrEnum):
    SESSIONS = "sessions"
    COST = "cost"


class PitfallService:
    def __init__(
        self,
        repository: PitfallRepository,
        get_pitfalls: Callable[[], Mapping[str, Pitfall]],
        save_muting: Callable[[Muting], None],
    ) -> None:
        """`get_pitfalls` returns the current pitfalls by id."""
        self._repository, self._get_pitfalls, self._save_muting = repository, get_pitfalls, save_muting

    def list_pitfalls(
        self, history: HistoryFilter, status: PitfallStatus | None = None, order: PitfallOrder = PitfallOrder.SESSIONS
    ) -> list[Pitfall]:
        """`history` restricts each pitfall's figures, and so the order. Unless it is empty, this reads Neo4j."""
        pitfalls = [pitfall for pitfall in self._get_pitfalls().values() if status in (None, pitfall.status)]
        if not history.is_empty:
            pitfalls = list(self._repository.restrict_pitfalls(pitfalls, history))
        pitfalls.sort(key=get_rank_key)
        if order is PitfallOrder.COST:
            pitfalls.sort(key=lambda pitfall: (-pitfall.cost.seconds, -pitfall.cost.call_count))
        return pitfalls

    def find_pitfall(self, pitfall_id: str) -> Pitfall | None:
        """Return the pitfall that has `pitfall_id`, or to which that id redirects."""
        pitfalls = self._get_pitfalls()
        heirs = (pitfall for pitfall in pitfalls.values() if pitfall_id in pitfall.former_ids)
        return pitfalls.get(pitfall_id) or min(heirs, key=get_rank_key, default=None)

    def restrict_pitfall(self, pitfall: Pitfall, history: HistoryFilter) -> Pitfall | None:
        """Return `pitfall` with its figures within `history`, or None if it does not recur there."""
        return pitfall if history.is_empty else next(self._repository.restrict_pitfalls([pitfall], history), None)

    def set_muted(self, pitfall_id: str, actor: str = "", reason: str = "", *, is_muted: bool) -> Pitfall:
        if not (pitfall := self.find_pitfall(pitfall_id)):
            raise NotFoundError(f"No pitfall has the id {pitfall_id}. `graphsvc pitfalls` lists them.")
        failures = self._repository.list_failures(pitfall.id, MAX_SIGHTINGS) or []
        muting = create_muting(pitfall, failures, time.time(), is_muted=is_muted)
        self._save_muting(replace(muting, who=actor, reason=redact(reason)[:MAX_REASON_LENGTH]))
        return self._get_pitfalls().get(pitfall.id, pitfall)

    def find_mutings(self, pitfalls: Iterable[Pitfall]) -> dict[str, Muting]:
        """Return, by id, the statement that mutes each of `pitfalls`, if it names an id that the pitfall has had."""
        muted = [pitfall for pitfall in pitfalls if pitfall.status is PitfallStatus.MUTED]
        mutings = self._repository.list_mutings() if muted else []
        found = ((pitfall.id, find_muting(pitfall, (pitfall.group,), mutings)) for pitfall in muted)
        return {pitfall_id: muting for pitfall_id, muting in found if muting and muting.muted}

    def run_backtest(self, project: str | None) -> Backtest:
        session_ids = self._repository.list_session_ids()
        result = run_backtest(self._repository.iterate_summaries(session_ids), len(session_ids), project)
        ids = {pitfall.group: pitfall.id for pitfall in self._get_pitfalls().values()}
        records = [(replace(item, id=ids.get(item.group, item.id)), counts) for item, counts in result.pitfalls]
        return replace(result, pitfalls=records)


def filter_for_agent(pitfall: Pitfall, project: str | None) -> Pitfall:
    """Return `pitfall` with only the log text that a warning in `project` could contain."""
    caller = Scope(project=project or "")
    excerpt = select_excerpt(pitfall.excerpts, caller)
    return replace(
        pitfall, error=excerpt.text if excerpt else "", fix=get_visible_fix(pitfall.fix, caller), withheld_fix=None
    )
