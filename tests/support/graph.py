"""Reads a tenant's whole graph in a form that tests can compare."""

# Search terms start with a hash of the tenant's name, and an episode's digest covers them.
IGNORED_PROPERTIES = {"tenant", "revision", "request_terms", "error_terms", "work_terms", "digest", "index_version"}


def read_graph(driver, tenant, excluded_labels=()):
    """Return the sorted nodes and relationships of `tenant`, without `IGNORED_PROPERTIES`."""
    labels = "|".join(("Tenant", "Token", "Bucket", "SessionAnalysis", *excluded_labels))
    tenant_filter = f"n.tenant = $tenant AND NOT n:{labels}"
    nodes = driver.execute_query(
        f"MATCH (n) WHERE {tenant_filter} RETURN labels(n), properties(n)", tenant=tenant
    ).records
    edges = driver.execute_query(
        f"MATCH (n)-[r]->(m) WHERE {tenant_filter} RETURN n.id, type(r), m.id, properties(r)", tenant=tenant
    ).records

    def format_properties(properties):
        return repr(sorted((name, value) for name, value in properties.items() if name not in IGNORED_PROPERTIES))

    return (
        sorted((sorted(labels), format_properties(properties)) for labels, properties in nodes),
        sorted(
            (source or "", kind, target or "", format_properties(properties))
            for source, kind, target, properties in edges
        ),
    )
