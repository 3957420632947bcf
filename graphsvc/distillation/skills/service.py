"""The `JobHandler` of SKILL jobs. A job's evidence is one cluster."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

import msgspec

from graphsvc.distillation.models import Backlog, Job, JobKind, Verification, estimate_tokens
from graphsvc.distillation.skills.packet import TYPICAL_PROMPT_BYTES, render_packet
from graphsvc.distillation.skills.repository import ClusterRepository
from graphsvc.distillation.skills.requirements import STATUS_LABELS, Requirement, list_requirements
from graphsvc.distillation.skills.runs import Run, build_runs
from graphsvc.distillation.skills.selection import select_clusters
from graphsvc.distillation.skills.verifier import verify_skill
from graphsvc.mining.keyed_store import KeyedStore
from graphsvc.recurrence.models import Cluster
from graphsvc.rules.miner import load_written_lines
from graphsvc.rules.repository import RuleRepository
from graphsvc.skills.repository import SkillRepository
from graphsvc.storage.database import Database

MAX_KNOWN_CANDIDATES = 30
MAX_RULES_PER_STATUS = 1000


class SkillHandler:
    """`consolidate` derives the candidate of an accepted answer."""

    kind = JobKind.SKILL

    def __init__(self, database: Database, tenant: str, consolidate: Callable[[], None]) -> None:
        self._clusters = ClusterRepository(database, tenant)
        self._skills = SkillRepository(database, tenant)
        self._rules = RuleRepository(database, tenant)
        self._database, self._tenant = database, tenant
        self._consolidate = consolidate

    def measure_backlog(self, project: str | None) -> list[Backlog]:
        counts = Counter(cluster.project for cluster in select_clusters(self._clusters.list_clusters(project)))
        return [
            Backlog(self.kind, name, count, estimate_tokens(count * TYPICAL_PROMPT_BYTES))
            for name, count in counts.items()
        ]

    def select_evidence(self, project: str | None, leased_ids: Collection[str]) -> list[str]:
        clusters = select_clusters(self._clusters.list_clusters(project))
        return [cluster.id for cluster in clusters if cluster.id not in leased_ids][:1]

    def render_prompt(self, job: Job) -> str:
        cluster, runs = self._load_runs(job)
        known_skills = self._describe_known_skills(runs[0].episode.project) if runs else ()
        return render_packet(job.id, cluster, runs, known_skills, self._load_requirements(runs))

    def verify_answer(self, job: Job, items: Sequence[msgspec.Raw], actor: str, now: float) -> Verification:
        cluster, runs = self._load_runs(job)
        return verify_skill(items, cluster, runs, actor, now, [item.text for item in self._load_requirements(runs)])

    def finish_job(self, job: Job) -> None:
        self._consolidate()

    def _load_runs(self, job: Job) -> tuple[Cluster | None, list[Run]]:
        cluster = self._clusters.load_cluster(job.evidence_ids[0])
        return cluster, build_runs(cluster) if cluster else []

    def _load_requirements(self, runs: Sequence[Run]) -> list[Requirement]:
        if not runs:
            return []
        project = runs[0].episode.project
        rules = (
            rule
            for status in STATUS_LABELS
            for rule in self._rules.list_rules(project, status, None, MAX_RULES_PER_STATUS, 0)
        )
        return list_requirements(rules, load_written_lines(KeyedStore(self._database, self._tenant), [project]))

    def _describe_known_skills(self, project: str) -> list[str]:
        candidates = self._skills.list_candidates(project, MAX_KNOWN_CANDIDATES, 0)
        versions = [(skill, skill.decisions and skill.decisions[0].version) for skill in self._skills.list_skills()]
        return [
            *(f"{item.title}: {item.trigger}" for item in candidates if item.written_by),
            *(
                f"{version.title} ({skill.status})"
                for skill, version in versions
                if version and (project in version.projects or not version.projects)
            ),
        ]
