MATCH (tenant:Tenant {name: $tenant})
SET tenant += $properties
