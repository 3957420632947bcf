// Runs first in every write of facts. The lock on the tenant node serializes writers, and a reader that sees a revision
// also sees all earlier ones.
// The first `SET` changes nothing, and only takes that lock. A `SET` that reads the property it writes takes a second
// lock, and holds it while it waits for the node. It would deadlock with such a `SET` by the node's holder.
MATCH (tenant:Tenant {name: $tenant})
SET tenant.tenant = $tenant
WITH tenant
SET tenant.revision = tenant.revision + 1
RETURN tenant.revision AS revision, tenant.unswept AS unswept
