// Pre-flight reloads the radii when the tenant's digest changes, which can be before stale entities are deleted.
CALL () {
  MATCH (entity:Entity {tenant: $tenant})
  WHERE entity.dependents > 0 AND entity.digest = 'stale'
  SET entity.dependents = null
}
MATCH (tenant:Tenant {name: $tenant})
SET tenant.radii_digest = $digest
