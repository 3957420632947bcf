"""Enumerates the service's routes, pages, tools and GraphQL operations, so that tests also cover later ones."""

import gzip
import http.client
import inspect
import json
import re
from urllib.parse import urlencode, urlsplit

import graphql
from starlette.routing import Route

from graphsvc.api.app import create_app
from graphsvc.api.hooks.route import HOOK_PATHS
from graphsvc.api.workbench.addresses import ROOT
from graphsvc.api.workbench.routes import PAGES
from tests.support.mistakes import ERROR, MISTAKE

PAGE_PATHS = {ROOT + path for path in PAGES}
ARGUMENT_VALUES = {
    **dict.fromkeys(("project", "source", "target"), "shop"),
    **dict.fromkeys(("entity", "name", "alias", "dependsOn", "dependent"), "orders-db"),
    **dict.fromkeys(("query", "search", "topic", "prompt", "task", "text", "reply"), "list the items"),
    **dict.fromkeys(("by", "reason", "evidence", "tags", "steps", "variables", "successCriteria", "key"), "checked"),
    **dict.fromkeys(("sessionId", "session"), "listing-0"),
    **dict.fromkeys(("condition", "revision", "after", "start", "timeZone"), ""),
    "command": MISTAKE,
    "output": ERROR,
    "cwd": "/work/shop",
    "machine": "laptop",
    "agent": "claude-code",
    "messages": [{"role": "user", "content": "Book a room"}],
}
"""By name, valid values for the string arguments of GraphQL fields and MCP tools."""

_SCALAR_VALUES = {"Int": 5, "Float": 0.5, "Boolean": True, "DateTime": "2020-01-01T00:00:00Z", "Date": "2020-01-01"}


def list_routes():
    """Return the (method, path) of every route."""
    dummy_arguments = dict.fromkeys(inspect.signature(create_app).parameters, ())
    app = inspect.getclosurevars(create_app(**dummy_arguments)).nonlocals["router"]
    routes = [
        (method, route.path)
        for route in app.routes
        if isinstance(route, Route)
        for method in route.methods or ["POST"]
        if method != "HEAD"
    ]
    return routes + [("POST", path) for path in HOOK_PATHS]


def send_request(tenant, method, path, body=None, headers=None):
    """Return the status, the body as text (decompressed if it is gzip) and the headers."""
    connection = http.client.HTTPConnection(urlsplit(tenant.url).netloc, timeout=120)
    try:
        default_headers = {"Authorization": f"Bearer {tenant.token}", "Content-Type": "application/json"}
        connection.request(method, path, body, default_headers | {"Accept": "application/json"} | (headers or {}))
        response = connection.getresponse()
        content = response.read()
        if response.headers["Content-Type"] == "application/gzip":
            content = gzip.decompress(content)
        return response.status, content.decode(errors="replace"), response.headers
    finally:
        connection.close()


def create_login_headers(tenant, query=""):
    """The headers of a browser that has followed a sign-in link."""
    link = tenant.request(f"/sign-ins{query}", "")[1]["path"]
    cookie = {"Cookie": send_request(tenant, "GET", link)[2]["Set-Cookie"].partition(";")[0]}
    return cookie | {"X-Csrf-Token": tenant.request("/workbench/session", headers=cookie)[1]["csrf"]}


def call_mcp(tenant, method, **params):
    status, text, _ = send_request(
        tenant, "POST", "/mcp", json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    )
    assert status == 200, text
    return json.loads(text)["result"]


def iter_tool_responses(tenant, named_values, ids):
    """Call each MCP tool with its required arguments, and again with each optional one that `named_values` has."""
    for tool in call_mcp(tenant, "tools/list")["tools"]:
        properties, required = tool["inputSchema"]["properties"], tool["inputSchema"].get("required", ())
        optional = [name for name in properties if name in named_values and properties[name].get("type") == "string"]
        calls = {
            json.dumps(
                {
                    name: properties[name].get("type") == "boolean" or named_values.get(name, identifier)
                    for name in sorted({*required, *extra_names, *properties.keys() & {"cwd"}})
                }
            )
            for extra_names in ((), *([name] for name in optional))
            for identifier in ids
        }
        for arguments in map(json.loads, sorted(calls)):
            yield tool["name"], json.dumps(call_mcp(tenant, "tools/call", name=tool["name"], arguments=arguments))


def iter_page_responses(tenant, named_values, ids):
    """Yield the path and text of each workbench page for each of `ids`, with and without filters."""
    headers = create_login_headers(tenant)
    search = {"q": named_values["query"]}
    filters = search | {"project": named_values["project"], "entity": named_values["entity"], "since": "2020"}
    for path in sorted(PAGE_PATHS):
        for identifier in ids if "{" in path else [""]:
            for params in (filters, search):
                url = f"{re.sub(r'{.*?}', identifier, path)}?{urlencode(params)}"
                status, text, response_headers = send_request(tenant, "GET", url, headers=headers)
                if location := response_headers["Location"]:
                    status, text, _ = send_request(tenant, "GET", location.partition("#")[0], headers=headers)
                assert status in (200, 404), (path, text)
                yield path, text
                if status == 404 and identifier:
                    break


