"""Times the query for the first 100 dependents among 100,000 entities and 500,000 edges, with hubs and cycles."""

import random
from contextlib import closing

import msgspec

from graphsvc.domain.declarations import DeclaredEntity, DependencyDeclaration, Provenance
from graphsvc.domain.entities import EntityKind
from graphsvc.storage.properties import compute_entity_id
from tests.benchmarks.bench import measure_medians, measure_seconds, report

ENTITIES, EDGES = 100_000, 500_000
GRAPHQL_QUERY = (
    'query($name: String!) { dependents(project: "big", entity: $name, first: 100) { entity { name } depth } }'
)
REFERENCE_CYPHER = """MATCH (entity:Entity {tenant: $tenant, id: $id})
MATCH path = ANY SHORTEST (entity)<-[:DEPENDS_ON]-+(dependent) WHERE dependent <> entity
RETURN dependent.name, [node IN nodes(path) | node.name] LIMIT 100"""


def run(bench):
    generator = random.Random(0)
    entities = tuple(DeclaredEntity(EntityKind.SERVICE, f"n{number}") for number in range(ENTITIES))
    edges = tuple(
        (generator.randrange(ENTITIES), int(ENTITIES * generator.random() ** 3), "list:1") for _ in range(EDGES)
    )
    body = msgspec.json.encode(DependencyDeclaration("big", Provenance.DECLARED, entities, edges, "big"))
    bench.create_tenant()
    print(f"storing {EDGES:,} edges: {measure_seconds(lambda: bench.post('/declarations', body)):.0f} s")
    driver = bench.open_driver()
    with closing(driver):
        for label, name in (("a hub", "n0"), ("an average entity", "n900"), ("a peripheral entity", "n60000")):
            identifier = compute_entity_id(f"service:big:{name}")
            duration, reference = measure_medians(
                lambda name=name: bench.query(GRAPHQL_QUERY, name=name),
                lambda identifier=identifier: driver.execute_query(
                    REFERENCE_CYPHER, tenant=bench.tenant, id=identifier
                ),
                rounds=100,
            )
            report(f"dependents of {label}", duration, "hand-written Cypher", reference)
