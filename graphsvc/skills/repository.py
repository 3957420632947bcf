"""Reads candidates and skills from the graph, and applies decisions to their nodes."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.recurrence.rows import format_trace_rank_range
from graphsvc.skills.evidence import ClusterRun
from graphsvc.skills.lifecycle import Skill, replay_decisions
from graphsvc.skills.models import Candidate, Decision, DecisionEvidence, SkillOutcome
from graphsvc.skills.rows import build_skill_row
from graphsvc.skills.updates import MAX_OUTCOMES, attach_outcomes, is_settled_by, merge_decisions, needs_recompile
from graphsvc.storage.conditional_writes import StatementReader
from graphsvc.storage.database import Database, Row, Transaction

_decode_skill = msgspec.json.Decoder(Skill).decode


class SkillRepository:
    """Reads one tenant's candidates and skills."""

    def __init__(self, database: Database, tenant: str) -> None:
        self._database = database
        self._tenant = tenant
        self.statements = StatementReader(database.read, tenant)

    def list_candidates(self, project: str | None, limit: int, offset: int) -> list[Candidate]:
        """Return the candidates that are offered in `project`, or in any project if it is None, in rank order."""
        rows = self._database.read(
            "skills/list_candidates", tenant=self._tenant, project=project, limit=limit, offset=offset
        )
        return list(map(_convert_candidate, rows))

    def count_candidates(self, project: str | None) -> int:
        return int(self._database.read("skills/count_candidates", tenant=self._tenant, project=project)[0]["count"])

    def find_candidate(self, candidate_id: str) -> Candidate | None:
        rows = self._database.read("skills/find_candidate", tenant=self._tenant, id=candidate_id)
        return _convert_candidate(rows[0]) if rows else None

    def find_skill(self, skill_id: str) -> Skill | None:
        rows = self._database.read("skills/find_skill", tenant=self._tenant, id=skill_id)
        return _decode_skill(rows[0]["content"]) if rows else None

    def list_skills(self) -> list[Skill]:
        """Return the skills of every status, most often loaded first."""
        rows = self._database.read("skills/list_skills", tenant=self._tenant)
        return [_decode_skill(row["content"]) for row in rows]

    def list_skill_ids_of_sessions(self, session_ids: Sequence[str]) -> list[str]:
        """Return the approved skills whose cluster has a run in one of these sessions."""
        rows = self._database.read("skills/list_skills_of_sessions", tenant=self._tenant, ids=session_ids)
        return [row["id"] for row in rows]

    def list_statements[S: (SkillOutcome, DecisionEvidence)](self, statement_type: type[S], skill_id: str) -> list[S]:
        return self.statements.read_by_subject(statement_type, skill_id)

    def list_episode_runs(self, episode_ids: Collection[str]) -> list[ClusterRun]:
        return self._read_runs("skills/list_episode_runs", ids=list(episode_ids))

    def list_cluster_runs(self, cluster_id: str, since: float | None, until: float | None) -> list[ClusterRun]:
        """Return the newest `MAX_OUTCOMES` runs that started in the half-open interval."""
        rank_range = format_trace_rank_range(since, until)
        return self._read_runs("skills/list_cluster_runs", id=cluster_id, limit=MAX_OUTCOMES, **rank_range)

    def _read_runs(self, query: str, **parameters: object) -> list[ClusterRun]:
        [row] = self._database.read(query, tenant=self._tenant, **parameters)
        return msgspec.convert(row["runs"], list[ClusterRun])


def _convert_candidate(row: Row) -> Candidate:
    return msgspec.convert(row["candidate"] | msgspec.json.decode(row["content"]), Candidate)


def read_skill(reader: StatementReader, skill_id: str) -> Skill | None:
    """Replay the stored decisions on a skill, including any since the last consolidation. It has no derived fields."""
    return replay_decisions(reader.read_by_subject(Decision, skill_id)).get(skill_id)


def update_skill_nodes(
    transaction: Transaction,
    tenant: str,
    skill_id: str,
    outcomes: Sequence[SkillOutcome],
    load_project_index: Callable[[], ProjectIndex],
) -> bool:
    """Apply the stored decisions and `outcomes` to a skill's nodes, and delete the candidates that they settle.

    It is idempotent. Returns False if a consolidation must still add figures or a recompile from the history."""
    rows = transaction.run("skills/find_skill", tenant=tenant, id=skill_id)
    stored = _decode_skill(rows[0]["content"]) if rows else None
    replayed = read_skill(StatementReader(transaction.run, tenant), skill_id)
    if not (skill := replayed or stored):
        return False
    rows = transaction.run(
        "skills/find_related_candidates",
        tenant=tenant,
        ids=[skill_id, stored.cluster_id if stored and stored.cluster_id else skill_id],
        actions=[action for signature in skill.signatures for action in signature.required],
    )
    candidates = list(map(_convert_candidate, rows))
    skill = merge_decisions(stored, skill, candidates)
    skill = attach_outcomes(skill, [*skill.outcomes, *set(outcomes).difference(skill.outcomes)])
    if skill != stored:
        evidence = StatementReader(transaction.run, tenant).read_by_subject(DecisionEvidence, skill_id)
        row = build_skill_row(skill, evidence, load_project_index())
        transaction.run("skills/write_skills", tenant=tenant, rows=[row])
    if settled_ids := [candidate.id for candidate in candidates if is_settled_by(skill, candidate)]:
        transaction.run("skills/delete_candidates", tenant=tenant, ids=settled_ids)
    return bool(stored and stored.decisions == skill.decisions and needs_recompile(stored) == needs_recompile(skill))
