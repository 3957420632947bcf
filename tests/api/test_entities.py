"""Dependency queries, aliases and entity linking, through GraphQL."""

import random
import re

import msgspec
import networkx

from graphsvc.domain.entities import EntityKind
from tests.support.declarations import build_declaration
from tests.support.mistakes import build_event
from tests.support.sessions import make_edit, make_session, make_turn
from tests.support.surface import create_login_headers, send_request

STATE_DEPENDENCY = """mutation($a: String!, $b: String!, $project: String, $holds: Boolean! = true) {
  stateDependency(dependent: $a, dependsOn: $b, project: $project, evidence: "the runbook", holds: $holds) }"""
PATHS_QUERY = """query($entity: String!, $project: String, $depth: Int, $first: Int) {
  FIELD(entity: $entity, project: $project, maxDepth: $depth, first: $first) {
    depth path { name } edges { provenance evidence } } }"""
CONFIRM_ALIAS = "mutation($alias: String!, $entity: String) { confirmAlias(alias: $alias, entity: $entity) }"
LINK_ENTITIES = """mutation($threshold: Float!) {
  linkEntities(extractor: REGEX, confidenceThreshold: $threshold, maxEpisodesPerRun: 2) {
  episodesRead episodesLeft nodesCreated edgesCreated } }"""


def post_declaration(tenant, *edges, **options):
    status, response = tenant.request("/declarations", msgspec.json.encode(build_declaration(*edges, **options)))
    assert status == 200, response


def query_paths(tenant, entity, field="dependents", **variables):
    return tenant.query(PATHS_QUERY.replace("FIELD", field), entity=entity, **variables)[field]


def list_path_names(tenant, entity, **options):
    return [
        " ".join(entity_row["name"] for entity_row in row["path"]) for row in query_paths(tenant, entity, **options)
    ]


def test_traversal_is_ordered_by_depth_with_evidence_and_terminates_on_a_cycle(tenant):
    post_declaration(tenant, "web api", "api db", "db web")
    tenant.query(STATE_DEPENDENCY, a="reports", b="API", project="shop")
    assert list_path_names(tenant, "DB") == ["db api", "db api reports", "db api web"]
    assert list_path_names(tenant, "reports", field="dependencies", depth=2) == ["reports api", "reports api db"]
    assert query_paths(tenant, "db")[1]["edges"] == [
        {"provenance": "DECLARED", "evidence": "compose.yaml:2"},
        {"provenance": "STATED", "evidence": "the runbook"},
    ]
    tenant.query(STATE_DEPENDENCY, a="reports", b="API", project="shop", holds=False)
    assert list_path_names(tenant, "db") == ["db api", "db api web"]


def test_depths_match_networkx_on_a_dense_graph(tenant):
    generator = random.Random(3)
    graph = networkx.DiGraph(
        (f"n{generator.randrange(60)}", f"n{int(60 * generator.random() ** 2)}") for _ in range(500)
    )
    post_declaration(tenant, *(f"{a} {b}" for a, b in graph.edges))
    for name in ("n0", "n30", "n59"):
        depths = networkx.shortest_path_length(graph, target=name)
        for first in (3, 40, 1000):
            rows = query_paths(tenant, name, first=first)
            assert [row["depth"] for row in rows] == sorted(depths.values())[1:][:first]
            assert all(depths[row["path"][-1]["name"]] == row["depth"] for row in rows)


def test_ambiguous_or_misspelled_name_has_no_paths_but_has_search_results(tenant):
    def search_entity_keys(name):
        return [
            entity_row["key"]
            for entity_row in tenant.query("query($n: String!) { entities(name: $n) { key } }", n=name)["entities"]
        ]

    post_declaration(tenant, "api orders")
    post_declaration(tenant, "reports orders", project="depot")
    assert list_path_names(tenant, "orders") == list_path_names(tenant, "odrers") == []
    assert (
        search_entity_keys("orders") == search_entity_keys("odrers") == ["service:depot:orders", "service:shop:orders"]
    )
    assert (
        list_path_names(tenant, "orders", project="depot")
        == list_path_names(tenant, "service:depot:orders")
        == ["orders reports"]
    )


