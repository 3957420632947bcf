"""Reads the sampled failures of pitfalls with their episodes, the receipts of their jobs, and their sessions."""

from collections.abc import Iterable, Sequence

from graphsvc.distillation.models import EvidenceReceipt
from graphsvc.distillation.pitfalls.evidence import PitfallEvidence, build_evidence
from graphsvc.mining.episode_repository import EpisodeRepository
from graphsvc.pitfalls.evidence import MAX_SIGHTINGS
from graphsvc.pitfalls.models import Pitfall, Sighting
from graphsvc.pitfalls.repository import PitfallRepository
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database

MAX_EPISODES_PER_PITFALL = 12


class FailureRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant
        self._statements = StatementReader(database.read, tenant)

    def find_answered_ids(self, pitfall_ids: Iterable[str]) -> set[str]:
        ids = [EvidenceReceipt(pitfall_id).id for pitfall_id in pitfall_ids]
        receipts = self._statements.read_by_ids(EvidenceReceipt, ids)
        return {receipt.evidence_id for receipt in receipts}

    def load_evidence(self, pitfalls: Sequence[Pitfall]) -> list[PitfallEvidence]:
        """Return each of `pitfalls` with one failure from each of its latest `MAX_EPISODES_PER_PITFALL` episodes."""
        sightings = [self._list_sightings(pitfall) for pitfall in pitfalls]
        episode_ids = {sighting.episode_id for items in sightings for sighting in items}
        episodes = EpisodeRepository(self._database, self._tenant).load_episodes(episode_ids)
        return [build_evidence(pitfall, items, episodes) for pitfall, items in zip(pitfalls, sightings, strict=True)]

    def get_start_times(self, projects: frozenset[str]) -> dict[str, float | None]:
        """Return the start of each root session of `projects`, by its id."""
        rows = self._database.read("distillation/list_session_starts", tenant=self._tenant, projects=list(projects))
        return {row["root_id"]: row["started_at"] for row in rows}

    def _list_sightings(self, pitfall: Pitfall) -> list[Sighting]:
        failures = PitfallRepository(self._database, self._tenant).list_failures(pitfall.id, MAX_SIGHTINGS) or []
        sightings = {
            item.episode_id: Sighting(item.episode_id, item.command, item.error, item.fix, None) for item in failures
        }
        return list(sightings.values())[:MAX_EPISODES_PER_PITFALL]
