"""GraphQL types and the query for full-text search over episodes."""

from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import First, describe_argument, describe_field, describe_resolver
from graphsvc.api.sessions import Episode
from graphsvc.api.timelines import ByAgent, ByAuthor, InProject, StartedSince, StartedUntil
from graphsvc.domain.errors import NotFoundError
from graphsvc.domain.history_filter import create_history_filter
from graphsvc.domain.sessions import Outcome
from graphsvc.sessions import models

DEFAULT_HIT_COUNT = 10

strawberry.enum(models.MatchSource, description="A failed call, a prompt, another call, or the agent's reply.")


@strawberry.type(description="The later call of the episode that had the same intent as a failed one, and succeeded.")
class Recovery:
    anchor: str = describe_field("That call's anchor in the session's timeline.")
    command: str = describe_field("The shell line, or the tool with its arguments.")
    is_unchanged: bool = describe_field("Whether it repeats the failed call.")
    removed_words: list[str] = describe_field("The words of the failed shell command that it lacks.")
    added_words: list[str] = describe_field("The words that it adds to the failed shell command.")
    prerequisite: str | None = describe_field("The new command that ran before an unchanged retry.")
    edited_paths: list[str] = describe_field("The files that were changed in between.")
    needs_review: bool = describe_field("Whether it is destructive, bypasses a safeguard, or came from the output.")

    @classmethod
    def from_model(cls, model: models.Recovery) -> "Recovery":
        return cls(
            anchor=model.anchor,
            command=model.command,
            is_unchanged=model.is_unchanged,
            removed_words=list(model.removed_words),
            added_words=list(model.added_words),
            prerequisite=model.prerequisite,
            edited_paths=list(model.edited_paths),
            needs_review=model.needs_review,
        )


@strawberry.type(description="The text of an episode that has the most words of a query.")
class RecallMatch:
    source: models.MatchSource = describe_field("The kind of text.")
    anchor: str = describe_field("Its turn or call in the session's timeline.")
    snippet: str = describe_field("The part with those words, on one line. `…` marks a cut.")
    missing_words: list[str] = describe_field("The words of the query that this text lacks.")
    command: str | None = describe_field("The call, cut like `snippet`. Null for a prompt or a reply.")
    outcome: Outcome | None = describe_field("How that call ended.")
    recovery: Recovery | None = describe_field("For a failed call, what worked next. Null if nothing is seen to.")

    @classmethod
    def from_model(cls, model: models.Match) -> "RecallMatch":
        return cls(
            source=model.source,
            anchor=model.anchor,
            snippet=model.snippet,
            missing_words=list(model.missing_words),
            command=model.command,
            outcome=model.outcome,
            recovery=Recovery.from_model(model.recovery) if model.recovery else None,
        )


@strawberry.type
class RecallQueries:
    @describe_resolver(
        "Episodes whose requests, replies, commands, errors or paths match, best first. Any text is a valid query."
    )
    async def recall(
        self,
        info: Info,
        query: Annotated[str, describe_argument("Words, an identifier, a path or a pasted error. It has no syntax.")],
        project: InProject = None,
        cwd: Annotated[
            str | None, describe_argument("Without `project`, only this directory's project. An error if it has none.")
        ] = None,
        agent: ByAgent = None,
        author: ByAuthor = None,
        since: StartedSince = None,
        until: StartedUntil = None,
        first: First = DEFAULT_HIT_COUNT,
    ) -> list[Episode]:
        tenant, limit = info.context.tenant, validate_page_size(first, DEFAULT_HIT_COUNT)
        project = tenant.snapshot.project_index.find_project(project, cwd)
        if cwd and project is None:
            raise NotFoundError(f"No stored project contains the directory {cwd[:200]!r}. Pass `project` instead.")
        session_filter = models.SessionFilter(
            create_history_filter(project, since, until), agent or None, author or None
        )
        hits = await run_in_thread(tenant.sessions.search_episodes, query, session_filter, limit)
        episodes = [Episode.from_model(hit.episode) for hit in hits]
        for episode in episodes:
            episode.recall_query = query
        return episodes