def test_package_name_matches_every_version_and_paths_stay_per_version(tenant):
    post_declaration(tenant, "old lib#1", "new lib#2", "lib#1 shim", kind=EntityKind.PACKAGE)
    assert list_path_names(tenant, "lib") == ["lib new", "lib old"]
    assert list_path_names(tenant, "shim") == ["shim lib", "shim lib old"]


def test_rescan_removes_deleted_edges_and_keeps_those_of_unreadable_manifests(tenant):
    post_declaration(tenant, "api db", "web api")
    post_declaration(tenant, "api db")
    assert (list_path_names(tenant, "db"), tenant.get_counts()["entities"]) == (["db api"], 2)
    post_declaration(tenant, unreadable=("compose.yaml",))
    assert list_path_names(tenant, "db") == ["db api"]


def test_declarations_require_a_reviewer_and_valid_edges(service, tenant):
    body = msgspec.json.encode(build_declaration("a b"))
    assert service.create_tenant("AGENT").request("/declarations", body)[0] == 403
    assert tenant.request("/declarations", body.replace(b"[0,1,", b"[0,2,"))[0] == 400


def test_suggested_alias_applies_only_while_confirmed(tenant):
    post_declaration(tenant, "api orders-db", "api prod-db-01", "api prod-db-02")
    tenant.ingest_and_consolidate(make_session("s", make_turn("Reset it", "docker compose up Orders_DB")))
    (suggestion,) = tenant.query("{ aliasSuggestions { entities { key } } }")["aliasSuggestions"]
    assert [entity_row["key"] for entity_row in suggestion["entities"]] == [
        "service:shop:Orders_DB",
        "service:shop:orders-db",
    ]
    assert list_path_names(tenant, "Orders_DB") == []
    tenant.query(CONFIRM_ALIAS, alias="service:shop:Orders_DB", entity="service:shop:orders-db")
    assert list_path_names(tenant, "Orders_DB") == ["orders-db api"]
    assert tenant.query('{ preflight(project: "shop", command: "docker stop Orders_DB") { kind } }')["preflight"]
    tenant.query(CONFIRM_ALIAS, alias="service:shop:Orders_DB")
    assert list_path_names(tenant, "Orders_DB") == []
    assert tenant.get_error(CONFIRM_ALIAS, alias="nothing", entity="service:shop:api")[0] == "NOT_FOUND"


def test_linking_resumes_and_is_idempotent(tenant):
    prompts = ["ask Atlas and Borealis", "does Atlas call Borealis or Cirrus", "is Atlas down"]
    tenant.ingest_and_consolidate(
        *(make_session(f"s{day}", make_turn(text), day=day) for day, text in enumerate(prompts))
    )
    runs = [
        list(tenant.query(LINK_ENTITIES, threshold=threshold)["linkEntities"].values()) for threshold in (0.5, 0.4, 0.4)
    ]
    assert runs == [[2, 1, 0, 0], [1, 0, 2, 1], [0, 0, 0, 0]]
    atlas = tenant.query('{ entities(name: "atlas") { episodes mentionedWith { count episodeIds entity { name } } } }')[
        "entities"
    ][0]
    (comention,) = atlas["mentionedWith"]
    assert (atlas["episodes"], comention["entity"]["name"], comention["count"], len(comention["episodeIds"])) == (
        3,
        "Borealis",
        2,
        2,
    )
    assert "GRAPHSVC_SPACY_MODEL" in tenant.get_error("mutation { linkEntities(extractor: SPACY) { episodesRead } }")[1]


