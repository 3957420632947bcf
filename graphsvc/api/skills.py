"""GraphQL types, queries and mutations for candidates, their review, and approved skills."""

import time
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import strawberry
from msgspec.structs import asdict

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import ActorName, First, Reason, describe_argument, describe_field, describe_resolver
from graphsvc.api.recurrence import Cluster, load_cluster
from graphsvc.skills import lifecycle, models
from graphsvc.skills.lifecycle import SkillStatus
from graphsvc.skills.models import Form, Ruling, UsageResult, hash_files
from graphsvc.skills.versions import diff_files, get_candidate_files

strawberry.enum(Form, description="A SKILL.md with helpers, one script for agents, or that script for a person to run.")
strawberry.enum(Ruling, description="What a reviewer can decide. KEEP turns down a proposal.")
strawberry.enum(SkillStatus, description="Where a skill stands. REOPENED is a rejected candidate that was restored.")


FormArgument = Annotated[Form | None, describe_argument("By default the recommended one.")]


@strawberry.type(description="A file of a skill's folder.")
class SkillFile:
    path: str = describe_field("Relative to the folder.")
    content: str = describe_field("Its text.")


@strawberry.input(description="A file as the reviewer edited it.")
class SkillFileInput:
    path: str = describe_field("Relative to the folder.")
    content: str = describe_field("Its text.")


@strawberry.type(description="What differs from run to run.")
class Parameter:
    name: str = describe_field("A script takes it as `--NAME VALUE`.")
    description: str = describe_field("Where it is used.")
    required: bool = describe_field("Whether it must be given.")
    is_list: bool = describe_field("Whether it is given once for each of several values.")
    is_switch: bool = describe_field("Whether it takes no value.")
    examples: list[str] = describe_field("Real values, latest first. They are not part of what is approved.")


@strawberry.type(description="Words from one run.")
class Quote:
    episode_id: strawberry.ID | None = describe_field("Null for a note.")
    text: str = describe_field("The request, or the commands.")


@strawberry.type(description="How many past runs a candidate reproduces, each judged by a version made without it.")
class Reproduction:
    runs: int = describe_field("Successful runs that were judged: the latest 64 at most.")
    whole_runs: int = describe_field("Those whose every step comes out word for word, with the options in any order.")
    steps: int = describe_field("The required steps of those runs.")
    matched_steps: int = describe_field("Those that come out word for word.")


@strawberry.type(description="A command of a model-written skill that graphsvc found in successful runs.")
class VerifiedCommand:
    command: str = describe_field("With a `<placeholder>` for each value that varies.")
    session_count: int = describe_field("The root sessions in which it succeeded, among the latest 64 runs.")


