"""Loads the derived records that a pre-flight `Snapshot` is built from."""

import msgspec

from graphsvc.domain.projects import Prerequisite
from graphsvc.entities.blast_radius import BlastRadiusIndex
from graphsvc.entities.repository import EntityRepository
from graphsvc.pitfalls.repository import decode_pitfalls
from graphsvc.preflight.index import Snapshot
from graphsvc.preflight.learned_index import LearnedIndex
from graphsvc.rules.repository import RuleRepository, decode_rule
from graphsvc.skills.lifecycle import Skill
from graphsvc.skills.repository import SkillRepository
from graphsvc.storage.database import Database
from graphsvc.storage.project_repository import list_projects


class PreflightRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant
        self._entities = EntityRepository(database, tenant)

    def load_snapshot(self, learned: LearnedIndex, blast_index: BlastRadiusIndex | None = None) -> Snapshot:
        """Build a snapshot that updates `learned`.

        Pass the previous `blast_index` if it is unchanged: it can be far larger than the rest."""
        return Snapshot(
            blast_index=self._entities.load_blast_radius_index() if blast_index is None else blast_index,
            projects=list_projects(self._database.read, self._tenant),
            learned=self._remove_deleted(self._apply_changes(learned)),
            skills=SkillRepository(self._database, self._tenant).list_skills(),
            rules=RuleRepository(self._database, self._tenant).list_active_rules(),
        )

    def update_snapshot(self, snapshot: Snapshot, revision: int) -> Snapshot:
        """Return `snapshot` with the current records of the subjects of the decisions and outcomes after `revision`."""
        [row] = self._database.read("preflight/list_reviewed_records", tenant=self._tenant, after=revision)
        return snapshot.replace_records(
            self._apply_changes(snapshot.learned),
            [msgspec.json.decode(record, type=Skill) for record in row["skills"]],
            list(map(decode_rule, row["rules"])),
        )

    def _apply_changes(self, learned: LearnedIndex) -> LearnedIndex:
        [row] = self._database.read("preflight/list_changed_pitfalls", tenant=self._tenant, after=learned.version)
        prerequisites = {
            (item["project"], item["action"]): msgspec.convert(item, Prerequisite) for item in row["prerequisites"]
        }
        return learned.apply_changes(decode_pitfalls(row["pitfalls"]), prerequisites, row["version"])

    def _remove_deleted(self, learned: LearnedIndex) -> LearnedIndex:
        counts = {"pitfall_count": len(learned.pitfalls), "prerequisite_count": len(learned.prerequisites)}
        [row] = self._database.read("preflight/list_remaining_pitfalls", tenant=self._tenant, **counts)
        return learned.retain_keys(
            row["pitfall_ids"], msgspec.convert(row["prerequisite_keys"], list[tuple[str, str]] | None)
        )
