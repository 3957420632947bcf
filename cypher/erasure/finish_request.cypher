MATCH (tenant:Tenant {name: $tenant, forget_request: $request})
SET tenant.forget_request = null