@strawberry.type(description="A procedure that waits for review.")
class Candidate:
    id: strawberry.ID = describe_field("Its cluster's or its draft's.")
    name: str = describe_field("Its folder's name.")
    title: str = describe_field("Taken from its runs.")
    trigger: str = describe_field("When to use it.")
    already_covered: bool = describe_field("Whether most of its runs came from an existing skill or command.")
    covered_by: str | None = describe_field("That skill or command.")
    is_draft: bool = describe_field(
        "Whether it comes from notes, has no runs to judge, and so has not been through the gate."
    )
    forms: list[Form] = describe_field("What it can become, the recommended one first.")
    projects: list[str] = describe_field("Empty if it is offered to all.")
    recurrence: int = describe_field("How many times it was run.")
    session_count: int = describe_field("In how many root sessions.")
    success_ratio: float | None = describe_field("Among the runs whose end is known.")
    saves_minutes_estimate: float | None = describe_field("Over all its runs; the queue's order.")
    avoidable_calls: int = describe_field("The calls that its recommended form would have spared, over all its runs.")
    parameters: list[Parameter] = describe_field("What differs from run to run.")
    check: str = describe_field("How success is told.")
    pitfalls: list[str] = describe_field("What its runs fell into.")
    dangers: list[str] = describe_field("Steps that destroy, get round a safeguard, or run a value as code.")
    dependents: list[str] = describe_field("What depends on the entities that it touches.")
    quotes: list[Quote] = describe_field("From its latest runs.")
    reproduction: Reproduction = describe_field("The back-test.")
    recompiles: strawberry.ID | None = describe_field("The skill that this would be the next version of.")
    written_by: str | None = describe_field("Who submitted it, if a model wrote it. Its prose is then unverified.")
    verified_commands: list[VerifiedCommand] = describe_field("The commands of a model-written skill's steps.")
    source: strawberry.Private[models.Candidate]

    @describe_resolver("Changes with its files, its projects and each decision. Send it with a decision.")
    def revision(self) -> str:
        return self.source.revision

    @describe_resolver("Its folder as it would be installed.")
    def files(self, form: FormArgument = None) -> list[SkillFile]:
        return [SkillFile(**asdict(file)) for file in get_candidate_files(self.source, form)]

    @describe_resolver("Of `files`. An approval must name it.")
    def hash(self, form: FormArgument = None) -> str:
        return hash_files(get_candidate_files(self.source, form))

    @describe_resolver("For a recompile: from the approved files to these.")
    async def diff(self, info: Info, form: FormArgument = None) -> str | None:
        skill = await run_in_thread(info.context.tenant.review.find_skill, self.recompiles) if self.recompiles else None
        return diff_files(skill.versions[-1].files, get_candidate_files(self.source, form)) if skill else None

    @describe_resolver("The row of the map that it was compiled from.")
    async def cluster(self, info: Info) -> Cluster | None:
        return await load_cluster(info, self.source.cluster_id)

    @classmethod
    def from_model(cls, source: models.Candidate) -> "Candidate":
        return cls(
            id=strawberry.ID(source.id),
            name=source.name,
            title=source.title,
            trigger=source.trigger,
            already_covered=bool(source.covered_by),
            covered_by=source.covered_by,
            written_by=source.written_by,
            verified_commands=[VerifiedCommand(**asdict(command)) for command in source.verified_commands],
            is_draft=source.cluster_id is None,
            forms=list(source.forms),
            projects=list(source.projects),
            recurrence=source.recurrence,
            session_count=source.sessions,
            success_ratio=source.success_ratio,
            saves_minutes_estimate=source.saves_minutes,
            avoidable_calls=source.avoidable_calls,
            parameters=[Parameter(**asdict(item)) for item in source.parameters],
            check=source.check,
            pitfalls=list(source.pitfalls),
            dangers=list(source.dangers),
            dependents=list(source.dependents),
            quotes=[Quote(**asdict(item)) for item in source.quotes],
            reproduction=Reproduction(**asdict(source.reproduction)),
            recompiles=strawberry.ID(source.recompiles) if source.recompiles else None,
            source=source,
        )


@strawberry.type(description="The bytes that a person approved. They never change.")
class SkillVersion:
    number: int = describe_field("From 1.")
    title: str = describe_field("The candidate's.")
    form: Form = describe_field("As the reviewer chose.")
    hash: str = describe_field("SHA-256 of the compact JSON list of `[path, content]`, sorted.")
    files: list[SkillFile] = describe_field("Its folder.")
    parameters: list[Parameter] = describe_field("Without examples.")
    projects: list[str] = describe_field("Empty if it is offered to all.")

    @classmethod
    def from_model(cls, number: int, version: models.Version) -> "SkillVersion":
        return cls(
            number=number,
            title=version.title,
            form=version.form,
            hash=version.hash,
            files=[SkillFile(**asdict(file)) for file in version.files],
            parameters=[Parameter(**asdict(parameter)) for parameter in version.parameters],
            projects=list(version.projects),
        )


@strawberry.type(description="What a person decided.")
class Decision:
    ruling: Ruling = describe_field("Which way.")
    who: str = describe_field("The token, and the name that came with the request.")
    at: datetime = describe_field("When.")
    reason: str = describe_field("In their words.")

    @classmethod
    def from_model(cls, decision: models.Decision) -> "Decision":
        return cls(
            ruling=decision.ruling,
            who=decision.who,
            at=datetime.fromtimestamp(decision.at, UTC),
            reason=decision.reason,
        )


@strawberry.type(description="Medians of some runs.")
class Sample:
    runs: int = describe_field("The sample's size.")
    seconds: float | None = describe_field("Active time.")
    tokens: float | None = describe_field("Output, plus input that was not read from a cache.")


@strawberry.type(description="How often a skill's use ended each way, among its latest 500.")
class OutcomeCounts:
    loads: int = describe_field("All but `byHand`.")
    succeeded: int = describe_field("It was used and the work ended well.")
    failed: int = describe_field("It was used and the work failed.")
    abandoned: int = describe_field("It was loaded, and then stopped or not followed.")
    by_hand: int = describe_field("The job was done without it, although it existed.")


