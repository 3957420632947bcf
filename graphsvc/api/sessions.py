"""GraphQL types for sessions, episodes and turns, and the operations that store sessions."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import strawberry
from strawberry.scalars import JSON

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.entities import Entity
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.api.pitfalls import Pitfall
from graphsvc.api.projects import Project
from graphsvc.domain.access import Role
from graphsvc.domain.episodes import Verdict
from graphsvc.domain.sessions import Speaker
from graphsvc.pipeline.ingestion import find_unchanged_files, ingest_messages
from graphsvc.pitfalls.service import filter_for_agent
from graphsvc.recurrence.models import EpisodeRecord, SessionRecord
from graphsvc.sessions.models import EpisodeLinks

if TYPE_CHECKING:
    from graphsvc.api.recall import RecallMatch
    from graphsvc.api.recurrence import Cluster
    from graphsvc.api.skills import Skill

strawberry.enum(Speaker, description="Who wrote a prompt: a person, a model briefing its subagent, or the harness.")
strawberry.enum(Verdict, description="How a piece of work ended, as far as the log shows.")


@strawberry.type(description="One conversation with an agent.")
class Session:
    id: str = describe_field("As its log gives it.")
    root_id: str = describe_field("The session that this is a fork, resume or subagent of; otherwise its own id.")
    agent: str = describe_field("Which agent ran it.")
    author: str | None = describe_field("The account that ran it, where the log shows one.")
    branch: str | None = describe_field("The git branch that it began on.")
    started_at: datetime | None = describe_field("Null if the log has no times.")
    project: Project = describe_field("Where it worked.")

    @classmethod
    def from_model(cls, record: SessionRecord) -> "Session":
        return cls(
            id=record.id,
            root_id=record.root_id,
            agent=record.agent,
            author=record.author,
            branch=record.branch,
            started_at=record.started_at,
            project=Project.from_model(record.project),
        )


@strawberry.type(description="One prompt and what came of it.")
class Turn:
    id: strawberry.ID = describe_field("Stays the same from one import to the next.")
    prompt: str = describe_field("Redacted and clipped.")
    speaker: Speaker = describe_field("Who wrote the prompt.")
    reply: str = describe_field("The agent's closing words.")
    started_at: datetime | None = describe_field("Null if the log has no times.")


@strawberry.type(description="One request and the follow-ups that continue it.")
class Episode:
    id: strawberry.ID = describe_field("Follows from its first turn.")
    request: str = describe_field("The start of its first prompt.")
    verdict: Verdict = describe_field("How it ended.")
    actions: list[str] = describe_field("Each thing that was done, in order of first use.")
    failed_actions: list[str] = describe_field("Those that failed at least once.")
    tokens: float = describe_field("Output, plus input that was not read from a cache.")
    started_at: datetime | None = describe_field("Null if the log has no times.")
    session: Session = describe_field("The conversation that it is part of.")
    recall_query: strawberry.Private[str | None] = None

    @describe_resolver("In a result of `recall`, the text that matches best. Otherwise null.")
    async def match(self, info: Info) -> Annotated["RecallMatch", strawberry.lazy("graphsvc.api.recall")] | None:
        from graphsvc.api.recall import RecallMatch

        find_matches, query = info.context.tenant.sessions.find_matches, self.recall_query
        match = await info.context.load_batched(find_matches, self.id, query) if query else None
        return RecallMatch.from_model(match) if match else None

    @describe_resolver("The recurring procedures that it ran.")
    async def clusters(self, info: Info) -> list[Annotated["Cluster", strawberry.lazy("graphsvc.api.recurrence")]]:
        from graphsvc.api.recurrence import Cluster

        return list(map(Cluster.from_model, (await self._load_links(info)).clusters))

    @describe_resolver("The pitfalls that it is evidence of.")
    async def pitfalls(self, info: Info) -> list[Pitfall]:
        pitfall_ids = (await self._load_links(info)).pitfall_ids
        pitfalls = list(filter(None, map(info.context.tenant.snapshot.pitfalls.get, pitfall_ids)))
        if info.context.caller.role is Role.AGENT:
            pitfalls = [filter_for_agent(pitfall, self.session.project.name) for pitfall in pitfalls]
        return list(map(Pitfall.from_model, pitfalls))

    @describe_resolver("The active skills that were compiled from its procedures.")
    async def skills(self, info: Info) -> list[Annotated["Skill", strawberry.lazy("graphsvc.api.skills")]]:
        from graphsvc.api.skills import Skill

        skill_ids = (await self._load_links(info)).skill_ids
        skills = [await run_in_thread(info.context.tenant.review.find_skill, skill_id) for skill_id in skill_ids]
        return [Skill.from_model(skill) for skill in skills if skill]

    async def _load_links(self, info: Info) -> EpisodeLinks:
        links = await info.context.load_batched(info.context.tenant.sessions.get_episode_links, self.id)
        return links or EpisodeLinks([], [], [])

    @describe_resolver("Its turns, in order.")
    async def turns(self, info: Info) -> list[Turn]:
        records = await info.context.load_batched(info.context.tenant.recurrence.repository.get_turns, self.id)
        return [
            Turn(
                id=strawberry.ID(record.id),
                prompt=record.prompt,
                speaker=record.speaker,
                reply=record.reply,
                started_at=record.started_at,
            )
            for record in records or ()
        ]

    @describe_resolver("What its steps touched.")
    async def entities(self, info: Info) -> list[Entity]:
        repository = info.context.tenant.entities.repository
        records = await info.context.load_batched(repository.list_episode_entities, self.id)
        return list(map(Entity.from_model, records or ()))

    @classmethod
    def from_model(cls, record: EpisodeRecord) -> "Episode":
        return cls(
            id=strawberry.ID(record.id),
            request=record.request,
            verdict=record.verdict,
            actions=record.actions,
            failed_actions=record.failed_actions,
            tokens=record.tokens,
            started_at=record.started_at,
            session=Session.from_model(record.session),
        )


@strawberry.input(name="FileStamp", description="A log file as the importer finds it now.")
class FileStamp:
    id: strawberry.ID = describe_field("Stands for the machine and the path.")
    stamp: str = describe_field("Changes whenever the file does.")


@strawberry.type
class SessionQueries:
    @describe_resolver("The ids of those files that are already stored as they are now.")
    async def unchanged_files(
        self,
        info: Info,
        files: Annotated[list[FileStamp], describe_argument("The files that an import has found.")],
        project: Annotated[str | None, describe_argument("The project that their sessions must be in.")] = None,
    ) -> list[strawberry.ID]:
        stamps = {str(file.id): file.stamp for file in files}
        facts, is_reviewer = info.context.tenant.facts, info.context.caller.is_reviewer
        return list(map(strawberry.ID, await run_in_thread(find_unchanged_files, facts, stamps, project, is_reviewer)))


@strawberry.type
class SessionMutations:
    @describe_resolver("Stores one session, or its new part, and returns its id once the map shows it.")
    async def record_session(
        self,
        info: Info,
        id: Annotated[str, describe_argument("Unique in the tenant.")],
        messages: Annotated[JSON, describe_argument("The whole conversation so far, as OpenAI or Anthropic messages.")],
        project: Annotated[str | None, describe_argument("The project that it belongs to.")] = None,
        started_at: Annotated[datetime | None, describe_argument("When it began; UTC unless it says.")] = None,
        success: Annotated[bool | None, describe_argument("Whether it reached its goal, if that is known.")] = None,
    ) -> str:
        tenant = info.context.tenant
        started = started_at and started_at.isoformat()
        document = {"id": id, "messages": messages, "project": project, "started_at": started, "success": success}
        session_id = await run_in_thread(ingest_messages, tenant.facts, document, info.context.caller.is_reviewer)
        await run_in_thread(tenant.consolidate)
        return session_id

    @describe_resolver("Returns true once all that has been stored shows in every query.")
    async def consolidate(
        self,
        info: Info,
        wait_for_compliance: Annotated[
            bool, describe_argument("Whether to wait until a rule's new check is counted in the whole history.")
        ] = True,
    ) -> bool:
        tenant = info.context.tenant
        await run_in_thread(tenant.drain_queues if wait_for_compliance else tenant.consolidate)
        return True
