"""GraphQL types and queries for the list of sessions and the timeline of one."""

from datetime import datetime
from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import First, describe_argument, describe_field, describe_resolver
from graphsvc.api.recurrence import PageInfo
from graphsvc.api.sessions import Session
from graphsvc.api.usage import ModelTokenUsage, TokenUsage
from graphsvc.domain.episodes import Verdict
from graphsvc.domain.history_filter import create_history_filter
from graphsvc.domain.sessions import Outcome, Speaker
from graphsvc.sessions import models
from graphsvc.sessions.service import encode_cursor
from graphsvc.storage.properties import convert_to_datetime
from graphsvc.usage.models import TokenCounts

strawberry.enum(Outcome, name="CallOutcome", description="How a call ended. A person rejects; a policy blocks.")

InProject = Annotated[str | None, describe_argument("Only those in this project.")]
ByAgent = Annotated[str | None, describe_argument("Only those of this agent, such as `codex`.")]
ByAuthor = Annotated[str | None, describe_argument("Only those of this account.")]
StartedSince = Annotated[datetime | None, describe_argument("Only those begun at or after this time; UTC by default.")]
StartedUntil = Annotated[datetime | None, describe_argument("Only those begun before this time; UTC by default.")]


@strawberry.type(description="One tool call. `[…]` in a text marks a part that was not stored.")
class TimelineCall:
    anchor: str = describe_field("Identifies it within the timeline, from one import to the next.")
    tool: str = describe_field("The tool's name in the log.")
    text: str = describe_field("The shell line, or the tool with its paths and arguments.")
    outcome: Outcome = describe_field("From its status and its output.")
    exit_code: int | None = describe_field("Null if the log has none.")
    error: str = describe_field("The line of the output that states why it failed; otherwise empty.")
    output: str = describe_field("Redacted and clipped. File contents are not stored.")
    feedback: str = describe_field("What a person typed when rejecting it.")
    started_at: datetime | None = describe_field("Null if the log has no times.")

    @classmethod
    def from_model(cls, model: models.TimelineCall) -> "TimelineCall":
        return cls(
            anchor=model.anchor,
            tool=model.call.tool,
            text=model.text,
            outcome=model.outcome,
            exit_code=model.call.exit_code,
            error=model.error,
            output=model.call.output,
            feedback=model.call.feedback,
            started_at=convert_to_datetime(model.call.started_at),
        )


@strawberry.type(description="One prompt with its calls and reply. `[…]` in a text marks a part that was not stored.")
class TimelineTurn:
    anchor: str = describe_field("Identifies it within the timeline, from one import to the next.")
    number: int = describe_field("Its position in the session, from 1.")
    prompt: str = describe_field("Redacted and clipped.")
    speaker: Speaker = describe_field("Who wrote the prompt.")
    reply: str = describe_field("The agent's last message in the turn.")
    skills: list[str] = describe_field("The skills and slash commands that were loaded.")
    interrupted: bool = describe_field("Whether a person stopped it.")
    is_copy: bool = describe_field("Whether this fork or continuation copied it from a related session.")
    started_at: datetime | None = describe_field("Null if the log has no times.")
    episode_id: strawberry.ID | None = describe_field("The episode that it is part of. Null for a copy.")
    verdict: Verdict | None = describe_field("How that episode ended.")
    model: strawberry.Private[models.TimelineTurn]

    @describe_resolver("All of its calls, in order.")
    def calls(self) -> list[TimelineCall]:
        return list(map(TimelineCall.from_model, self.model.calls))

    @describe_resolver("Its tokens and cost by model, without those of subagents. Totals omit those of a copy.")
    def usage(self) -> list[ModelTokenUsage]:
        return [ModelTokenUsage.from_model_counts(*item) for item in self.model.usage_by_model.items()]

    @describe_resolver("The subagents that started during it.")
    def subagents(self) -> list["SessionDetails"]:
        return list(map(SessionDetails.from_details, self.model.subagents))

    @classmethod
    def from_model(cls, model: models.TimelineTurn) -> "TimelineTurn":
        return cls(
            anchor=model.anchor,
            number=model.number,
            prompt=model.prompt,
            speaker=model.speaker,
            reply=model.reply,
            skills=list(model.skills),
            interrupted=model.interrupted,
            is_copy=model.is_copy,
            started_at=model.header.started_at,
            episode_id=strawberry.ID(model.header.episode_id) if model.header.episode_id else None,
            verdict=model.header.verdict,
            model=model,
        )


