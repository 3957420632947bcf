"""GraphQL types, queries and mutation for pitfalls and their backtest."""

from datetime import datetime
from typing import Annotated

import strawberry

from graphsvc.api.context import Info, run_in_thread, validate_page_size
from graphsvc.api.fields import (
    ActorName,
    First,
    Reason,
    Since,
    Until,
    describe_argument,
    describe_field,
    describe_resolver,
)
from graphsvc.domain.access import Role
from graphsvc.domain.history_filter import create_history_filter
from graphsvc.domain.steps import FailureCategory
from graphsvc.pitfalls import backtest, models
from graphsvc.pitfalls.messages import format_cause, format_fix, format_subject
from graphsvc.pitfalls.models import PitfallStatus, Reach
from graphsvc.pitfalls.service import PitfallOrder, filter_for_agent
from graphsvc.storage.properties import convert_to_datetime

strawberry.enum(PitfallStatus, description="Only an active pitfall is spoken of. One fades when later runs work.")
strawberry.enum(PitfallOrder, description="By number of root sessions, or by time lost and then calls lost.")
strawberry.enum(FailureCategory, description="The kind of cause of a pitfall.")
strawberry.enum(Reach, description="How far a pitfall is known to hold.")


@strawberry.type(description="A faulty command, as an instruction file has it.")
class SourceQuote:
    command: str = describe_field("Word for word, with secrets masked.")
    corrected: str | None = describe_field("With the pitfall's fix applied. Null if no safe change is known.")


@strawberry.type(description="A skill or an instruction file that showed agents a faulty command.")
class PitfallSource:
    file: str = describe_field("Its path where it was last read, with `~` for the home folder.")
    sessions: int = describe_field("How many root sessions saw it there and then made the mistake.")
    quotes: list[SourceQuote] = describe_field("The commands in it that have the fault.")

    @classmethod
    def from_model(cls, source: models.Source) -> "PitfallSource":
        quotes = [SourceQuote(command=quote.command, corrected=quote.corrected) for quote in source.quotes]
        return cls(file=source.file, sessions=source.session_count, quotes=quotes)


@strawberry.type(description="One cause of recurring failures, of any tool.")
class Pitfall:
    id: strawberry.ID = describe_field("It does not change as evidence arrives.")
    former_ids: list[strawberry.ID] = describe_field("The ids of pitfalls merged into it. `mutePitfall` accepts them.")
    subject: str = describe_field("What fails: a program, an argument, a tool, a path or a lint rule.")
    category: FailureCategory = describe_field("The kind of cause.")
    cause: str = describe_field("The cause, as one sentence.")
    error: str = describe_field("The most common error line. For an agent's token, its clause in the given project.")
    fix: str | None = describe_field("The validated fix. Null if none is known.")
    withheld_fix: str | None = describe_field(
        "A change that worked, but that an error dictated or that bypasses a safeguard. Null for an agent's token."
    )
    status: models.PitfallStatus = describe_field("Whether agents are warned of it.")
    reach: models.Reach = describe_field("The scope in which it is known to apply.")
    foreseeable: bool = describe_field("Whether a command shows the cause, so that a warning can precede the call.")
    projects: list[str] = describe_field("The projects in which it occurred.")
    failures: int = describe_field("The number of failed calls.")
    successes: int = describe_field("The number of commands that would have been warned of, and succeeded.")
    sessions: int = describe_field("The number of root sessions in which it occurred.")
    calls_lost: int = describe_field("The calls from each failure up to its recovery, or the failed call if none.")
    minutes_lost: float = describe_field("The time spent on `callsLost`.")
    tokens_lost: float = describe_field("The tokens of `callsLost`.")
    dollars_lost: float | None = describe_field("`tokensLost` at list prices. Null if no price is known.")
    unpriced_tokens: float = describe_field("The part of `tokensLost` that `dollarsLost` does not cover.")
    first_seen: datetime | None = describe_field("Null if the logs have no times.")
    last_seen: datetime | None = describe_field("Null if the logs have no times.")
    sources: list[PitfallSource] = describe_field(
        "The instruction files that the command came from, most sessions first."
    )

    @classmethod
    def from_model(cls, pitfall: models.Pitfall) -> "Pitfall":
        return cls(
            id=strawberry.ID(pitfall.id),
            former_ids=list(map(strawberry.ID, pitfall.former_ids)),
            subject=format_subject(pitfall),
            category=pitfall.category,
            cause=format_cause(pitfall),
            error=pitfall.error,
            fix=format_fix(pitfall.fix),
            withheld_fix=format_fix(pitfall.withheld_fix),
            status=pitfall.status,
            reach=pitfall.reach,
            foreseeable=bool(pitfall.predictors),
            projects=list(pitfall.projects),
            failures=pitfall.failure_count,
            successes=pitfall.success_count,
            sessions=pitfall.session_count,
            calls_lost=pitfall.cost.call_count,
            minutes_lost=round(pitfall.cost.seconds / 60, 2),
            tokens_lost=pitfall.cost.token_count,
            dollars_lost=pitfall.cost.dollars or None,
            unpriced_tokens=pitfall.cost.unpriced_tokens,
            first_seen=convert_to_datetime(pitfall.first_seen),
            last_seen=convert_to_datetime(pitfall.last_seen),
            sources=list(map(PitfallSource.from_model, pitfall.sources)),
        )


