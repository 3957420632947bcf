"""Client operations on candidates (procedures that await review) and skills (approved candidates)."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from graphsvc.client.connection import Connection, Document
from graphsvc.domain.errors import NotFoundError

type DecisionKind = Literal["reject", "retire", "restore", "keep"]


class File(TypedDict):
    path: str
    content: str


class Parameter(TypedDict):
    name: str
    description: str
    required: bool
    isList: bool
    isSwitch: bool
    examples: list[str]


class Quote(TypedDict):
    episodeId: str | None
    text: str


class Reproduction(TypedDict):
    runs: int
    wholeRuns: int
    steps: int
    matchedSteps: int


class VerifiedCommand(TypedDict):
    command: str
    sessionCount: int


class Candidate(TypedDict):
    id: str
    revision: str
    name: str
    title: str
    forms: list[str]
    projects: list[str]
    isDraft: bool
    alreadyCovered: bool
    coveredBy: str | None
    writtenBy: str | None
    verifiedCommands: list[VerifiedCommand]
    recompiles: str | None
    recurrence: int
    sessionCount: int
    successRatio: float | None
    savesMinutesEstimate: float | None
    avoidableCalls: int
    dangers: list[str]


class CandidateWithFiles(Candidate):
    files: list[File]
    hash: str
    diff: str | None
    trigger: str
    check: str
    parameters: list[Parameter]
    pitfalls: list[str]
    dependents: list[str]
    quotes: list[Quote]
    reproduction: Reproduction


class CandidateDetails(CandidateWithFiles):
    form: str
    """The form that `files`, `hash` and `diff` describe. The client adds this key."""


class Version(TypedDict):
    number: int
    title: str
    form: str
    hash: str
    files: list[File]
    parameters: list[Parameter]
    projects: list[str]


class Decision(TypedDict):
    ruling: str
    who: str
    at: str
    reason: str


class Sample(TypedDict):
    runs: int
    seconds: float | None
    tokens: float | None


class Outcomes(TypedDict):
    loads: int
    succeeded: int
    failed: int
    abandoned: int
    byHand: int


class Proposal(TypedDict):
    retire: bool
    reason: str


class Skill(TypedDict):
    id: str
    revision: str
    name: str
    status: str
    version: Version | None
    effectiveness: float | None
    outcomes: Outcomes
    before: Sample
    after: Sample
    proposal: Proposal | None


class SkillWithHistory(Skill):
    versions: list[Version]
    decisions: list[Decision]


_PARAMETER_FIELDS = "fragment ParameterFields on Parameter { name description required isList isSwitch examples }"

_CANDIDATE_FIELDS = """
fragment CandidateFields on Candidate {
  id revision name title forms projects isDraft alreadyCovered coveredBy recompiles dangers
  recurrence sessionCount successRatio savesMinutesEstimate avoidableCalls
  writtenBy verifiedCommands { command sessionCount }
}"""

_SKILL_FIELDS = (
    _PARAMETER_FIELDS
    + """
fragment VersionFields on SkillVersion {
  number title form hash files { path content } projects parameters { ...ParameterFields }
}
fragment SkillFields on Skill {
  id revision name status version { ...VersionFields }
  effectiveness outcomes { loads succeeded failed abandoned byHand }
  before { runs seconds tokens } after { runs seconds tokens } proposal { retire reason }
}"""
)

CANDIDATES = Document[list[Candidate]](
    "query($project: String, $first: Int) { candidates(project: $project, first: $first) { ...CandidateFields } }",
    _CANDIDATE_FIELDS,
)

CANDIDATE = Document[CandidateWithFiles | None](
    """
query($id: ID!, $form: Form) {
  candidate(id: $id) {
    ...CandidateFields trigger check pitfalls dependents quotes { episodeId text } parameters { ...ParameterFields }
    reproduction { runs wholeRuns steps matchedSteps }
    files(form: $form) { path content } hash(form: $form) diff(form: $form)
  }
}""",
    _CANDIDATE_FIELDS,
    _PARAMETER_FIELDS,
)

SKILLS = Document[list[Skill]](
    "query($project: String) { skills(project: $project, status: null) { ...SkillFields } }", _SKILL_FIELDS
)

SKILL = Document[SkillWithHistory | None](
    """
query($id: ID!) {
  skill(id: $id) { ...SkillFields versions { ...VersionFields } decisions { ruling who at reason } }
}""",
    _SKILL_FIELDS,
)

PROPOSALS = Document[list[Skill]](
    "query($project: String) { proposals(project: $project) { ...SkillFields } }", _SKILL_FIELDS
)

APPROVE = Document[Skill](
    """
mutation(
  $id: ID!, $hash: String!, $form: Form, $files: [SkillFileInput!], $reason: String, $by: String, $revision: String
) {
  approve(id: $id, hash: $hash, form: $form, files: $files, reason: $reason, by: $by, revision: $revision) {
    ...SkillFields
  }
}""",
    _SKILL_FIELDS,
)

REVISE_SKILL = Document[Skill](
    """
