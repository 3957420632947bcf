MATCH (tenant:Tenant)
WHERE tenant.name IS NOT NULL
MATCH (project:Project {tenant: tenant.name})
WHERE project.id IS NOT NULL AND project.record IS NOT NULL
RETURN tenant.name AS tenant, project.record AS record