@strawberry.type(description="Counts of commands in a replay.")
class Tally:
    repeated: int = describe_field("Mistakes that an earlier session had made too.")
    caught: int = describe_field("Those of them that would have been warned of.")
    false_warnings: int = describe_field("Warnings on commands that worked.")
    minutes_lost: float = describe_field("The time from each repeated mistake to its recovery.")
    tokens_lost: float = describe_field("Of the repeated mistakes.")
    minutes_caught: float = describe_field("The same for those caught.")
    tokens_caught: float = describe_field("The same for those caught.")
    recurrences: int = describe_field("Times that a session met a pitfall, of any tool, that two earlier ones had met.")
    briefed: int = describe_field("The `recurrences` whose pitfall would have been in that session's briefing.")

    @classmethod
    def from_model(cls, tally: backtest.BacktestCounts) -> "Tally":
        return cls(
            repeated=tally.repeated_count,
            caught=tally.caught_count,
            false_warnings=tally.false_warning_count,
            minutes_lost=round(tally.seconds_lost / 60, 2),
            tokens_lost=tally.tokens_lost,
            minutes_caught=round(tally.seconds_caught / 60, 2),
            tokens_caught=tally.tokens_caught,
            recurrences=tally.recurrence_count,
            briefed=tally.briefed_count,
        )


@strawberry.type(description="What one pitfall would have done in a replay.")
class PitfallRecord:
    id: strawberry.ID = describe_field("The pitfall's id.")
    subject: str = describe_field("What is blamed.")
    tally: Tally = describe_field("The commands that it would have warned of.")


@strawberry.type(description="What pre-flight would have said over the stored history.")
class Backtest:
    sessions: int = describe_field("Root sessions that made calls.")
    commands: int = describe_field("Commands whose end is known.")
    total: Tally = describe_field("Over all of them.")
    pitfalls: list[PitfallRecord] = describe_field("Each pitfall that was warned of or recurred, most catches first.")

    @classmethod
    def from_model(cls, result: backtest.Backtest) -> "Backtest":
        records = [
            PitfallRecord(id=strawberry.ID(pitfall.id), subject=format_subject(pitfall), tally=Tally.from_model(tally))
            for pitfall, tally in result.pitfalls
        ]
        return cls(
            sessions=result.session_count,
            commands=result.command_count,
            total=Tally.from_model(result.total),
            pitfalls=records,
        )


@strawberry.type
class PitfallQueries:
    @describe_resolver(
        "The causes of recurring failures. A project or period restricts each row's figures and the order. "
        "An agent's token sees only the log text of the given `project`."
    )
    async def pitfalls(
        self,
        info: Info,
        project: Annotated[str | None, describe_argument("Count only the failures in this project.")] = None,
        since: Since = None,
        until: Until = None,
        status: Annotated[PitfallStatus | None, describe_argument("Only those with this status.")] = None,
        first: First = 50,
        order: Annotated[PitfallOrder, describe_argument("The sort key, descending.")] = PitfallOrder.SESSIONS,
    ) -> list[Pitfall]:
        tenant = info.context.tenant
        history = create_history_filter(tenant.resolve_project_name(project), since, until)
        limit = validate_page_size(first, 50)
        pitfalls = (await run_in_thread(tenant.pitfalls.list_pitfalls, history, status, order))[:limit]
        if info.context.caller.role is Role.AGENT:
            pitfalls = [filter_for_agent(pitfall, history.project) for pitfall in pitfalls]
        return list(map(Pitfall.from_model, pitfalls))

    @describe_resolver(
        "Replays the history in time order, warning each session with only what the ones before it had taught."
    )
    async def backtest(
        self,
        info: Info,
        project: Annotated[str | None, describe_argument("Count only this project's commands.")] = None,
    ) -> Backtest:
        tenant = info.context.tenant
        return Backtest.from_model(
            await run_in_thread(tenant.pitfalls.run_backtest, tenant.resolve_project_name(project))
        )


@strawberry.type
class PitfallMutations:
    @describe_resolver("Silences a pitfall for the whole tenant, or lets it speak again. For a reviewer.")
    async def mute_pitfall(
        self,
        info: Info,
        id: Annotated[strawberry.ID, describe_argument("The pitfall's id.")],
        muted: Annotated[bool, describe_argument("False to undo it.")] = True,
        reason: Reason = None,
        by: ActorName = None,
    ) -> Pitfall:
        info.context.caller.require_role(Role.REVIEWER, "mute a pitfall")
        pitfalls, actor = info.context.tenant.pitfalls, info.context.caller.format_actor(by)
        pitfall = await run_in_thread(lambda: pitfalls.set_muted(id, actor, reason or "", is_muted=muted))
        return Pitfall.from_model(pitfall)
