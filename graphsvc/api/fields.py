"""Helpers that declare a GraphQL field or argument with its description, and the types that features share."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, cast

import strawberry

from graphsvc.domain.access import Role


def describe_field(description: str) -> Any:
    return strawberry.field(description=description)


def describe_resolver[T](description: str) -> Callable[[T], T]:
    return cast(Callable[[T], T], describe_field(description))


def describe_argument(description: str) -> Any:
    return strawberry.argument(description=description)


First = Annotated[int | None, describe_argument("How many rows, at most 1,000.")]
Since = Annotated[datetime | None, describe_argument("Count only from this time on. UTC unless it has a zone.")]
Until = Annotated[datetime | None, describe_argument("Count only before this time. UTC unless it has a zone.")]


strawberry.enum(Role, description="An agent reads and records; a reviewer also decides; an owner also makes tokens.")
Reason = Annotated[str | None, describe_argument("Kept with the decision.")]
ActorName = Annotated[str | None, describe_argument("The person's name, kept beside the token's.")]
