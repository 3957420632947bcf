UNWIND $ids AS id
MATCH (analysis:SessionAnalysis {tenant: $tenant, id: id})
WITH DISTINCT analysis.root_id AS root_id
MATCH (member:SessionAnalysis {tenant: $tenant, root_id: root_id})
USING INDEX member:SessionAnalysis(tenant, root_id)
RETURN member.outline AS outline, member.state AS state