@strawberry.type(description="Something for a person to decide about a skill in use.")
class Proposal:
    retire: bool = describe_field("If false, it is to recompile: see the candidate whose `recompiles` is this skill.")
    reason: str = describe_field("Why.")


@strawberry.type(description="A procedure that a person has decided on, or a hand-written skill seen in the logs.")
class Skill:
    id: strawberry.ID = describe_field("Stays the same through its versions.")
    name: str = describe_field("Its folder's name.")
    status: lifecycle.SkillStatus = describe_field("Only an active one is installed or offered.")
    effectiveness: float | None = describe_field("The share that succeeded of its loads with a known outcome.")
    source: strawberry.Private[lifecycle.Skill]

    @describe_resolver("Changes with each decision. Send it with a decision.")
    def revision(self) -> str:
        return self.source.revision

    @describe_resolver("The one in force; null unless it is active.")
    def version(self) -> SkillVersion | None:
        served = self.source.active_version
        return SkillVersion.from_model(len(self.source.versions), served) if served else None

    @describe_resolver("Oldest first.")
    def versions(self) -> list[SkillVersion]:
        return [SkillVersion.from_model(number, version) for number, version in enumerate(self.source.versions, 1)]

    @describe_resolver("Oldest first.")
    def decisions(self) -> list[Decision]:
        return list(map(Decision.from_model, self.source.decisions))

    @describe_resolver("Read from the logs, and reported by `graphsvc run`.")
    def outcomes(self) -> OutcomeCounts:
        uses = [outcome.use for outcome in self.source.outcomes]
        counts = {use.value: uses.count(use) for use in UsageResult if use is not UsageResult.LOADED}
        return OutcomeCounts(loads=len(self.source.loads), **counts)

    @describe_resolver("Runs by hand before it was approved.")
    def before(self) -> Sample:
        return Sample(**asdict(self.source.before))

    @describe_resolver("Its successful uses.")
    def after(self) -> Sample:
        return Sample(**asdict(self.source.after))

    @describe_resolver("Whether `forget` has removed a session or a note that it came from.")
    def lost_evidence(self) -> bool:
        return self.source.evidence_forgotten_at is not None

    @describe_resolver("Null if all is well. Nothing is ever retired or recompiled without a person.")
    def proposal(self) -> Proposal | None:
        proposal = self.source.get_proposal(time.time())
        return Proposal(**asdict(proposal)) if proposal else None

    @classmethod
    def from_model(cls, source: lifecycle.Skill) -> "Skill":
        identifier = strawberry.ID(source.id)
        return cls(
            id=identifier, name=source.name, status=source.status, effectiveness=source.effectiveness, source=source
        )


ProjectFilter = Annotated[str | None, describe_argument("Only those offered in this project.")]
CandidateId = Annotated[strawberry.ID, describe_argument("The candidate's id.")]
SkillId = Annotated[strawberry.ID, describe_argument("The skill's id or name.")]
Revision = Annotated[
    str | None,
    describe_argument("Its `revision` as it was shown; CONFLICT if that has changed. By default the current one."),
]
EditedFiles = Annotated[list[SkillFileInput] | None, describe_argument("The whole folder, if the reviewer edited it.")]
NewName = Annotated[str | None, describe_argument("Replaces its name, in the front matter of SKILL.md too.")]


def _convert_files(files: list[SkillFileInput] | None) -> list[models.SkillFile] | None:
    return None if files is None else [models.SkillFile(file.path, file.content) for file in files]


async def _decide_on_skill(
    info: Info, identifier: str, ruling: Ruling, reason: str | None, by: str | None, revision: str | None
) -> Skill:
    actor = info.context.caller.authorize_reviewer(f"{ruling} a skill", by)
    return Skill.from_model(
        await run_in_thread(
            info.context.tenant.review.decide_on_skill, identifier, ruling, actor, reason or "", revision
        )
    )


