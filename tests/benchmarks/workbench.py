"""Each page beside its own queries, which are recorded once and then sent straight to Neo4j."""

import json
from functools import partial
from unittest.mock import patch
from urllib.parse import quote, urlencode

from graphsvc.api.workbench.page_request import PageRequest
from graphsvc.api.workbench.routes import PAGES
from graphsvc.pipeline.tenant import Tenant
from graphsvc.storage.database import Transaction
from tests.benchmarks.bench import measure_medians, report


def list_visits(bench, tenant):
    """Return a path and its parameters for every page, and again with a project for those that aggregate."""

    def load_page(path, **params):
        return PAGES[path][1](PageRequest(tenant, params))

    bench.query('mutation { defineRule(rule: {text: "Run lint before push"}) { id } }')
    candidates = load_page("/queue")["candidates"]
    if len(candidates) > 1:
        tenant.review.reject(candidates[-1].id, "benchmark", "")
    cluster = load_page("/map")["rows"][0]
    subjects = {
        "/candidates/{id}": [candidate.id for candidate in candidates],
        "/map/{id}": [cluster.id],
        "/pitfalls/{id}": [pitfall.id for pitfall in load_page("/pitfalls")["pitfalls"]],
        "/sessions/{id:path}": [row.session.id for row in load_page("/sessions")["rows"]],
        "/episodes/{id}": [trace.episode_id for trace in load_page("/map/{id}", id=cluster.id)["traces"]],
        "/skills/{id}": [skill.id for skill in tenant.review.list_skills()],
        "/rules/{id}": [rule.id for rule in load_page("/rules")["rules"]],
    }
    visits = [(path, {}) for path in PAGES if "{" not in path and path != "/search"]
    for path in (path for path in PAGES if "{" in path):
        visits += [(path, {"id": identifier}) for identifier in subjects[path][:1]]
        if not subjects[path]:
            print(f"workbench: {path} is not measured, because this history has no subject for it")
    visits += [("/search", {"q": cluster.actions[0]})]
    visits += [("/blast", {"entity": entity.key}) for entity in load_page("/blast")["entities"][:1]]
    project = max(tenant.snapshot.project_index.projects, key=lambda project: project.sessions).name
    return visits + [(path, {"project": project}) for path in ("/", "/map", "/pitfalls")]


def run(bench):
    def send_request(path, **headers):
        bench.connection.request("GET", path, headers=headers)
        response = bench.connection.getresponse()
        assert response.read() is not None
        assert response.status < 400, path
        return response

    def replay_queries(queries):
        for call in queries:
            bench.database.read(call.args[1], **call.kwargs)
        if not queries:
            bench.query("{ __typename }")

    cookie = send_request(json.loads(bench.post("/sign-ins", b""))["path"]).headers["set-cookie"].partition(";")[0]
    tenant = Tenant(bench.database, bench.tenant, "benchmark")
    tenant.refresh()
    print(f"{tenant.get_counts().traces:,} traces")
    for path, params in list_visits(bench, tenant):
        with patch.object(Transaction, "run", autospec=True, side_effect=Transaction.run) as recorded:
            PAGES[path][1](PageRequest(tenant, params))
        queries = recorded.call_args_list
        query = urlencode({name: value for name, value in params.items() if name != "id"})
        url = f"/workbench{path.partition('{')[0]}{quote(params.get('id', ''), safe='')}?{query}"
        duration, direct = measure_medians(
            partial(send_request, url, Cookie=cookie), partial(replay_queries, queries), rounds=20
        )
        name = f"workbench: {path} {' '.join(params.keys() - {'id'})}"
        report(name, duration, "its queries" if queries else "an empty query", direct)
