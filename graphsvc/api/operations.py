"""Runs one GraphQL operation, for the GraphQL routes and for MCP."""

from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from strawberry.exceptions import MissingQueryError
from strawberry.schema.exceptions import CannotGetOperationTypeError

from graphsvc.api.context import Context
from graphsvc.api.request_bodies import JsonResponse, read_json
from graphsvc.api.schema import format_public_error, schema
from graphsvc.domain.errors import InvalidInputError


class _Operation(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None


async def handle_graphql_request(context: Context, request: Request) -> Response:
    operation = await read_json(request, _Operation)
    return JsonResponse(
        await execute_operation(context, operation.query, operation.variables, operation.operation_name)
    )


async def execute_operation(
    context: Context, document: str, variables: dict[str, Any] | None, operation_name: str | None = None
) -> dict[str, Any]:
    """Return the GraphQL response for `document`: its `data`, and its `errors` if there are any."""
    try:
        result = await schema.execute(document, variables, context, None, operation_name)
    except (MissingQueryError, CannotGetOperationTypeError) as error:
        raise InvalidInputError("`query` is empty or has no operation that matches `operationName`.") from error
    errors = {"errors": [format_public_error(error) for error in result.errors]} if result.errors else {}
    return {"data": result.data} | errors