def test_dependent_lists_the_procedures_that_access_it(tenant):
    post_declaration(tenant, "api db")
    tenant.ingest_and_consolidate(
        *(make_session(name, make_turn("", "make build", "docker compose restart api")) for name in "ab")
    )
    (row,) = tenant.query('{ dependents(entity: "db") { entity { procedures { title } } } }')["dependents"]
    assert row["entity"]["procedures"] == [{"title": "Build and restart compose with make and docker"}]


def test_hooks_warn_about_an_edit_to_a_shared_package(tenant):
    post_declaration(tenant, "app core", kind=EntityKind.PACKAGE, directories={"core": "core"}, checkout="/work/shop")
    patch = {"command": "*** Begin Patch\n*** Update File: core/a.ts\n*** End Patch"}
    for agent, name, tool_input in (
        ("claude", "Edit", {"file_path": "/work/shop/core/a.ts"}),
        ("codex", "apply_patch", patch),
    ):
        body = msgspec.json.encode(build_event("PostToolUse", agent, tool_name=name, tool_input=tool_input))
        assert "`app`" in tenant.request(f"/hooks/{agent}", body)[1]["hookSpecificOutput"]["additionalContext"]


def read_blast_radius_page(tenant, query):
    status, html, _ = send_request(tenant, "GET", f"/workbench/blast?{query}", headers=create_login_headers(tenant))
    assert status == 200, html
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


def test_pages_have_the_total_and_every_dependent_and_edge_once(tenant):
    edges = [f"n{number} hub" for number in range(130)] + [f"m{n} n{n // 2 + k}" for n in range(131) for k in (0, 1)]
    post_declaration(tenant, *edges, "m0 unrelated")
    query = """query($offset: Int!) { dependencyPage(entity: "hub", offset: $offset) { totalCount
      roots { dependentCount } nodes { entity { name } } links { dependent { name } dependency { name } } } }"""
    pages = [tenant.query(query, offset=offset)["dependencyPage"] for offset in (0, 100, 200)]
    names = [node["entity"]["name"] for page in pages for node in page["nodes"]]
    links = [f"{link['dependent']['name']} {link['dependency']['name']}" for page in pages for link in page["links"]]
    assert pages[0]["totalCount"] == pages[0]["roots"][0]["dependentCount"] == len(set(names)) == len(names) == 261
    assert sorted(links) == sorted(edges)
    assert "251 to 261 of 261" in read_blast_radius_page(tenant, "entity=hub&page=6")


def test_exact_names_are_listed_first_with_their_counts(tenant):
    post_declaration(tenant, "api store")
    post_declaration(tenant, "api store", "web api", project="depot")
    tenant.ingest_and_consolidate(make_session("s", make_turn("Fix it", make_edit("a/restore.py"))))
    assert re.search(
        r"2 entities are named store .* store service depot 2 Sessions store service shop 1 Sessions a/restore.py",
        read_blast_radius_page(tenant, "entity=store"),
    )


def test_a_database_has_its_servers_dependents_and_inferred_edges_are_optional(tenant):
    post_declaration(tenant, "api store", "web job", inferred_edges=((3, 1, "compose.yaml:9 (DATABASE_URL)"),))
    tenant.ingest_and_consolidate(make_session("s", make_turn("Look", "docker compose exec store psql -d orders")))
    assert list_path_names(tenant, "orders") == list_path_names(tenant, "store") == ["store api"]
    rows = tenant.query('{ dependents(entity: "orders", includeInferred: true) { edges { provenance } } }')[
        "dependents"
    ]
    assert [row["edges"][0]["provenance"] for row in rows] == ["DECLARED", "INFERRED", "INFERRED"]
    (warning,) = tenant.query('{ preflight(project: "shop", command: "dropdb orders") { message } }')["preflight"]
    assert "`api`, `job` (inferred), `web` (inferred)" in warning["message"]
    assert re.search(
        "3 dependents of orders .* held by store .* job service store inferred compose.yaml:9",
        read_blast_radius_page(tenant, "entity=orders"),
    )