class OperationGenerator:
    """Generates operations for every root field. An `id` gets each of `ids`, and other strings `named_values`."""

    def __init__(self, tenant, named_values, ids):
        self.schema = graphql.build_client_schema(tenant.query(graphql.get_introspection_query()))
        self.selected_fields = set()
        self._named_values, self._ids = named_values, ids

    def generate_operations(self, operation_type):
        root = self.schema.get_root_type(graphql.OperationType(operation_type))
        for name, field in root.fields.items():
            self.selected_fields.add((root.name, name))
            selection = self._build_selection(field.type, ())
            required = {
                key: argument
                for key, argument in field.args.items()
                if graphql.is_required_argument(argument) or key == "first"
            }
            alternatives = [
                {key: argument} for key, argument in field.args.items() if operation_type == "mutation" and not required
            ]
            distinct_operations = {
                (
                    self._build_document(operation_type, name, arguments, selection),
                    json.dumps(self._build_variables(arguments, identifier)),
                ): 0
                for arguments in (required, field.args, *alternatives)
                for identifier in self._ids
            }
            yield from ((name, document, json.loads(variables)) for document, variables in distinct_operations)

    def generate_mutations_containing(self, create_text):
        """Yield each mutation once for each string argument, which gets `create_text(MUTATION.ARGUMENT)`.

        A decision can be made only once, so `reason` and `by` get such a text every time."""
        for name, field in self.schema.mutation_type.fields.items():
            selection = "" if graphql.is_leaf_type(graphql.get_named_type(field.type)) else "{ __typename }"
            for key, leaf_name in _iter_string_arguments(field.args):
                texts = {item: create_text(f"{name}.{item}") for item in (leaf_name, "reason", "by")}
                arguments = {
                    item: argument
                    for item, argument in field.args.items()
                    if graphql.is_required_argument(argument) or item in (key, "reason", "by")
                }
                document = self._build_document("mutation", name, arguments, selection)
                for identifier in self._ids if "id" in arguments.keys() - texts else self._ids[:1]:
                    yield name, document, self._build_variables(arguments, identifier, texts)

    def find_unselected_fields(self):
        types = [named_type for named_type in self.schema.type_map.values() if graphql.is_object_type(named_type)]
        return {
            (object_type.name, name)
            for object_type in types
            if not object_type.name.startswith("__")
            for name in object_type.fields
        } - self.selected_fields

    def _build_document(self, operation_type, name, arguments, selection):
        if not arguments:
            return f"{operation_type} {{ {name} {selection} }}"
        declarations = ", ".join(f"${key}: {argument.type}" for key, argument in arguments.items())
        argument_list = ", ".join(f"{key}: ${key}" for key in arguments)
        return f"{operation_type}({declarations}) {{ {name}({argument_list}) {selection} }}"

    def _build_selection(self, field_type, ancestors):
        """Select every field, but only the scalars of a recursive or deeply nested type, to stay within the cost
        limit.
        """
        named_type = graphql.get_named_type(field_type)
        if graphql.is_leaf_type(named_type):
            return ""
        selects_objects = named_type not in ancestors and len(ancestors) < 4
        parts = []
        for name, field in named_type.fields.items():
            if selects_objects or graphql.is_leaf_type(graphql.get_named_type(field.type)):
                self.selected_fields.add((named_type.name, name))
                size = "(first: 2)" if "first" in field.args else ""
                parts.append(f"{name}{size} {self._build_selection(field.type, (*ancestors, named_type))}")
        return f"{{ __typename {' '.join(parts)} }}"

    def _build_variables(self, arguments, identifier, overrides=None):
        values = self._named_values | (overrides or {})
        return {name: _build_value(name, argument.type, identifier, values) for name, argument in arguments.items()}


def _iter_string_arguments(arguments):
    """Yield the name of each argument, with that of each string in it: its own, or that of an input field."""
    for name, argument in arguments.items():
        named_type = graphql.get_named_type(argument.type)
        if graphql.is_input_object_type(named_type):
            yield from ((name, leaf_name) for _, leaf_name in _iter_string_arguments(named_type.fields))
        elif named_type.name == "String":
            yield name, name


def _build_value(name, field_type, identifier, values):
    nullable_type = graphql.get_nullable_type(field_type)
    if graphql.is_list_type(nullable_type):
        return [_build_value(name, nullable_type.of_type, identifier, values)]
    if graphql.is_input_object_type(nullable_type):
        return {key: _build_value(key, field.type, identifier, values) for key, field in nullable_type.fields.items()}
    if graphql.is_enum_type(nullable_type):
        return next(iter(nullable_type.values))
    if nullable_type.name in ("String", "ID", "JSON"):
        return values.get(name, identifier if name == "id" else "other")
    return _SCALAR_VALUES[nullable_type.name]
