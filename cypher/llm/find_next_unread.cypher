MATCH (analysis:SessionAnalysis {tenant: $tenant})
WHERE analysis.unread_since > $after
RETURN min(analysis.unread_since) AS ended_at
