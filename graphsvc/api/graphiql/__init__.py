"""GraphiQL, from files that ship with graphsvc. The page holds no data, and asks with the workbench's sign-in."""

from importlib.resources import files

from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

# Its editor sets styles on elements, and its fonts are inside its style sheet.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src 'self' data:; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


def create_graphiql_routes() -> list[BaseRoute]:
    page = HTMLResponse(
        files(__name__).joinpath("page.html").read_bytes(),
        headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY},
    )
    return [
        Route("/graphql", RedirectResponse("/graphiql"), methods=["GET"]),
        Route("/graphiql", page, methods=["GET"]),
        Mount("/graphiql/static", StaticFiles(packages=[(__name__, "static")])),
    ]
