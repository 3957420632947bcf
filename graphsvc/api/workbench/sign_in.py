"""Signs a browser in with a single-use link, and authenticates its cookie."""

import secrets
from urllib.parse import quote, unquote

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from graphsvc.api.context import authenticate, authenticate_token, get_bearer_token
from graphsvc.api.request_bodies import JsonResponse
from graphsvc.api.workbench.addresses import ROOT
from graphsvc.api.workbench.login_sessions import SESSION_TTL_SECONDS, LoginSession, LoginSessionStore
from graphsvc.api.workbench.rendering import SECURITY_HEADERS, render_template
from graphsvc.domain.access import Role
from graphsvc.domain.errors import ForbiddenError, UnauthenticatedError
from graphsvc.pipeline.service import Service
from graphsvc.safety.callers import Caller

RETURN_ADDRESS_TTL_SECONDS = 900

_RETURN_SUFFIX = "-return"


class SignIn:
    def __init__(self, service: Service) -> None:
        self._service, self._login_sessions = service, LoginSessionStore()

    async def create_link(self, request: Request) -> Response:
        await authenticate(self._service, request)
        if "graphsvc-as-agent" in request.headers:
            raise ForbiddenError("An agent cannot sign in to the workbench.")
        query = request.query_params
        code = self._login_sessions.create_link_code(
            get_bearer_token(request), query.get("by"), is_read_only="read_only" in query
        )
        return JsonResponse({"path": f"{ROOT}/enter?code={code}"})

    async def follow_link(self, request: Request) -> Response:
        """Set the cookie, and redirect to the page that this browser last requested while it was signed out."""
        # A HEAD request comes from a link checker, and must not consume the code.
        code = request.query_params.get("code", "") if request.method == "GET" else ""
        cookie = self._login_sessions.consume_link_code(code)
        if not cookie and not self._get_session(request):
            return render_template("sign_in", 401, is_link_invalid=True)
        response = RedirectResponse(_get_return_address(request), 303, SECURITY_HEADERS)
        if cookie:
            _set_cookie(request, response, "", cookie, SESSION_TTL_SECONDS)
        _set_cookie(request, response, _RETURN_SUFFIX, "", 0)
        return response

    def render_prompt(self, request: Request) -> Response:
        """Return the page that asks for a sign-in, with a cookie that holds the requested address."""
        response = render_template("sign_in", 401)
        address = quote(request.url.path) + (f"?{request.url.query}" if request.url.query else "")
        _set_cookie(request, response, _RETURN_SUFFIX, quote(address, safe=""), RETURN_ADDRESS_TTL_SECONDS)
        return response

    def end_session(self, request: Request) -> None:
        self._login_sessions.end_session(request.cookies[_get_cookie_name(request)])

    async def authenticate(self, request: Request) -> tuple[LoginSession, Caller]:
        """Return the cookie's session and caller, with at most the reviewer role. A POST needs the CSRF token."""
        if not (session := self._get_session(request)):
            raise UnauthenticatedError("You are not signed in. Run `graphsvc open` in a terminal.")
        csrf_token = request.headers.get("x-csrf-token", "")
        if request.method == "POST" and not secrets.compare_digest(csrf_token.encode(), session.csrf_token.encode()):
            raise ForbiddenError("The CSRF token does not match the current sign-in. Reload the page.")
        caller = await authenticate_token(self._service, session.token)
        role = Role.REVIEWER if caller.is_reviewer and not session.is_read_only else Role.AGENT
        return session, replace(caller, role=role, signed_in_name=session.name)

    def _get_session(self, request: Request) -> LoginSession | None:
        return self._login_sessions.get_session(request.cookies.get(_get_cookie_name(request), ""))


def _get_return_address(request: Request) -> str:
    address = unquote(request.cookies.get(_get_cookie_name(request) + _RETURN_SUFFIX, ""))
    return address if address.startswith(f"{ROOT}/") else f"{ROOT}/"


def _set_cookie(request: Request, response: Response, suffix: str, value: str, ttl_seconds: int) -> None:
    """`SameSite=Lax` sends the cookie when a link on another site is followed. No GET request changes stored data."""
    protocol = request.headers.get("x-forwarded-proto", request.url.scheme)
    is_https = protocol.partition(",")[0].strip().lower() == "https"
    name = _get_cookie_name(request) + suffix
    response.set_cookie(name, value, ttl_seconds, path=ROOT, secure=is_https, httponly=True, samesite="lax")


def _get_cookie_name(request: Request) -> str:
    """Include the port in the name, because browsers share cookies between the ports of a host."""
    return f"graphsvc{request.url.port or ''}"
