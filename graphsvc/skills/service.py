"""The review of candidates and skills: listing them, and storing decisions and outcomes."""

import time
from collections.abc import Callable, Collection, Sequence

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.errors import InvalidInputError, NotFoundError
from graphsvc.domain.revisions import check_no_later_decision, check_revision, describe_decision, get_next_timestamp
from graphsvc.domain.statements import Statement
from graphsvc.safety import redact
from graphsvc.skills.lifecycle import Skill, SkillStatus, apply_decision
from graphsvc.skills.models import (
    Candidate,
    Decision,
    DecisionEvidence,
    Evidence,
    Form,
    Ruling,
    SkillFile,
    SkillOutcome,
    UsageResult,
    Version,
)
from graphsvc.skills.names import check_name_is_unused
from graphsvc.skills.repository import SkillRepository, read_skill
from graphsvc.skills.versions import build_rejected_version, build_version, revise_version
from graphsvc.storage.conditional_writes import ConditionalWriter, StatementReader
from graphsvc.storage.database import Database

MAX_REASON_LENGTH = 2000
MAX_OUTCOME_SECONDS = 10**9


class SkillService:
    """`writer` updates the derived nodes in the transaction that stores a statement.

    Each decision takes the `revision` that the reviewer read. None means the revision when the request arrives."""

    def __init__(self, database: Database, tenant: str, writer: ConditionalWriter) -> None:
        self._repository = SkillRepository(database, tenant)
        self._writer = writer

    def list_candidates(self, project: str | None, limit: int, offset: int = 0) -> list[Candidate]:
        return self._repository.list_candidates(project, limit, offset)

    def count_candidates(self, project: str | None) -> int:
        return self._repository.count_candidates(project)

    def find_candidate(self, candidate_id: str) -> Candidate | None:
        return self._repository.find_candidate(candidate_id)

    def list_skills(self) -> list[Skill]:
        return self._repository.list_skills()

    def list_offered_skills(self, project: str | None, project_index: ProjectIndex) -> list[Skill]:
        """Return the skills, of any status, that are offered in `project`; all skills if it is None."""
        name = project_index.find_project(project, None)

        def is_offered(skill: Skill) -> bool:
            # A version keeps the project names of the time of approval, which may since have been merged or split.
            stored_names = skill.versions[-1].projects if skill.versions else ()
            return not stored_names or any(name in project_index.expand_name(stored) for stored in stored_names)

        return [skill for skill in self.list_skills() if not name or is_offered(skill)]

    def list_dependent_skill_ids(self, session_ids: Sequence[str], draft_ids: Collection[str]) -> list[str]:
        """Return the approved skills that come from one of these sessions or drafts."""
        drafted_ids = (skill.id for skill in self.list_skills() if skill.versions and skill.id in draft_ids)
        return sorted({*self._repository.list_skill_ids_of_sessions(session_ids), *drafted_ids})

    def find_skill(self, id_or_name: str) -> Skill | None:
        """If several skills have the name, prefer the one whose status comes first in `SkillStatus`."""
        if skill := self._repository.find_skill(id_or_name):
            return skill
        matches = (skill for skill in self.list_skills() if skill.name == id_or_name)
        return min(matches, key=lambda skill: list(SkillStatus).index(skill.status), default=None)

    def approve(
        self,
        candidate_id: str,
        expected_hash: str,
        form: Form | None,
        edited_files: Sequence[SkillFile] | None,
        actor: str,
        reason: str,
        revision: str | None = None,
        name: str | None = None,
    ) -> Skill:
        """`expected_hash` is the hash of the files that the reviewer was shown, before any edit or new `name`."""
        candidate, skills = self._get_pending_candidate(candidate_id, revision), self.list_skills()

        def build_approved_version() -> Version:
            version = build_version(candidate, form)
            if expected_hash != version.hash:
                raise InvalidInputError(
                    f"`hash` does not match the current files of candidate {candidate.id} in form {version.form}. "
                    "Fetch the candidate again."
                )
            version = revise_version(version, name, edited_files)
            # A proposed name may be that of the hand-written skill that the candidate replaces.
            others = [skill for skill in skills if skill.versions or version.name != candidate.name]
            check_name_is_unused(version.name, candidate.recompiles or candidate.id, others)
            return version

        return self._store_decision(
            candidate, revision, Ruling.APPROVE, actor, reason, candidate, build_approved_version
        )

    def revise_skill(
        self,
        id_or_name: str,
        name: str | None,
        files: Sequence[SkillFile] | None,
        actor: str,
        reason: str,
        revision: str | None = None,
    ) -> Skill:
        """Approve a new version of an active skill, with a new `name`, new `files`, or both."""
        skill, skills = self._get_skill(id_or_name), self.list_skills()

        def build_revised_version() -> Version:
            if not skill.active_version:
                raise InvalidInputError(f"Only an active skill can be edited, and {skill.name} is {skill.status}.")
            version = revise_version(skill.active_version, name, files)
            if (version.name, version.hash) == (skill.name, skill.active_version.hash):
                raise InvalidInputError(f"The name and the files are those of the current version of {skill.name}.")
            check_name_is_unused(version.name, skill.id, skills)
            return version

        return self._store_decision(skill, revision, Ruling.APPROVE, actor, reason, None, build_revised_version)

    def reject(self, candidate_id: str, actor: str, reason: str, revision: str | None = None) -> Skill:
        """Rejecting the next version of an active skill keeps the current version."""
        candidate = self._get_pending_candidate(candidate_id, revision)
        ruling = Ruling.KEEP if candidate.recompiles else Ruling.REJECT
        return self._store_decision(candidate, revision, ruling, actor, reason, candidate)

    def decide_on_skill(
        self, id_or_name: str, ruling: Ruling, actor: str, reason: str, revision: str | None = None
    ) -> Skill:
        """Retire, restore or keep a skill. Keeping it also rejects its pending next version, if it has one.

        A rejected skill that is restored becomes a candidate again at the next consolidation."""
        skill = self._get_skill(id_or_name)
        next_candidate = self.find_candidate(skill.cluster_id or "") if ruling is Ruling.KEEP else None
        return self._store_decision(skill, revision, ruling, actor, reason, next_candidate)

    def record_outcome(self, id_or_name: str, *, succeeded: bool, seconds: float | None) -> Skill:
        skill = self._get_skill(id_or_name)
        if seconds is not None and not 0 <= seconds < MAX_OUTCOME_SECONDS:
            raise InvalidInputError(f"`seconds` must be at least 0 and below {MAX_OUTCOME_SECONDS:,}, got {seconds}.")
        result = UsageResult.SUCCEEDED if succeeded else UsageResult.FAILED
        outcome = SkillOutcome(skill.id, result, time.time(), seconds=seconds)
        self._writer.write_statements(lambda _: ([outcome], None))
        return self._get_skill(skill.id)

    def _get_pending_candidate(self, candidate_id: str, revision: str | None) -> Candidate:
        """If a decision has removed the candidate from the queue, raise an error that describes that decision."""
        if candidate := self.find_candidate(candidate_id):
            return candidate
        # The next version of a skill has its cluster's id, which can differ from the skill's.
        skill_id = next((skill.id for skill in self.list_skills() if skill.cluster_id == candidate_id), candidate_id)
        skill = read_skill(self._repository.statements, skill_id)
        if not skill:
            raise NotFoundError(f"No candidate has the id {candidate_id}. It may have changed as logs arrived.")
        if revision is not None:
            check_no_later_decision(skill.name, revision, skill.decisions)
        raise NotFoundError(f"No candidate has the id {candidate_id}. {_describe_last_decision(skill)}")

    def _get_skill(self, id_or_name: str) -> Skill:
        if skill := self.find_skill(id_or_name):
            return skill
        raise NotFoundError(f"No skill has the id or name {id_or_name}. `graphsvc skills` lists them.")

    def _store_decision(
        self,
        subject: Candidate | Skill,
        revision: str | None,
        ruling: Ruling,
        actor: str,
        reason: str,
        candidate: Candidate | None,
        get_version: Callable[[], Version] | None = None,
    ) -> Skill:
        """Store the decision, with the evidence of `candidate` if one was reviewed. By default its version is rejected.

        `get_version` runs after the revision check, so that a conflict is reported before any invalid input."""
        skill_id = (subject.recompiles or subject.id) if isinstance(subject, Candidate) else subject.id
        reason = redact(reason)[:MAX_REASON_LENGTH]

        def build_decision(reader: StatementReader) -> tuple[list[Statement], None]:
            skill = read_skill(reader, skill_id)
            decisions = skill.decisions if skill else ()
            # The revision of a first candidate counts no decision, even after a rejection that was undone.
            is_first_candidate = isinstance(subject, Candidate) and not subject.recompiles
            counted_decisions = skill.effective_decisions if skill and is_first_candidate else decisions
            check_revision(subject.name, revision, subject.revision, counted_decisions)
            timestamp = get_next_timestamp(decisions, time.time())
            rejected_version = build_rejected_version(candidate) if candidate else None
            version = get_version() if get_version else rejected_version
            decision = Decision(skill_id, ruling, actor, timestamp, reason, version)
            if not apply_decision(skill, decision):
                status = f"{skill.status}. {_describe_last_decision(skill)}" if skill else "not approved."
                raise InvalidInputError(f"Cannot {ruling} a skill that is {status}")
            # A candidate from format 1 or 2 has no evidence. The next consolidation infers it.
            if not candidate or candidate.evidence == Evidence():
                return [decision], None
            return [decision, DecisionEvidence(skill_id, timestamp, candidate.evidence)], None

        self._writer.write_statements(build_decision)
        return self._get_skill(skill_id)


def _describe_last_decision(skill: Skill) -> str:
    return f"{skill.name} was already {describe_decision(skill.decisions[-1])}."