mutation($id: ID!, $name: String, $files: [SkillFileInput!], $reason: String, $by: String, $revision: String) {
  reviseSkill(id: $id, name: $name, files: $files, reason: $reason, by: $by, revision: $revision) { ...SkillFields }
}""",
    _SKILL_FIELDS,
)

DECISIONS = {
    mutation: Document[Skill](
        f"""
mutation($id: ID!, $reason: String, $by: String, $revision: String) {{
  {mutation}(id: $id, reason: $reason, by: $by, revision: $revision) {{ ...SkillFields }}
}}""",
        _SKILL_FIELDS,
    )
    for mutation in ("reject", "retire", "restore", "keep")
}

RECORD_SKILL_OUTCOME = Document[Skill](
    """
mutation($id: ID!, $succeeded: Boolean!, $seconds: Float) {
  recordSkillOutcome(id: $id, succeeded: $succeeded, seconds: $seconds) { ...SkillFields }
}""",
    _SKILL_FIELDS,
)


class SkillOperations(Connection):
    def candidates(self, *, project: str | None = None, first: int | None = None) -> list[Candidate]:
        """Return the review queue, highest ranked first."""
        return self._query_field(CANDIDATES, project=project, first=first)

    def candidate(self, candidate_id: str, *, form: str | None = None) -> CandidateDetails:
        """Return a candidate with its files in `form`.

        The default is the form of the skill that the candidate would replace, or else the recommended form.
        """
        candidate = self._query_field(CANDIDATE, id=candidate_id, form=form)
        if candidate is None:
            raise NotFoundError(
                f"No candidate has the id {candidate_id}. {self._explain_missing_candidate(candidate_id)}"
            )
        if candidate["recompiles"] and not form:
            active_version = self.skill(candidate["recompiles"])["version"]
            if active_version and active_version["form"] in candidate["forms"]:
                return self.candidate(candidate_id, form=active_version["form"])
        return {**candidate, "form": form or candidate["forms"][0]}

    def skills(self, *, project: str | None = None) -> list[Skill]:
        """Return the skills of every status."""
        return self._query_field(SKILLS, project=project)

    def skill(self, id_or_name: str) -> SkillWithHistory:
        skill = self._query_field(SKILL, id=id_or_name)
        if skill is None:
            raise NotFoundError(f"No skill has the id or name {id_or_name}. `graphsvc skills` lists them.")
        return skill

    def proposals(self, *, project: str | None = None) -> list[Skill]:
        """Return the skills that the service proposes to retire or recompile."""
        return self._query_field(PROPOSALS, project=project)

    def approve(
        self,
        candidate_id: str,
        shown_hash: str,
        *,
        form: str | None = None,
        edited: Sequence[File] | None = None,
        reason: str | None = None,
        by: str | None = None,
        revision: str | None = None,
    ) -> Skill:
        """Make a candidate a skill. Raise `ConflictError` if `revision` is stale.

        `shown_hash` is the hash of the candidate's original files in `form`, even when `edited` replaces them.
        """
        return self._query_field(
            APPROVE, id=candidate_id, hash=shown_hash, form=form, files=edited, reason=reason, by=by, revision=revision
        )

    def revise_skill(
        self,
        id_or_name: str,
        *,
        name: str | None = None,
        files: Sequence[File] | None = None,
        reason: str | None = None,
        by: str | None = None,
        revision: str | None = None,
    ) -> Skill:
        """Approve a new version of an active skill, with a new `name`, new `files`, or both."""
        return self._query_field(
            REVISE_SKILL, id=id_or_name, name=name, files=files, reason=reason, by=by, revision=revision
        )

    def rule(
        self,
        ruling: DecisionKind,
        identifier: str,
        *,
        reason: str | None = None,
        by: str | None = None,
        revision: str | None = None,
    ) -> Skill:
        """Reject a candidate, or retire, restore or keep a skill. Raise `ConflictError` if `revision` is stale."""
        return self._query_field(DECISIONS[ruling], id=identifier, reason=reason, by=by, revision=revision)

    def record_skill_outcome(self, id_or_name: str, *, succeeded: bool, seconds: float | None = None) -> Skill:
        return self._query_field(RECORD_SKILL_OUTCOME, id=id_or_name, succeeded=succeeded, seconds=seconds)

    def _explain_missing_candidate(self, candidate_id: str) -> str:
        """Return the decision that took `candidate_id` out of the review queue, or a hint if there is none."""
        skill = self._query_field(SKILL, id=candidate_id)
        if skill and skill["decisions"]:
            return "It was already decided: {ruling} by {who} at {at}.".format_map(skill["decisions"][-1])
        return "`graphsvc candidates` lists them."
