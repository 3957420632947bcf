// A decision may have changed the check since it was counted.
UNWIND $rows AS row
MATCH (rule:Rule {tenant: $tenant, id: row.id})
WHERE rule.check = row.check
SET rule += row.counts
