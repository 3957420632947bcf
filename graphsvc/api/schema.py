"""Assembles the GraphQL schema from the feature modules, and formats errors without internal details."""

from functools import partial

import strawberry
from graphql import GraphQLError
from strawberry.extensions import MaxTokensLimiter, ParserCache, ValidationCache
from strawberry.types import ExecutionContext

from graphsvc.api.admin import AdminMutations, AdminQueries
from graphsvc.api.distillation import DistillationMutations, DistillationQueries
from graphsvc.api.entities import EntityMutations, EntityQueries
from graphsvc.api.extraction import ExtractionMutations
from graphsvc.api.notes import NoteMutations
from graphsvc.api.pitfalls import PitfallMutations, PitfallQueries
from graphsvc.api.preflight import PreflightQueries
from graphsvc.api.projects import ProjectMutations, ProjectQueries
from graphsvc.api.query_limits import QueryLimits
from graphsvc.api.recall import RecallQueries
from graphsvc.api.recurrence import RecurrenceQueries
from graphsvc.api.reports import ReportQueries
from graphsvc.api.rules import RuleMutations, RuleQueries
from graphsvc.api.sessions import SessionMutations, SessionQueries
from graphsvc.api.skills import SkillMutations, SkillQueries
from graphsvc.api.timelines import TimelineQueries
from graphsvc.api.tokens import TokenMutations, TokenQueries
from graphsvc.api.usage import UsageQueries
from graphsvc.config.exception_logging import log_unexpected_error
from graphsvc.domain.errors import GraphsvcError, InvalidInputError

MAX_TOKENS = 20_000
INTERNAL_ERROR_MESSAGE = "Internal error. The service's log has the traceback."


@strawberry.type(description="Everything is read within the token's tenant.")
class Query(
    TokenQueries,
    PreflightQueries,
    EntityQueries,
    SkillQueries,
    RuleQueries,
    DistillationQueries,
    RecurrenceQueries,
    PitfallQueries,
    ProjectQueries,
    AdminQueries,
    SessionQueries,
    RecallQueries,
    TimelineQueries,
    UsageQueries,
    ReportQueries,
):
    """The order of the base classes is the order of the fields in schema.graphql."""


@strawberry.type(description="Everything is written within the token's tenant.")
class Mutation(
    TokenMutations,
    SkillMutations,
    EntityMutations,
    NoteMutations,
    RuleMutations,
    DistillationMutations,
    ExtractionMutations,
    AdminMutations,
    SessionMutations,
    ProjectMutations,
    PitfallMutations,
):
    """The order of the base classes is the order of the fields in schema.graphql."""


def format_public_error(error: GraphQLError) -> dict[str, object]:
    if _is_internal_error(error):
        return {**error.formatted, "message": INTERNAL_ERROR_MESSAGE, "extensions": {"code": GraphsvcError.code}}
    cause = error.original_error
    code = cause.code if isinstance(cause, GraphsvcError) else InvalidInputError.code
    message = (
        "The query or its variables are nested too deeply." if isinstance(cause, RecursionError) else error.message
    )
    return {**error.formatted, "message": message, "extensions": {"code": code}}


class _Schema(strawberry.Schema):
    def process_errors(self, errors: list[GraphQLError], execution_context: ExecutionContext | None = None) -> None:
        """Log only internal errors. Strawberry's default logs the query text, which may contain session data."""
        for error in errors:
            if error.original_error and _is_internal_error(error):
                log_unexpected_error(error.original_error)


def _is_internal_error(error: GraphQLError) -> bool:
    """Whether a resolver raised an unexpected exception. An error without a path is from parsing or validation."""
    return bool(error.path) and not isinstance(error.original_error, GraphsvcError | GraphQLError | None)


schema = _Schema(
    Query,
    Mutation,
    extensions=[
        partial(MaxTokensLimiter, max_token_count=MAX_TOKENS),
        ParserCache,
        QueryLimits,
        ValidationCache,
    ],
)