@strawberry.type(description="A page of a session's turns.")
class Timeline:
    turns: list[TimelineTurn] = describe_field("In order.")
    next_anchor: str | None = describe_field("Pass it as `start` to get the turns that follow. Null at the end.")


@strawberry.type(description="A session, with its size, its related sessions and its timeline.")
class SessionDetails(Session):
    title: str = describe_field("The start of its first request. Empty if it has none of its own.")
    parent_id: str | None = describe_field("The session that it is a subagent, fork or continuation of, by its log.")
    is_subagent: bool = describe_field("Whether it has a parent and no prompt of its own from a person.")
    model: str | None = describe_field("The model that the log names.")
    cwd: str | None = describe_field("Its working directory.")
    episode_count: int = describe_field("Its requests, without copied ones.")
    turn_count: int = describe_field("The length of its timeline.")
    details: strawberry.Private[models.SessionDetails]

    @describe_resolver("Its tokens and cost, without the turns that it copied.")
    async def usage(
        self, info: Info, subagents: Annotated[bool, describe_argument("Whether to add those of its subagents.")] = True
    ) -> TokenUsage:
        counts = await info.context.load_batched(info.context.tenant.usage.get_session_counts, self.id, subagents)
        return TokenUsage.from_counts(counts or TokenCounts())

    @describe_resolver("Its subagents, forks and continuations, oldest first.")
    async def branches(self, info: Info) -> list["SessionDetails"]:
        branches = await run_in_thread(info.context.tenant.sessions.list_branches, self.id)
        return list(map(SessionDetails.from_details, branches))

    @describe_resolver("Its requests, calls, outcomes and replies.")
    async def timeline(
        self,
        info: Info,
        first: First = 100,
        start: Annotated[
            str | None, describe_argument("The first turn: its number, its anchor, or that of one of its calls.")
        ] = None,
    ) -> Timeline:
        get_timeline = info.context.tenant.sessions.get_timeline
        timeline = await run_in_thread(get_timeline, self.details, validate_page_size(first, 100), start)
        return Timeline(turns=list(map(TimelineTurn.from_model, timeline.turns)), next_anchor=timeline.next_anchor)

    @classmethod
    def from_details(cls, details: models.SessionDetails) -> "SessionDetails":
        return cls(
            **vars(Session.from_model(details.session)),
            title=details.title,
            parent_id=details.parent_id,
            is_subagent=details.is_subagent,
            model=details.model,
            cwd=details.cwd,
            episode_count=details.episode_count,
            turn_count=details.turn_count,
            details=details,
        )


@strawberry.type(description="A row of the session list.")
class SessionEdge:
    cursor: str = describe_field("Pass it as `after` to get the rows that follow.")
    node: SessionDetails = describe_field("The row.")


@strawberry.type(description="A page of the session list.")
class SessionConnection:
    edges: list[SessionEdge] = describe_field("Its rows.")
    page_info: PageInfo = describe_field("How to get the next page.")


@strawberry.type
class TimelineQueries:
    @describe_resolver("Latest first, then those with no time. Subagents are in their parent's `branches` instead.")
    async def sessions(
        self,
        info: Info,
        project: InProject = None,
        agent: ByAgent = None,
        author: ByAuthor = None,
        since: StartedSince = None,
        until: StartedUntil = None,
        entity: Annotated[
            str | None,
            describe_argument("Only those, subagents too, that touched this entity: a key, a name, or a path's end."),
        ] = None,
        first: First = 50,
        after: Annotated[str | None, describe_argument("The `endCursor` of the page before.")] = None,
    ) -> SessionConnection:
        tenant, page_size = info.context.tenant, validate_page_size(first, 50)
        history = create_history_filter(tenant.resolve_project_name(project), since, until)
        session_filter = models.SessionFilter(history, agent or None, author or None)
        rows = await run_in_thread(tenant.sessions.list_sessions, session_filter, page_size + 1, after, entity)
        edges = [
            SessionEdge(cursor=encode_cursor(row), node=SessionDetails.from_details(row)) for row in rows[:page_size]
        ]
        page_info = PageInfo(has_next_page=len(rows) > page_size, end_cursor=edges[-1].cursor if edges else None)
        return SessionConnection(edges=edges, page_info=page_info)

    @describe_resolver("One session. Null if there is none; an error if several ids start with `id`.")
    async def session(
        self, info: Info, id: Annotated[str, describe_argument("Its id, or the start of it.")]
    ) -> SessionDetails | None:
        details = await run_in_thread(info.context.tenant.sessions.find_session, id)
        return SessionDetails.from_details(details) if details else None
