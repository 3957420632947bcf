"""Builds the ASGI application: the REST and health routes, plus those of GraphQL, MCP, hooks and the workbench."""

import os

import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from graphsvc.api.archives import create_archive_routes
from graphsvc.api.context import Context, authenticate, run_in_thread
from graphsvc.api.graphiql import create_graphiql_routes
from graphsvc.api.hooks.imports import ImportQueue
from graphsvc.api.hooks.route import HOOK_PATHS, HookRoute
from graphsvc.api.mcp_route import McpRoute
from graphsvc.api.middleware import GuardMiddleware
from graphsvc.api.operations import handle_graphql_request
from graphsvc.api.request_bodies import JsonResponse, read_body, read_json
from graphsvc.api.workbench.routes import Workbench
from graphsvc.config.service_identity import IDENTITY_PATH, compute_proof
from graphsvc.domain.access import Role
from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.pipeline.consolidation import VERSION
from graphsvc.pipeline.ingestion import ingest_lines
from graphsvc.pipeline.service import Service
from graphsvc.skills.models import Form, SkillFile


class _DecisionBody(msgspec.Struct):
    hash: str = ""
    form: Form | None = None
    files: list[SkillFile] | None = None
    reason: str = ""
    by: str | None = None
    revision: str | None = None


def create_app(
    service: Service, import_queue: ImportQueue, *, host_names: tuple[str, ...], identity_key: bytes
) -> ASGIApp:
    """Return the application. It accepts loopback names and `host_names` in the Host header.


    `identity_key` signs the challenges with which a local client verifies this server before sending its token.
    """

    async def send_identity_proof(request: Request) -> Response:
        client, server = request.scope["client"] or (), request.scope["server"] or ()
        return PlainTextResponse(compute_proof(identity_key, request.query_params.get("challenge", ""), client, server))

    async def check_health(request: Request) -> Response:
        await run_in_thread(service.check_health)
        down = service.list_down_processes()
        status = "degraded" if down else "ok"
        return JsonResponse({"status": status, "version": VERSION, "pid": os.getpid(), "down": down})

    async def check_liveness(request: Request) -> Response:
        return JsonResponse({"status": "ok"})

    async def check_readiness(request: Request) -> Response:
        await run_in_thread(service.check_readiness)
        return JsonResponse({"status": "ok"})

    async def handle_graphql(request: Request) -> Response:
        return await handle_graphql_request(Context(service, await authenticate(service, request)), request)

    async def ingest_sessions(request: Request) -> Response:
        caller = await authenticate(service, request)
        facts = service.get_tenant(caller.tenant).facts
        report = await run_in_thread(ingest_lines, facts, await read_body(request), caller.is_reviewer)
        service.notify_write()
        return JsonResponse(report)

    async def import_dependencies(request: Request) -> Response:
        caller = await authenticate(service, request)
        caller.require_role(Role.REVIEWER, "declare dependencies")
        plan = await run_in_thread(
            service.get_tenant(caller.tenant).import_dependencies, await read_json(request, DependencyDeclaration)
        )
        counts = {
            "entities": len(plan.declaration.entities),
            "edges": len(plan.declaration.edges) + len(plan.declaration.inferred_edges),
        }
        return JsonResponse({"project": plan.declaration.project, **counts, "notices": plan.notices})

    async def decide_on_candidate(request: Request) -> Response:
        caller, action = await authenticate(service, request), request.scope["path"].rpartition("/")[2]
        caller.require_role(Role.REVIEWER, f"{action} a skill")
        review, candidate_id = service.get_tenant(caller.tenant).review, request.path_params["id"]
        body = (
            await read_json(request, _DecisionBody) if request.headers.get("content-length") != "0" else _DecisionBody()
        )
        actor = caller.authorize_reviewer(f"{action} a skill", body.by)
        if action == "approve":
            skill = await run_in_thread(
                review.approve, candidate_id, body.hash, body.form, body.files, actor, body.reason, body.revision
            )
        else:
            skill = await run_in_thread(review.reject, candidate_id, actor, body.reason, body.revision)
        return JsonResponse({"id": skill.id, "name": skill.name, "status": skill.status})

    routes = [
        Route("/procedures/{id}/approve", decide_on_candidate, methods=["POST"]),
        Route("/procedures/{id}/reject", decide_on_candidate, methods=["POST"]),
        Route("/declarations", import_dependencies, methods=["POST"]),
        Route("/graphql", handle_graphql, methods=["POST"]),
        Route("/ingest", ingest_sessions, methods=["POST"]),
        Route("/mcp", McpRoute(service)),
        Route(IDENTITY_PATH, send_identity_proof),
        Route("/health", check_health),
        Route("/live", check_liveness),
        Route("/ready", check_readiness),
        *create_archive_routes(service),
        *Workbench(service).create_routes(),
        *create_graphiql_routes(),
    ]
    hook_app = GuardMiddleware(HookRoute(service, import_queue), host_names=host_names)
    router = Starlette(routes=routes, middleware=[Middleware(GuardMiddleware, host_names=host_names)])

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await (hook_app if scope.get("path") in HOOK_PATHS else router)(scope, receive, send)

    return app
