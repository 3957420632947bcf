MATCH (node:$($label) {tenant: $tenant, id: $id})
RETURN elementId(node) AS element_id LIMIT 1
