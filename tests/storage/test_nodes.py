"""Checks the queries in `cypher/`, and the stored graph, against the neomodel declarations."""

import re

import pytest
from neomodel import StructuredNode

from graphsvc.storage import nodes
from graphsvc.storage.resources import ROOT

QUERIES = sorted((ROOT / "cypher").rglob("*.cypher"))
MODELS = {
    model.__label__: model
    for model in vars(nodes).values()
    if isinstance(model, type) and issubclass(model, StructuredNode) and hasattr(model, "__label__")
}


def list_properties(model):
    return {
        declaration.get_db_property_name(name)
        for name, declaration in model.defined_properties(aliases=False, rels=False).items()
    }


def list_relationships(model):
    declared = model.defined_properties(aliases=False, properties=False).values()
    for relationship in declared:
        relationship.lookup_node_class()
    return {
        (
            declaration.definition["relation_type"],
            declaration.definition["node_class"].__label__,
        ): declaration.definition["model"]
        for declaration in declared
    }


def list_operators(plan):
    yield plan["operatorType"].partition("@")[0]
    for child in plan.get("children", ()):
        yield from list_operators(child)


@pytest.mark.parametrize("file", QUERIES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_query_is_valid_and_scans_no_label(file, service, driver):
    """A store from release 0.1.0 keeps Cypher 5, which is stricter than the Cypher 25 of the other tests."""
    plan = driver.execute_query(f"CYPHER 5 EXPLAIN {file.read_text()}").summary.plan
    scans = {"AllNodesScan", "NodeByLabelScan"} & set(list_operators(plan))
    # A user's own nodes have no index.
    assert not scans or file.parent.name == "user_data"
    assert set(re.findall(r"\(\w*:([A-Z]\w+)", file.read_text())) <= MODELS.keys()


def test_all_that_is_stored_is_declared(demo, driver):
    records = driver.execute_query(
        "MATCH (n {tenant: $tenant}) OPTIONAL MATCH (n)-[r]->(m) "
        "RETURN DISTINCT labels(n), keys(n), type(r), labels(m), keys(r)",
        tenant=demo.name,
    ).records
    seen = set()
    for labels, keys, kind, target_labels, edge_keys in records:
        (model,) = [MODELS[label] for label in labels if label in MODELS]
        seen.add(model.__label__)
        assert set(labels) <= {model.__label__, *model.inherited_optional_labels()}
        assert {"name", "tenant"} <= set(keys) <= list_properties(model)
        if kind:
            (target,) = MODELS.keys() & set(target_labels)
            edge = list_relationships(model)[kind, target]
            assert set(edge_keys) <= (list_properties(edge) if edge else set())
    assert seen >= {"Project", "Session", "Turn", "Episode", "Trace", "Cluster", "Entity", "Pitfall"}
