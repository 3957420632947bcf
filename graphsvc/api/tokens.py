"""GraphQL operations with which the owner creates, lists and revokes tokens."""

from datetime import datetime
from typing import Annotated

import strawberry
from msgspec.structs import asdict

from graphsvc.api.context import Info, run_in_thread
from graphsvc.api.fields import describe_argument, describe_field, describe_resolver
from graphsvc.domain.access import Role
from graphsvc.safety.callers import Caller


@strawberry.type(description="What is known of a token. The token itself is not stored.")
class IssuedToken:
    id: strawberry.ID = describe_field("The first 8 hex digits of its SHA-256, which also sign its decisions.")
    tenant: str = describe_field("The tenant that it opens.")
    role: Role = describe_field("What it may do.")
    label: str | None = describe_field("Who or what it was made for.")
    created_at: datetime | None = describe_field("When it was made.")
    revoked_at: datetime | None = describe_field("Null while it works.")


@strawberry.type
class TokenQueries:
    @describe_resolver("The tokens of every tenant, revoked ones too. For the service's owner.")
    async def tokens(
        self, info: Info, tenant: Annotated[str | None, describe_argument("Only this tenant's.")] = None
    ) -> list[IssuedToken]:
        records = await run_in_thread(info.context.service.tokens.list_tokens, info.context.caller, tenant)
        return [IssuedToken(**asdict(record)) for record in records]


@strawberry.type
class TokenMutations:
    @describe_resolver("Returns a new token, which cannot be shown again. For the service's owner.")
    async def create_token(
        self,
        info: Info,
        tenant: Annotated[str, describe_argument("Created if it is new.")],
        role: Annotated[Role, describe_argument("What the token may do.")],
        label: Annotated[str | None, describe_argument("Who or what it is for, in up to 100 characters.")] = None,
    ) -> str:
        return await run_in_thread(info.context.service.tokens.create, info.context.caller, Caller(tenant, role), label)

    @describe_resolver("Ends a token and its workbench sign-ins for good, and returns true. For the service's owner.")
    async def revoke_token(
        self, info: Info, id: Annotated[strawberry.ID, describe_argument("As `tokens` gives it.")]
    ) -> bool:
        await run_in_thread(info.context.service.tokens.revoke, info.context.caller, id)
        return True
