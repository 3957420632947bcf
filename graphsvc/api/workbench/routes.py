"""The workbench's routes: sign-in, the pages, and form submissions."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, override
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from graphsvc.api.context import Context, run_in_thread
from graphsvc.api.operations import handle_graphql_request
from graphsvc.api.request_bodies import JsonResponse, read_body, read_json
from graphsvc.api.workbench.actions import ACTIONS
from graphsvc.api.workbench.addresses import ROOT, Addresses
from graphsvc.api.workbench.login_sessions import LoginSession
from graphsvc.api.workbench.page_request import PageRequest, TemplateContext
from graphsvc.api.workbench.pages import (
    entities,
    overview,
    pitfalls,
    queue,
    recurrence,
    rules,
    search,
    sessions,
    skills,
)
from graphsvc.api.workbench.rendering import SECURITY_HEADERS, render_template
from graphsvc.api.workbench.sign_in import SignIn
from graphsvc.domain.access import Role
from graphsvc.domain.errors import GraphsvcError, InvalidInputError, NotFoundError, UnauthenticatedError
from graphsvc.pipeline.service import Service
from graphsvc.rules.service import FlaggedRuleError
from graphsvc.safety.callers import Caller
from graphsvc.skills.models import SkillFile
from graphsvc.skills.versions import MAX_FILE_LENGTH, diff_files

MAX_FIELDS = 100

type PageLoader = Callable[[PageRequest], TemplateContext]

# The template and the loader of each path. A loader can also return `redirect_url` or `status_code`.
PAGES: dict[str, tuple[str, PageLoader]] = {
    "/": ("overview", overview.load_overview_page),
    "/queue": ("queue", queue.load_queue_page),
    "/rejected": ("rejected", queue.load_rejected_page),
    "/candidates/{id}": ("candidate", skills.load_candidate_page),
    "/map": ("recurrence", recurrence.load_recurrence_page),
    "/map/{id}": ("cluster", recurrence.load_cluster_page),
    "/pitfalls": ("pitfalls", pitfalls.load_pitfalls_page),
    "/pitfalls/{id}": ("pitfall", pitfalls.load_pitfall_page),
    "/sessions": ("sessions", sessions.load_sessions_page),
    "/sessions/{id:path}": ("session", sessions.load_session_page),
    "/episodes/{id}": ("session", sessions.locate_episode),
    "/blast": ("blast_radius", entities.load_blast_radius_page),
    "/skills": ("skills", skills.load_skills_page),
    "/skills/{id}": ("skill", skills.load_skill_page),
    "/rules": ("rules", rules.load_rules_page),
    "/rules/{id}": ("rule", rules.load_rule_page),
    "/search": ("search", search.load_search_page),
}


class _DiffBody(msgspec.Struct):
    path: str
    old: str
    new: str


class _RevalidatedFiles(StaticFiles):
    """Without revalidation, a browser could run a cached script of an earlier release."""

    @override
    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        response.headers["Cache-Control"] = "no-cache"
        return response


class Workbench:
    def __init__(self, service: Service) -> None:
        self._service, self._sign_in = service, SignIn(service)

    def create_routes(self) -> list[BaseRoute]:
        return [
            Route("/", RedirectResponse(f"{ROOT}/")),
            Route(ROOT, RedirectResponse(f"{ROOT}/")),
            Route("/sign-ins", self._sign_in.create_link, methods=["POST"]),
            Route(f"{ROOT}/enter", self._sign_in.follow_link),
            Route(f"{ROOT}/session", self._get_session_status),
            Route(f"{ROOT}/decisions", self._handle_decision, methods=["POST"]),
            Route(f"{ROOT}/diff", self._compute_diff, methods=["POST"]),
            Route(f"{ROOT}/graphql", self._handle_graphql, methods=["POST"]),
            Mount(f"{ROOT}/static", _RevalidatedFiles(packages=[(__package__, "static")])),
            *(Route(ROOT + path, partial(self._handle_page, *page), name=path) for path, page in PAGES.items()),
            Route(f"{ROOT}/{{path:path}}", partial(self._handle_page, "error", _raise_page_not_found)),
        ]

    async def _handle_page(self, template: str, load_page: PageLoader, request: Request) -> Response:
        path = request.scope["raw_path"].decode("latin-1")
        if path.endswith("/") and path != f"{ROOT}/":
            # Starlette's own redirect has an absolute URL, whose scheme is wrong behind a TLS proxy.
            return RedirectResponse(f"{path.rstrip('/')}?{request.url.query}".removesuffix("?"))
        try:
            session, caller = await self._sign_in.authenticate(request)
        except UnauthenticatedError:
            return self._sign_in.render_prompt(request)
        return await run_in_thread(self._render_page, template, load_page, request, session, caller)

    def _render_page(
        self, template: str, load_page: PageLoader, request: Request, session: LoginSession, caller: Caller
    ) -> Response:
        tenant = self._service.get_tenant(caller.tenant)
        page_request = PageRequest(tenant, {**request.query_params, **request.path_params})
        context: TemplateContext = {}
        try:
            # The page frame shows as much of the filter as is valid, also above an error.
            context["period"] = page_request.period
            context["history"] = page_request.history
            context |= load_page(page_request) | {"page": page_request.page_number}
        except GraphsvcError as error:
            template = "error"
            context |= {"error": error, "status_code": error.status}
        if redirect_url := context.get("redirect_url"):
            return RedirectResponse(str(redirect_url), 307, SECURITY_HEADERS)
        addresses = Addresses(request.query_params)
        flash_messages, session.flash_messages = session.flash_messages, []
        status_code = context.get("status_code")
        return render_template(
            template,
            status_code if isinstance(status_code, int) else 200,
            **context,
            params=page_request.params,
            scope=addresses.scope,
            build_url=addresses.build_url,
            update_url=addresses.update_url,
            flash_messages=flash_messages,
            caller=caller,
            is_read_only_link=session.is_read_only,
            projects=tenant.snapshot.project_index.projects,
        )

    async def _get_session_status(self, request: Request) -> Response:
        session, caller = await self._sign_in.authenticate(request)
        progress = await run_in_thread(self._service.get_tenant(caller.tenant).get_progress)
        status = msgspec.structs.asdict(progress) | {"csrf": session.csrf_token, "tenant": caller.tenant}
        return JsonResponse(status, headers=SECURITY_HEADERS)

    async def _handle_graphql(self, request: Request) -> Response:
        _, caller = await self._sign_in.authenticate(request)
        return await handle_graphql_request(Context(self._service, caller), request)

    async def _compute_diff(self, request: Request) -> Response:
        """Return the diff lines between the text that a browser last showed and the current one."""
        _, caller = await self._sign_in.authenticate(request)
        caller.require_role(Role.REVIEWER, "compare drafts")
        body = await read_json(request, _DiffBody)
        old, new = (
            [SkillFile(body.path, text[:MAX_FILE_LENGTH].removesuffix("\n") + "\n")] for text in (body.old, body.new)
        )
        # The first two lines are the file headers.
        return JsonResponse({"lines": (await run_in_thread(diff_files, old, new)).splitlines()[2:]})

    async def _handle_decision(self, request: Request) -> Response:
        session, caller = await self._sign_in.authenticate(request)
        try:
            fields = parse_qsl((await read_body(request)).decode(), True, max_num_fields=MAX_FIELDS)
        except ValueError as error:
            raise InvalidInputError(f"Invalid form body: {error}") from error
        # Form encoding can turn each line break of a textarea into CRLF.
        form = defaultdict(str, {name: value.replace("\r\n", "\n") for name, value in fields})
        if form["action"] == "sign-out":
            self._sign_in.end_session(request)
        elif action := ACTIONS.get(form["action"]):
            actor = caller.authorize_reviewer("decide", None)
            try:
                message = await run_in_thread(action, self._service.get_tenant(caller.tenant), form, actor)
            except FlaggedRuleError as error:
                details = {"code": "FLAGGED", "message": f"This wording is flagged. {error.flag}"}
                return JsonResponse({"error": details}, error.status)
            session.add_flash_message(message)
        else:
            raise InvalidInputError("`action` is not a known workbench action.")
        return JsonResponse({})


def _raise_page_not_found(request: PageRequest) -> TemplateContext:
    raise NotFoundError("The workbench has no page at this address.")
