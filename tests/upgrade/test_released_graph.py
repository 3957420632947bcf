"""Starts a service on the graph that release 0.1.0 (commit 2293b4c) stored after restoring `export-0.1.0.jsonl`.

Never regenerate the file. It has the nodes, without tokens, and then the relationships between their line indexes.
"""

import json
import uuid
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from tests.support.service import run_service
from tests.upgrade.released_export import assert_history_is_whole, assert_pitfall_is_muted

GRAPH_PATH = Path(__file__).with_name("graph-0.1.0.jsonl")
TRACES_QUERY = "{ recurrenceMap { edges { node { traces { episode { id } } } } } }"
WRITE_GRAPH = """
    UNWIND $nodes AS row
    CREATE (node:$(row.labels)) SET node = row.properties
    WITH collect(node) AS nodes
    CALL (nodes) {
      UNWIND $relationships AS row
      WITH row, nodes[row.source] AS source, nodes[row.target] AS target
      CREATE (source)-[relationship:$(row.type)]->(target) SET relationship = row.properties
    }
    MATCH (format:GraphFormat) SET format.version = 1
"""


def write_released_graph(driver, tenant_name):
    """Return the ids of the graph's clusters."""
    rows = [json.loads(line) for line in GRAPH_PATH.read_text(encoding="utf-8").splitlines()]
    for row in rows:
        row["properties"] |= {name: datetime.fromisoformat(text) for name, text in row.pop("datetimes").items()}
    nodes, relationships = ([row for row in rows if key in row] for key in ("labels", "type"))
    for node in nodes:
        node["properties"]["tenant"] = tenant_name
        if node["labels"] == ["Tenant"]:
            node["properties"]["name"] = tenant_name
    driver.execute_query(WRITE_GRAPH, nodes=nodes, relationships=relationships)
    return {node["properties"]["id"] for node in nodes if node["labels"] == ["Cluster"]}


def test_released_graph_opens_with_every_decision_in_force(service, driver, tmp_path):
    tenant_name = f"released-{uuid.uuid4().hex}"
    with service.pause_queries():
        cluster_ids = write_released_graph(driver, tenant_name)
        with run_service(replace(service.settings, home=tmp_path)) as upgraded_service:
            tenant = upgraded_service.create_tenant(name=tenant_name)
            assert_pitfall_is_muted(tenant)
            edges = tenant.query(TRACES_QUERY)["recurrenceMap"]["edges"]
            assert {bool(edge["node"]["traces"]) for edge in edges} == {True}
            tenant.query("mutation { consolidate }")
            assert_history_is_whole(tenant, cluster_ids)
