// See `pitfalls/write_pitfalls` for `index_version`.
UNWIND $rows AS row
MATCH (tenant:Tenant {name: row.tenant}), (pitfall:Pitfall {tenant: row.tenant, id: row.id})
WHERE pitfall.record IS NOT NULL
SET tenant.index_version = coalesce(tenant.index_version, 1), pitfall.index_version = 1
REMOVE pitfall.record
CREATE (pitfall)-[:CACHED_AS]->(:CachedValue {tenant: row.tenant, name: 'cached value', content: row.content})
