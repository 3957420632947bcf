"""`GET /export` and `POST /restore`: stream a tenant's facts as a gzip archive."""

import tempfile

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from graphsvc.api.context import authenticate, run_in_thread
from graphsvc.api.request_bodies import MEGABYTE, JsonResponse
from graphsvc.domain.access import Role
from graphsvc.domain.errors import TooLargeError, UnavailableError
from graphsvc.pipeline.archives import encode_archive, restore_archive
from graphsvc.pipeline.service import Service
from graphsvc.pipeline.tenant import Tenant

MAX_ARCHIVE_BYTES = 4096 * MEGABYTE


def create_archive_routes(service: Service) -> list[Route]:
    async def authorize_tenant(request: Request, action: str) -> Tenant:
        caller = await authenticate(service, request)
        caller.require_role(Role.REVIEWER, action)
        return service.get_tenant(caller.tenant)

    async def export_tenant(request: Request) -> Response:
        tenant = await authorize_tenant(request, "export a tenant")
        await run_in_thread(service.check_health)
        return StreamingResponse(encode_archive(tenant.archive), media_type="application/gzip")

    async def restore_tenant(request: Request) -> Response:
        tenant = await authorize_tenant(request, "restore a tenant")
        with tempfile.TemporaryFile() as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > MAX_ARCHIVE_BYTES:
                    raise TooLargeError(f"An archive may be {MAX_ARCHIVE_BYTES // MEGABYTE:,} MB at most.")
                try:
                    await run_in_thread(file.write, chunk)
                except OSError as error:
                    raise UnavailableError(f"Cannot write a temporary file: {error.strerror}.") from error
            return JsonResponse(await run_in_thread(restore_archive, tenant, file))

    return [Route("/export", export_tenant), Route("/restore", restore_tenant, methods=["POST"])]
