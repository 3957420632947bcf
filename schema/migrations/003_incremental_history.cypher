CREATE INDEX session_started_at IF NOT EXISTS FOR (n:Session) ON (n.tenant, n.started_at);
CREATE INDEX session_parent IF NOT EXISTS FOR (n:Session) ON (n.tenant, n.parent_id);
CREATE FULLTEXT INDEX episode_terms IF NOT EXISTS FOR (n:Episode) ON EACH [n.request_terms, n.error_terms, n.work_terms]
OPTIONS {indexConfig: {`fulltext.analyzer`: 'whitespace'}};
CREATE CONSTRAINT usage_id IF NOT EXISTS FOR (n:Usage) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE INDEX usage_session IF NOT EXISTS FOR (n:Usage) ON (n.tenant, n.session);
CREATE INDEX usage_day IF NOT EXISTS FOR (n:Usage) ON (n.tenant, n.day);
CREATE CONSTRAINT bucket_id IF NOT EXISTS FOR (n:Bucket) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE CONSTRAINT episode_analysis_id IF NOT EXISTS FOR (n:EpisodeAnalysis) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE CONSTRAINT session_analysis_id IF NOT EXISTS FOR (n:SessionAnalysis) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE INDEX session_analysis_root IF NOT EXISTS FOR (n:SessionAnalysis) ON (n.tenant, n.root_id);
CREATE INDEX session_analysis_location IF NOT EXISTS FOR (n:SessionAnalysis) ON (n.tenant, n.location_id);
CREATE INDEX session_analysis_unread IF NOT EXISTS FOR (n:SessionAnalysis) ON (n.tenant, n.unread_since);
CREATE FULLTEXT INDEX lineage_terms IF NOT EXISTS FOR (n:SessionAnalysis) ON EACH [n.lineage_terms]
OPTIONS {indexConfig: {`fulltext.analyzer`: 'whitespace'}};
CREATE INDEX statement_type IF NOT EXISTS FOR (n:Statement) ON (n.tenant, n.type);
MATCH (statement:Statement) WHERE statement.type IS NULL
// Every statement's JSON starts with {"type":"TAG".
SET statement.type = split(left(statement.content, 100), '"')[3];
CREATE CONSTRAINT message_id IF NOT EXISTS FOR (n:Message) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE INDEX message_rank IF NOT EXISTS FOR (n:Message) ON (n.tenant, n.rank);
CREATE INDEX message_text_key IF NOT EXISTS FOR (n:Message) ON (n.tenant, n.text_key);
CREATE CONSTRAINT distillation_job_id IF NOT EXISTS FOR (n:DistillationJob) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE INDEX distillation_job_lease IF NOT EXISTS FOR (n:DistillationJob) ON (n.tenant, n.leased_until);
CREATE INDEX trace_session IF NOT EXISTS FOR (n:Trace) ON (n.tenant, n.session_id);
CREATE INDEX trace_rank IF NOT EXISTS FOR (n:Trace) ON (n.tenant, n.cluster_id, n.rank);
CREATE INDEX pitfall_group IF NOT EXISTS FOR (n:Pitfall) ON (n.tenant, n.group);
CREATE INDEX pitfall_index_version IF NOT EXISTS FOR (n:Pitfall) ON (n.tenant, n.index_version);
CREATE CONSTRAINT prerequisite_id IF NOT EXISTS FOR (n:Prerequisite) REQUIRE (n.tenant, n.id) IS UNIQUE;
CREATE INDEX prerequisite_index_version IF NOT EXISTS FOR (n:Prerequisite) ON (n.tenant, n.index_version);
CREATE FULLTEXT INDEX session_terms IF NOT EXISTS FOR (n:Bucket) ON EACH [n.terms]
OPTIONS {indexConfig: {`fulltext.analyzer`: 'whitespace'}};
CREATE INDEX rule_check IF NOT EXISTS FOR (n:Rule) ON (n.tenant, n.check);
MATCH (n:Rule|Skill|Candidate) WHERE n.record IS NOT NULL
CREATE (n)-[:CACHED_AS]->(:CachedValue {tenant: n.tenant, name: 'cached value', content: n.record})
REMOVE n.record;
CALL db.awaitIndexes(120);