@strawberry.type
class SkillQueries:
    @describe_resolver("Waiting for review, best first. Those that are already covered come last.")
    async def candidates(self, info: Info, project: ProjectFilter = None, first: First = 20) -> list[Candidate]:
        tenant = info.context.tenant
        return list(
            map(
                Candidate.from_model,
                await run_in_thread(
                    tenant.review.list_candidates, tenant.resolve_project_name(project), validate_page_size(first, 20)
                ),
            )
        )

    @describe_resolver("One of the queue.")
    async def candidate(self, info: Info, id: CandidateId) -> Candidate | None:
        model = await run_in_thread(info.context.tenant.review.find_candidate, id)
        return Candidate.from_model(model) if model else None

    @describe_resolver("By default, those approved and not retired. Most loaded first.")
    async def skills(
        self,
        info: Info,
        project: ProjectFilter = None,
        status: Annotated[SkillStatus | None, describe_argument("Null for all.")] = SkillStatus.ACTIVE,
    ) -> list[Skill]:
        return [
            Skill.from_model(skill)
            for skill in await run_in_thread(info.context.tenant.list_offered_skills, project)
            if status in (None, skill.status)
        ]

    @describe_resolver("One skill, whatever its status.")
    async def skill(self, info: Info, id: SkillId) -> Skill | None:
        model = await run_in_thread(info.context.tenant.review.find_skill, id)
        return Skill.from_model(model) if model else None

    @describe_resolver("The skills that have a proposal to retire or recompile them.")
    async def proposals(self, info: Info, project: ProjectFilter = None) -> list[Skill]:
        return [
            Skill.from_model(skill)
            for skill in await run_in_thread(info.context.tenant.list_offered_skills, project)
            if skill.get_proposal(time.time())
        ]


@strawberry.type
class SkillMutations:
    @describe_resolver("Makes a candidate a skill, or a skill's next version. For a reviewer.")
    async def approve(
        self,
        info: Info,
        id: CandidateId,
        hash: Annotated[str, describe_argument("The candidate's `hash` in this form, as it was shown.")],
        form: FormArgument = None,
        files: EditedFiles = None,
        reason: Reason = None,
        by: ActorName = None,
        revision: Revision = None,
        name: NewName = None,
    ) -> Skill:
        actor = info.context.caller.authorize_reviewer("approve a skill", by)
        approve = info.context.tenant.review.approve
        return Skill.from_model(
            await run_in_thread(approve, id, hash, form, _convert_files(files), actor, reason or "", revision, name)
        )

    @describe_resolver("Approves a new version of an active skill, with another name or other files. For a reviewer.")
    async def revise_skill(
        self,
        info: Info,
        id: SkillId,
        name: NewName = None,
        files: EditedFiles = None,
        reason: Reason = None,
        by: ActorName = None,
        revision: Revision = None,
    ) -> Skill:
        actor = info.context.caller.authorize_reviewer("edit a skill", by)
        revise = info.context.tenant.review.revise_skill
        return Skill.from_model(
            await run_in_thread(revise, id, name, _convert_files(files), actor, reason or "", revision)
        )

    @describe_resolver("Rejects a candidate. It is not offered again unless it is restored. For a reviewer.")
    async def reject(
        self, info: Info, id: CandidateId, reason: Reason = None, by: ActorName = None, revision: Revision = None
    ) -> Skill:
        actor = info.context.caller.authorize_reviewer("reject a skill", by)
        return Skill.from_model(
            await run_in_thread(info.context.tenant.review.reject, id, actor, reason or "", revision)
        )

    @describe_resolver("Takes a skill out of use. For a reviewer.")
    async def retire(
        self, info: Info, id: SkillId, reason: Reason = None, by: ActorName = None, revision: Revision = None
    ) -> Skill:
        return await _decide_on_skill(info, id, Ruling.RETIRE, reason, by, revision)

    @describe_resolver("Puts a retired skill back in use, or a rejected candidate back in the queue. For a reviewer.")
    async def restore(
        self, info: Info, id: SkillId, reason: Reason = None, by: ActorName = None, revision: Revision = None
    ) -> Skill:
        return await _decide_on_skill(info, id, Ruling.RESTORE, reason, by, revision)

    @describe_resolver("Turns down a proposal to retire or recompile a skill. For a reviewer.")
    async def keep(
        self, info: Info, id: SkillId, reason: Reason = None, by: ActorName = None, revision: Revision = None
    ) -> Skill:
        return await _decide_on_skill(info, id, Ruling.KEEP, reason, by, revision)

    @describe_resolver("Records a run that no agent's log will show.")
    async def record_skill_outcome(
        self,
        info: Info,
        id: SkillId,
        succeeded: Annotated[bool, describe_argument("How it ended.")],
        seconds: Annotated[float | None, describe_argument("How long it took.")] = None,
    ) -> Skill:
        return Skill.from_model(
            await run_in_thread(
                partial(info.context.tenant.review.record_outcome, id, succeeded=succeeded, seconds=seconds)
            )
        )
